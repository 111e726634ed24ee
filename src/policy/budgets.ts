// What PodDisruptionBudgets allow. The eviction itself has the last word; this only saves asking in vain.
import type { V1PodDisruptionBudget as Budget } from '@kubernetes/client-node';
import type { ControllerObject } from './controllers.ts';
import { selects } from './selectors.ts';
import type { Labels, PodView } from './views.ts';

export type { Budget };
export type BudgetsByNamespace = ReadonlyMap<string, ReadonlyMap<string, Budget>>;

/** An empty selector selects every pod, and a missing one none. */
export const budgetsOver = (pod: PodView, budgets: Iterable<Budget>): Budget[] =>
  [...budgets].filter(({ spec }) => spec?.selector && selects(spec.selector, pod.labels));

/** Asks once for each set of labels, as a workload's pods mostly share one. */
export function budgetsFinder(byNamespace: BudgetsByNamespace): (pod: PodView) => Budget[] {
  const found = new Map<Labels, Budget[]>();
  return (pod) => {
    const budgets = found.get(pod.labels) ?? budgetsOver(pod, byNamespace.get(pod.namespace)?.values() ?? []);
    found.set(pod.labels, budgets);
    return budgets;
  };
}

/** The API server evicts no pod that has two budgets, or whose budget's status is behind. */
export function evictionsAllowed([budget, second]: readonly Budget[]): number {
  if (!budget) return Infinity;
  const behind = (budget.status?.observedGeneration ?? 0) < (budget.metadata?.generation ?? 0);
  return second || behind ? 0 : (budget.status?.disruptionsAllowed ?? 0);
}

/** Kubernetes rounds both kinds of percentage up. */
const scaled = (amount: number | string, total = 0): number =>
  typeof amount === 'number' ? amount : Math.ceil((parseInt(amount, 10) * total) / 100);

function maxUnavailableOf({ spec, status }: Budget): number {
  const expected = status?.expectedPods ?? 0;
  if (spec?.maxUnavailable !== undefined) return scaled(spec.maxUnavailable, expected);
  return expected - scaled(spec?.minAvailable ?? 0, expected);
}

/** How many pods a workload may lose in a round of `--pacing workload`. */
export function allowance(
  controller: ControllerObject | null | undefined,
  budgets: readonly Budget[],
): number {
  const daemonSet = controller?.kind === 'DaemonSet' ? controller : undefined;
  const rolling = daemonSet?.spec?.updateStrategy?.rollingUpdate?.maxUnavailable;
  const amounts =
    rolling === undefined
      ? budgets.map(maxUnavailableOf)
      : [scaled(rolling, daemonSet?.status?.desiredNumberScheduled)];
  return amounts.length > 0 ? Math.max(1, Math.min(...amounts)) : 1;
}
