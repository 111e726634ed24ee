import FakeTimers from '@sinonjs/fake-timers';

/** The product's Clock, standing still until `tick` moves it on by so many seconds. */
export function fakeClock(start = 0) {
  const timers = FakeTimers.createClock(start, Infinity);
  return {
    now: () => timers.now,
    wall: () => timers.now,
    after(ms, call) {
      const timer = timers.setTimeout(call, Math.ceil(ms));
      return () => timers.clearTimeout(timer);
    },
    ownTurn: async () => {},
    tick: (seconds) => timers.tickAsync(seconds * 1000),
  };
}
