import { SECOND } from '../durations.ts';

/** The API server's clock, to within a second. Pods are dated by it, and a node that has just booted may be far off. */
export class ServerTime {
  #offset = Date.now() - performance.now();

  readonly now = (): number => performance.now() + this.#offset;

  /** A Date header names the second in which the answer was made. This moves no further than it must to agree. */
  correct(sentAt: number, dateHeader: string | undefined): void {
    const [date, now] = [Date.parse(dateHeader ?? ''), this.now()];
    if (now < date) this.#offset += date - now;
    else if (Math.min(sentAt, now) > date + SECOND) this.#offset -= Math.min(sentAt, now) - (date + SECOND);
  }
}
