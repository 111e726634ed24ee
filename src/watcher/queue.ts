import pLimit from 'p-limit';
import type { Clock } from '../clock.ts';

export interface Requeue {
  /** When to look again, even if nothing changes. */
  at: number;
  /** No sooner than this, even if something does. */
  notBefore: number;
}

/** Runs one reconcile at a time for each key. Keys that are added meanwhile make one more run. */
export class WorkQueue {
  /** Keys that have been added, and whose run has not ended. */
  readonly busy = new Set<string>();
  readonly #added = new Set<string>();
  readonly #resting = new Map<string, { notBefore: number; cancel: () => void }>();
  readonly #clock: Clock;
  readonly #reconcile: (key: string) => Promise<Requeue | undefined>;

  constructor(clock: Clock, reconcile: (key: string) => Promise<Requeue | undefined>) {
    this.#clock = clock;
    this.#reconcile = reconcile;
  }

  add(key: string): void {
    this.#added.add(key);
    if (this.busy.has(key)) return;
    this.busy.add(key);
    const { notBefore = 0, cancel } = this.#resting.get(key) ?? {};
    cancel?.();
    this.#resting.delete(key);
    this.#clock.after(Math.max(0, notBefore - this.#clock.now()), () => void this.#run(key));
  }

  async #run(key: string): Promise<void> {
    this.#added.delete(key);
    const requeue = await this.#reconcile(key);
    this.busy.delete(key);
    if (requeue) {
      const pause = Math.max(0, requeue.at - this.#clock.now());
      const cancel = pause < Infinity ? this.#clock.after(pause, () => this.add(key)) : () => undefined;
      this.#resting.set(key, { notBefore: requeue.notBefore, cancel });
    }
    if (this.#added.has(key)) this.add(key);
  }
}

/** Returns a function that waits for one of so many turns, and resolves to the function that gives it back. */
export function turns(count: number): () => Promise<() => void> {
  const limit = pLimit(count);
  return () => new Promise((grant) => void limit(() => new Promise<void>((giveBack) => grant(giveBack))));
}
