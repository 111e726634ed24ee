import { type Clock, sleep } from '../clock.ts';

export interface Paging {
  size: number;
  /** Resolves when a list may ask for its next page. */
  turn(): Promise<void>;
}

/** As kubectl does it. For a command that answers no reviews and soon exits. */
export const QUICK_PAGING: Paging = { size: 500, turn: () => Promise.resolve() };

/** A page of this size leaves little garbage. No smaller, since etcd counts all remaining keys for each page. */
const GENTLE_SIZE = 50;
/** About twice the time that such a page takes to read. */
const GENTLE_GAP = 15;

/** All lists together leave time for reviews and for the garbage collector, however fast the API server is. */
export function gentlePaging(clock: Clock): Paging {
  let nextAt = -Infinity;
  return {
    size: GENTLE_SIZE,
    async turn() {
      const now = clock.now();
      nextAt = Math.max(nextAt + GENTLE_GAP, now);
      if (nextAt > now) await sleep(clock, nextAt - now);
    },
  };
}
