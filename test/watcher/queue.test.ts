import FakeTimers from '@sinonjs/fake-timers';
import t from 'tap';
import { sleep } from '../../src/clock.ts';
import { Queue } from '../../src/watcher/queue.ts';

for (const [name, takes, expected] of [
  ['quick work starts in fours, as the last four end', 10, [0, 10, 20, 30, 40]],
  ['slow work does not hold up the next four, up to sixteen', 1000, [0, 75, 150, 225, 1000]],
]) {
  t.test(name, async (t) => {
    const timers = FakeTimers.createClock(0);
    const clock = {
      now: () => timers.now,
      after(ms, call) {
        const timer = timers.setTimeout(call, ms);
        return () => timers.clearTimeout(timer);
      },
    };
    const starts = [];
    const queue = new Queue(clock, 50, () => {
      starts.push(timers.now);
      return sleep(clock, takes);
    });
    for (let item = 0; item < 20; item++) queue.add(item, false);
    await timers.tickAsync(3000);
    t.same(
      starts,
      expected.flatMap((at) => Array(4).fill(at)),
    );
  });
}
