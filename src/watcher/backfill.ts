// Labels pods that are older than the install, or were created while the webhook was down.
import { causeOf } from '../cause.ts';
import { sleep } from '../clock.ts';
import { pauseAfter } from '../cluster/errors.ts';
import { SECOND } from '../durations.ts';
import { LABEL } from '../names.ts';
import { isWatched } from '../policy/drift.ts';
import type { Rules } from '../policy/rules.ts';
import type { PodView } from '../policy/views.ts';
import type { Parts } from './parts.ts';

/** One patch at a time, and at most 50 a second. */
const BETWEEN_PATCHES = 20;
const RETRY_POD_AFTER = 30 * SECOND;

export const needsLabel = (pod: PodView, rules: Rules): boolean =>
  pod.labels[LABEL] === undefined && pod.mirror === undefined && isWatched(pod, rules);

/** Returns the function to call whenever a pod has changed or gone. */
export function backfill(
  { cluster, clock, rules, cache, reporter }: Parts,
  mayRun: () => boolean,
): (uid: string) => void {
  const uids = new Set<string>();
  let running = false;

  /** Returns the pause to take. A pod that has changed meanwhile comes back through the watch. */
  async function label(pod: PodView): Promise<number> {
    try {
      if (await cluster.label(pod)) reporter.labelled(pod);
      return BETWEEN_PATCHES;
    } catch (error) {
      reporter.log.warn({ namespace: pod.namespace, pod: pod.name }, causeOf(error));
      clock.after(RETRY_POD_AFTER, () => consider(pod.uid));
      // A missing permission fails every pod, and should not flood the log.
      return pauseAfter(error, SECOND);
    }
  }

  async function run(): Promise<void> {
    running = true;
    for (const uid of uids) {
      while (!mayRun() && uids.has(uid)) await sleep(clock, SECOND / 2);
      const pod = uids.delete(uid) && cache.pods.get(uid);
      if (pod) await sleep(clock, await label(pod));
    }
    running = false;
  }

  function consider(uid: string): void {
    const pod = cache.pods.get(uid);
    uids[pod && needsLabel(pod, rules) ? 'add' : 'delete'](uid);
    if (!running && uids.size > 0) void run();
  }
  return consider;
}
