/** Takes a record back, when the delete that it stood for did not happen. */
export type Undo = () => void;

/** Adds an entry to a list, for as long as it is not undone. */
export function addUndoably<T>(list: T[], entry: T): Undo {
  list.push(entry);
  return () => {
    const index = list.lastIndexOf(entry);
    if (index >= 0) list.splice(index, 1);
  };
}

/** At most `limit` starts in any span of `spanMs`. Unlike even spacing, it lets one node's pods go together. */
export class RateWindow {
  limit: number;
  readonly #spanMs: number;
  readonly #starts: number[] = [];

  constructor(limit: number, spanMs: number) {
    this.limit = limit;
    this.#spanMs = spanMs;
  }

  /** Time until the next start is allowed. */
  wait(now: number): number {
    return Math.max(0, (this.#starts.at(-this.limit) ?? -Infinity) + this.#spanMs - now);
  }

  record(now: number): Undo {
    while ((this.#starts[0] ?? Infinity) + this.#spanMs <= now) this.#starts.shift();
    return addUndoably(this.#starts, now);
  }
}
