import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until the condition gives something truthy, and returns that. An error counts as "not yet". */
export async function until(what, condition, { seconds = 60, everyMs = 100 } = {}) {
  const deadline = performance.now() + seconds * 1000;
  for (let cause; ; await sleep(everyMs)) {
    try {
      const result = await condition();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) throw new Error(`gave up after ${seconds} s on: ${what}`, { cause });
  }
}
