// The only place where a pod is deleted or evicted.
import type { Clock } from '../clock.ts';
import type { Cluster, Outcome } from '../cluster/workloads.ts';
import { remembering } from '../policy/drift.ts';
import { decide, type Progress, removalFor, stalenessOf } from '../policy/recovery.ts';
import { type Mode, modeOf, type Rules } from '../policy/rules.ts';
import { isShort } from '../policy/shortage.ts';
import { nodeView, podView } from '../policy/views.ts';
import type { Case } from './case.ts';
import type { Reporter } from './reporter.ts';

export interface RemovalParts {
  cluster: Cluster;
  clock: Clock;
  rules: Rules;
  reporter: Reporter;
  mode: () => Mode;
}

interface Attempt {
  outcome: Outcome;
  /** With pacing: how many pods the workload may lose in a round. */
  allowance?: number;
}

const SKIPPED: Attempt = { outcome: { result: 'skipped' } };

/**
 * A watch can lag or be dead, so the decision is taken once more on what the API server says now.
 * `progress` returns nothing once the pod is no longer this replica's to remove.
 */
export async function confirmAndRemove(
  { cluster, clock, rules, reporter, mode }: RemovalParts,
  stale: Case,
  asCanary: boolean,
  progress: () => Progress | undefined,
): Promise<Attempt> {
  try {
    const [podNow, nodeNow, switchNow, controller] = await Promise.all([
      cluster.readPod(stale.pod),
      cluster.readNode(stale.pod.node),
      cluster.readSwitch(),
      asCanary ? cluster.readController(stale.pod) : undefined,
    ]);
    if (podNow?.metadata?.uid !== stale.pod.uid || !nodeNow) return SKIPPED;
    const node = nodeView(nodeNow);
    const fresh = stalenessOf(remembering(stale.pod, podView(podNow, rules), node), node, rules);
    const progressNow = progress();
    const how = fresh && progressNow && removalFor(decide(fresh, rules, progressNow));
    if (!how || modeOf(mode(), switchNow) !== 'enabled') return SKIPPED;
    if (isShort(controller)) return { outcome: { result: 'short' } };

    const outcome = await cluster.remove(fresh.pod, how);
    if (outcome.result !== 'removed') return { outcome };
    reporter.removed({ ...stale, ...fresh }, how, clock.now() - stale.since);
    if (rules.pacing === 'none') return { outcome };
    const allowance = await cluster
      .readAllowance(fresh.pod, podNow.metadata.labels ?? {})
      .catch((error: unknown) => {
        reporter.warn(error);
        return 1;
      });
    return { outcome, allowance };
  } catch (error) {
    return { outcome: { result: 'failed', error } };
  }
}
