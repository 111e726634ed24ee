// How many pods a workload may lose in a round of `--pacing workload`.
import type { V1DaemonSet, V1LabelSelector, V1PodDisruptionBudget } from '@kubernetes/client-node';
import { SECOND } from '../durations.ts';

export const ROUND = 10 * SECOND;

type Labels = Readonly<Record<string, string>>;

/** As policy/v1 has it: an empty selector selects every pod, and a missing one none. */
function selects(selector: V1LabelSelector | undefined, labels: Labels): boolean {
  if (!selector) return false;
  const meets = ({
    key,
    operator,
    values = [],
  }: {
    key: string;
    operator: string;
    values?: string[];
  }): boolean => {
    const found = operator.endsWith('In')
      ? values.some((value) => value === labels[key])
      : Object.hasOwn(labels, key);
    return found === (operator === 'In' || operator === 'Exists');
  };
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (selector.matchExpressions ?? []).every(meets)
  );
}

/** Kubernetes rounds both kinds of percentage up. */
const scaled = (amount: number | string, total = 0): number =>
  typeof amount === 'number' ? amount : Math.ceil((parseInt(amount, 10) * total) / 100);

function budgetAllowance({ spec, status }: V1PodDisruptionBudget): number {
  const expected = status?.expectedPods ?? 0;
  if (spec?.maxUnavailable !== undefined) return scaled(spec.maxUnavailable, expected);
  return expected - scaled(spec?.minAvailable ?? 0, expected);
}

export function allowance(
  labels: Labels,
  daemonSet: V1DaemonSet | undefined,
  budgets: readonly V1PodDisruptionBudget[],
): number {
  const rolling = daemonSet?.spec?.updateStrategy?.rollingUpdate?.maxUnavailable;
  const amounts =
    rolling === undefined
      ? budgets.filter(({ spec }) => selects(spec?.selector, labels)).map(budgetAllowance)
      : [scaled(rolling, daemonSet?.status?.desiredNumberScheduled)];
  return amounts.length > 0 ? Math.max(1, Math.min(...amounts)) : 1;
}
