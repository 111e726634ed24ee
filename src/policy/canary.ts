// The wait and the canary: what a workload's earlier removals mean for its next one.
import { HOUR, MINUTE, SECOND } from '../durations.ts';
import { groupBy } from '../group-by.ts';
import { isOrdered, ordinalOf, podsWantedBy } from './controllers.ts';
import type { Staleness } from './drift.ts';
import { type Aftermath, boundSince, type Missing, type Removal } from './removals.ts';
import { type PodView, READY, STAGES } from './views.ts';
import type { Situation, Workload } from './workload.ts';

/** Long enough to keep a loop near the one-hour wait; short enough that a daily new lease starts afresh. */
export const REPEATS_COUNT_FOR = 6 * HOUR;
/** A node that has just come back has no cause to report a wrong address, and its pods are down anyway. */
const RETURN_COUNTS_AS = 15 * SECOND;
const RETURN_LASTS = 2 * MINUTE;
/** A grace period and a start. After that, a removal that is still open is in trouble. */
export const REPLACEMENT_DUE = MINUTE;
const PROOF_LASTS = 10 * MINUTE;
const MOST_CANARIES = 3;

/** Returns a function that says when a pod has been stale for long enough. */
export function settlingFor(
  { removals }: Aftermath,
  { now, rules }: Situation,
): (stale: Staleness) => number {
  const recent = removals.filter(({ at, status }) => now - at < REPEATS_COUNT_FOR && status !== 'intended');
  const byNode = groupBy(recent, ({ node }) => node);
  const open = recent.filter(({ status }) => status === 'open');

  return ({ pod, node }) => {
    // A replacement whose own node has changed under it, as when a fleet reboots, shows no fault in deleting.
    const mayRepeat = open[0] && pod.boundAt > open[0].at - MINUTE && !pod.wasRight;
    const elsewhere = mayRepeat ? open.filter((one) => one.node !== node.name) : [];
    const earlier = [...(byNode.get(node.name) ?? []), ...elsewhere].filter((removal) =>
      boundSince(pod, removal),
    );
    const times: Removal[] = [];
    for (const removal of earlier.sort((a, b) => a.at - b.at)) {
      // Pods that one change made stale count once.
      if (!times[0] || boundSince(removal, times[0])) times.unshift(removal);
    }
    // A zero would never grow.
    const doubled = times.length && Math.min((rules.settle || SECOND) * 2 ** times.length, HOUR);
    const { staleSince = now } = pod;
    const returned = [pod.restartedAt, node.readyAt].some((at) => Math.abs(staleSince - at) < RETURN_LASTS);
    return staleSince + Math.max(rules.settle, doubled) - (returned ? RETURN_COUNTS_AS : 0);
  };
}

/** `proven`: replacements work, so it goes with the rest. `canary`: it may go, alone. Else what it waits for. */
export type Turn = 'proven' | 'canary' | Missing;

export function turnsFor(
  { controller }: Workload,
  aftermath: Aftermath,
  { now }: Situation,
): (pod: PodView) => Turn {
  const { pods, removals, missing, newest } = aftermath;
  const size = (controller && podsWantedBy(controller)) ?? pods.length;
  const isLate = ({ removal }: Missing): boolean => now - removal.at >= REPLACEMENT_DUE;

  // A pod has nothing to lose to a replacement that gets as far as it has.
  const byStage = STAGES.map((stage) => {
    const proof = newest[stage];
    const open = missing.filter(
      ({ removal }) => removal.status !== 'owed' && !(proof && boundSince(proof, removal)),
    );
    // Its own date is a whole second, and so may seem to come before the drift.
    const replaced = proof
      ? removals.findLast((removal) => boundSince(proof, removal) && removal.status !== 'intended')
      : undefined;
    const provenAt = Math.max(proof?.boundAt ?? 0, replaced?.at ?? 0);
    return { open, provenAt: now - provenAt < PROOF_LASTS && !open.some(isLate) ? provenAt : -Infinity };
  });

  return (pod) => {
    const { open = [], provenAt = -Infinity } = byStage[pod.stage] ?? {};
    if (provenAt >= (pod.staleSince ?? now)) return 'proven';
    // A pod that came after a removal is its replacement, stale again: trying that once more spares its siblings.
    const awaited = open
      .slice(0, MOST_CANARIES)
      .filter(({ removal }) => removal.uid !== pod.uid && !boundSince(pod, removal));
    if (!awaited[0]) return 'canary';
    // One broken node must not hold up a fleet.
    if (awaited.every(isLate) && awaited.length < Math.min(MOST_CANARIES, size / 10)) return 'canary';
    // Those cannot be created again before this one is Ready.
    const waitsForThis = ({ removal, replacement }: Missing): boolean =>
      !replacement && ordinalOf(removal) > ordinalOf(pod);
    return isOrdered(pod, controller) && pod.stage < READY && open.every(waitsForThis)
      ? 'canary'
      : awaited[0];
  };
}
