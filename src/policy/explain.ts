// The sentences that Events, logs and `check` share. A command comes last, so that it can be copied.
import { plain } from '../cause.ts';
import type { Budget } from './budgets.ts';
import { isOwnedBy } from './controllers.ts';
import type { Staleness } from './drift.ts';
import type { Missing } from './removals.ts';
import { type PodView, READY, RUNNING } from './views.ts';

type Named = Pick<PodView, 'namespace' | 'name'>;

export const controllerOf = ({ controller }: Pick<PodView, 'controller'>): string | undefined =>
  controller && `${controller.kind}/${controller.name}`;

export const kubectl = ({ namespace }: Pick<Named, 'namespace'>): string => `kubectl -n ${namespace}`;
export const deleteCommand = (pod: Named): string => `${kubectl(pod)} delete pod ${pod.name}`;

export const STALE_AGAIN =
  "It replaced a stale pod and is stale too. Unless the node's address has changed again, deleting does not help: check that the kubelet's --node-ip is an address that the Node lists.";

export function describeDrift({ pod, node, drift: { cause, podIPs } }: Staleness): string {
  const subject = `Pod ${pod.namespace}/${pod.name}`;
  if (cause === 'pod-cidr') {
    return `${subject} started under podCIDRs ${pod.podCIDRs}, but node ${node.name} has ${node.podCIDRs}.`;
  }
  const verb = cause === 'pod-ip' ? 'has' : 'has a container that started under';
  return `${subject} ${verb} IP ${podIPs.join()}, but node ${node.name} has ${node.ips.join()}.`;
}

export function describeMissing({ removal, replacement, leaving }: Missing): string {
  const subject = `Pod ${removal.namespace}/${removal.name} was removed from node ${removal.node}`;
  const see = (name: string): string => `See: ${kubectl(removal)} describe ${name}`;
  if (leaving && !replacement) return `${subject}, and has not stopped yet. ${see(`pod ${removal.name}`)}`;
  if (!replacement) {
    const events = `See: ${kubectl(removal)} get events --field-selector type=Warning`;
    return `${subject}, and no new pod has been created or scheduled in its place. ${events}`;
  }
  const { name, stage, waiting, staleSince } = replacement;
  const stalled =
    stage === RUNNING ? 'is not Ready' : `is not running${waiting ? ` (${plain(waiting)})` : ''}`;
  const trouble = staleSince !== undefined || stage === READY ? 'is stale too' : stalled;
  return `${subject}, and its replacement ${name} ${trouble}. ${see(`pod ${name}`)}`;
}

export const describeRefusal = (pod: PodView, refusal: string): string =>
  `The API server would refuse its replacement: ${refusal}. Recovery goes on once it does not. See: ${kubectl(pod)} describe ${pod.controller?.kind.toLowerCase()} ${pod.controller?.name}`;

export function describeBudgets(pod: PodView, budgets: readonly Budget[]): string {
  const names = budgets.map(({ metadata }) => metadata?.name).join(' and ');
  const { spec, status } = budgets[0] ?? {};
  const needsScale = spec?.maxUnavailable !== undefined || typeof spec?.minAvailable === 'string';
  const cause =
    budgets.length > 1
      ? `Kubernetes evicts no pod that has more than one PodDisruptionBudget, and this one has ${names}. Keep one`
      : needsScale && isOwnedBy(pod, 'DaemonSet')
        ? `PodDisruptionBudget ${names} can never allow an eviction: Kubernetes cannot work out maxUnavailable or a percentage for a DaemonSet. Give it a whole number as minAvailable`
        : `PodDisruptionBudget ${names} allows no eviction now: it needs ${status?.desiredHealthy ?? 0} healthy pods and has ${status?.currentHealthy ?? 0}. Wait or relax it`;
  return `${cause}, or when it is safe: ${deleteCommand(pod)}`;
}
