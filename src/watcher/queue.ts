import type { Clock } from '../clock.ts';
import { SECOND } from '../durations.ts';
import { RateWindow } from '../policy/rate.ts';

/** Enough for the default rate against a distant API server, and few enough not to flood a near one. */
const CONCURRENCY = 16;
/**
 * Only this many start together, and others as these end or turn out slow. Each may need four new connections,
 * and dozens of TLS handshakes at once hold up reviews.
 */
const TOGETHER = 4;
/** Short enough that slow work alone still reaches the default rate. */
const SLOW_AFTER = 75;

/** Starts work in order, at a limited rate. Retries come last, so that they hold up no first try. */
export class Queue<T> {
  readonly #fresh = new Set<T>();
  readonly #retries = new Set<T>();
  readonly #clock: Clock;
  readonly #rate: RateWindow;
  readonly #justStarted = new RateWindow(TOGETHER, SLOW_AFTER);
  readonly #start: (item: T) => Promise<void> | undefined;
  #running = 0;
  #scheduled = false;
  #cancelTimer: (() => void) | undefined;

  /** `start` returns nothing for an item that turns out not to be due, which then costs none of the rate. */
  constructor(clock: Clock, perSecond: number, start: (item: T) => Promise<void> | undefined) {
    const burst = Math.max(1, Math.floor(perSecond));
    this.#clock = clock;
    this.#rate = new RateWindow(burst, (burst / perSecond) * SECOND);
    this.#start = start;
  }

  get idle(): boolean {
    return !this.pressing && this.#retries.size === 0;
  }

  /** Retries that wait do not count: budgets can keep them coming for ever. */
  get pressing(): boolean {
    return this.#fresh.size + this.#running > 0;
  }

  add(item: T, isRetry: boolean): void {
    (isRetry ? this.#retries : this.#fresh).add(item);
    this.#schedule();
  }

  delete(item: T): void {
    this.#fresh.delete(item);
    this.#retries.delete(item);
  }

  /** Never within the caller, which may have more of a node's pods to add. */
  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    queueMicrotask(() => {
      this.#scheduled = false;
      this.#startDue();
    });
  }

  #startDue(): void {
    this.#cancelTimer?.();
    for (const items of [this.#fresh, this.#retries]) {
      for (const item of items) {
        // Work that a stalled API server has held up finishes together, and that must not exceed the rate.
        if (this.#running >= Math.min(CONCURRENCY, this.#rate.limit)) return;
        const now = this.#clock.now();
        const wait = Math.max(this.#rate.wait(now), this.#justStarted.wait(now));
        if (wait > 0) {
          this.#cancelTimer = this.#clock.after(wait, () => this.#startDue());
          return;
        }
        this.delete(item);
        const work = this.#start(item);
        if (!work) continue;
        this.#rate.record(now);
        const ended = this.#justStarted.record(now);
        this.#running++;
        void work.finally(() => {
          ended();
          this.#running--;
          this.#schedule();
        });
      }
    }
  }
}
