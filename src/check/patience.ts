// When `check --fix` has nothing more to wait for.
import { MINUTE, SECOND } from '../durations.ts';
import { REPLACEMENT_DUE } from '../policy/canary.ts';
import { ROUND } from '../policy/order.ts';
import type { Finding } from '../policy/plan.ts';
import type { Watcher } from '../watcher/watcher.ts';

const TRIES = 3;
/** A wait that has doubled may last an hour. */
const LONGEST_EXTRA_WAIT = 2 * MINUTE;
/** For a budget's status to follow the last replacement. */
const BUDGET_LAG = 3 * SECOND;

/** Returns a test of whether any pod may yet go, or come back. */
export function patience({ reconciler, mode, rules }: Watcher, started: number): (now: number) => boolean {
  let busyAt: number | undefined;
  return (now) => {
    const all = [...reconciler.progress.values()];
    // Where this run's own removal did not help, another would not either.
    const isOnItsWay = ({ action, reason, until = now, replaces }: Finding): boolean =>
      action !== 'hold' &&
      reason !== 'paced' &&
      (replaces?.at ?? 0) < started &&
      until - now <= rules.settle + LONGEST_EXTRA_WAIT;
    const busy = all.some(
      ({ plan, retry }) =>
        (plan?.findings.some(isOnItsWay) && (retry?.tries ?? 0) < (retry?.fault ? TRIES : 3 * TRIES)) ||
        plan?.missing.some(({ removal }) => now - removal.at < REPLACEMENT_DUE),
    );
    busyAt = busy ? now : (busyAt ?? now);
    const reasons = new Set(all.flatMap(({ plan }) => plan?.findings.map(({ reason }) => reason) ?? []));
    const lingers = reasons.has('paced') ? ROUND + SECOND : reasons.has('budget') ? BUDGET_LAG : 0;
    return reconciler.queue.busy.size > 0 || (mode() === 'enabled' && (busy || now - busyAt < lingers));
  };
}
