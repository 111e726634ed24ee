import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';

export interface Clock {
  /** For durations. It never jumps, but it stands still while a VM is suspended. */
  now: () => number;
  /** For dates. */
  wall(): number;
  /** Returns a function that cancels the call. */
  after(ms: number, call: () => void): () => void;
  /** Resolves for one caller in each turn of the event loop, so that I/O is served in between. */
  ownTurn(): Promise<void>;
}

const oneAtATime = pLimit(1);

export const systemClock: Clock = {
  now: () => performance.now(),
  wall: () => Date.now(),
  after(ms, call) {
    const timer = setTimeout(call, Math.ceil(ms));
    return () => clearTimeout(timer);
  },
  ownTurn: () => oneAtATime(() => setImmediate()),
};

export const sleep = (clock: Clock, ms: number): Promise<void> =>
  new Promise((resolve) => clock.after(ms, resolve));
