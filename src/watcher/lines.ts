import type { Clock } from '../clock.ts';
import { SECOND } from '../durations.ts';

/** The longest that a line goes without a look. The wait of one item says little about that of the next. */
const POLL = SECOND;

/**
 * Items that wait for their turn, in one line for each key. Only one can take a turn, so they are called one
 * at a time: waking them all for each turn would cost the square of their number.
 */
export class Lines<T> {
  readonly #lines = new Map<string, Set<T>>();
  readonly #timers = new Map<string, { at: number; cancel: () => void }>();
  readonly #clock: Clock;
  readonly #call: (item: T) => void;

  constructor(clock: Clock, call: (item: T) => void) {
    this.#clock = clock;
    this.#call = call;
  }

  /** The line's first item is called within `ms`. */
  join(key: string, item: T, ms: number): void {
    this.#lines.set(key, (this.#lines.get(key) ?? new Set<T>()).add(item));
    this.#callWithin(key, Math.min(ms, POLL));
  }

  #callWithin(key: string, ms: number): void {
    const [timer, at] = [this.#timers.get(key), this.#clock.now() + ms];
    if (timer && timer.at <= at) return;
    timer?.cancel();
    const cancel = this.#clock.after(ms, () => {
      this.#timers.delete(key);
      this.callNext(key);
      if (this.#lines.has(key)) this.#callWithin(key, POLL);
    });
    this.#timers.set(key, { at, cancel });
  }

  has(key: string, item: T): boolean {
    return this.#lines.get(key)?.has(item) ?? false;
  }

  leave(key: string, item: T): void {
    const line = this.#lines.get(key);
    if (line?.delete(item) && line.size === 0) this.#lines.delete(key);
  }

  /** Takes the first item out. Unless it joins again, its caller should call the next. */
  callNext(key: string): void {
    const [first] = this.#lines.get(key) ?? [];
    if (first === undefined) return;
    this.leave(key, first);
    this.#call(first);
  }
}
