// Which pods go before which.
import { SECOND } from '../durations.ts';
import { ordinalOf } from './controllers.ts';
import type { Staleness } from './drift.ts';
import { labelAmong } from './selectors.ts';
import type { PodView } from './views.ts';
import type { Situation, Workload } from './workload.ts';

export const ROUND = 10 * SECOND;

/** Within a workload. A StatefulSet's last pod keeps no other from being created. */
export const leastToLoseFirst =
  ({ controller, failedAt }: Workload, { isOwn }: Situation) =>
  ({ pod: a }: Staleness, { pod: b }: Staleness): number =>
    Number(isOwn(a)) - Number(isOwn(b)) ||
    (failedAt?.get(a.uid) ?? 0) - (failedAt?.get(b.uid) ?? 0) ||
    a.stage - b.stage ||
    (controller?.kind === 'StatefulSet' ? ordinalOf(b) - ordinalOf(a) : 0);

/** Across workloads. Returns a function that says how long a pod should wait before it asks again, or 0. */
export function orderFor({ now, rules, isOwn, othersGoBefore }: Situation): (pod: PodView) => number {
  const answers: { own?: boolean; rest?: boolean } = {};
  return (pod) => {
    const whom = isOwn(pod) ? 'own' : 'rest';
    if (!othersGoBefore || (whom === 'rest' && (!rules.first[0] || labelAmong(rules.first, pod.labels))))
      return 0;
    const staleFor = now - (pod.staleSince ?? now);
    // A whole round at least, as nodes do not all report at once.
    if (whom === 'rest' && staleFor < ROUND) return ROUND - staleFor;
    answers[whom] ??= othersGoBefore(whom);
    // The longer others take, the less often it asks.
    return answers[whom] ? Math.min(SECOND / 4 + staleFor / 50, ROUND) : 0;
  };
}
