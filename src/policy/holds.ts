// Stale pods that must stay whatever the time, and what a person can do about each.
import { type ControllerObject, isOrdered, isOwnedBy, ordinalOf, REPLACING_KINDS } from './controllers.ts';
import type { Staleness } from './drift.ts';
import { deleteCommand, kubectl } from './explain.ts';
import { labelAmong, selects, selectsNode, tolerates } from './selectors.ts';
import { CORDON, type PodView, READY } from './views.ts';
import type { Situation } from './workload.ts';

export interface Hold {
  reason: 'static-pod' | 'opted-out' | 'not-replaceable' | 'local-data' | 'serves-mounts';
  detail: string;
  /** It may lift by itself. */
  passing?: boolean;
}

type Controller = ControllerObject | null | undefined;

function optOutOf({ pod, node }: Staleness, { rules, optedOutNamespaces }: Situation): string | undefined {
  const never = 'has hostdrift/recovery: never, or an unknown hostdrift/ annotation';
  if (pod.recovery === 'never') return `The pod ${never}`;
  if (node.optedOut) return `Its Node ${never}`;
  if (optedOutNamespaces.has(pod.namespace)) return `Its Namespace ${never}`;
  const label = labelAmong(rules.hold, pod.labels);
  return label && `It matches --hold ${label}`;
}

/** Other nodes are not searched: that is the scheduler's job, and a drain moves the pod anyway. */
function whyNodeRefuses({ pod, node }: Staleness, controller: Controller): string | undefined {
  const { tolerations = [], nodeSelector, affinity } = pod.placement;
  // A pod that names its node skips the scheduler, and the kubelet minds only NoExecute.
  const effects = controller?.spec?.template.spec?.nodeName ? ['NoExecute'] : ['NoExecute', 'NoSchedule'];
  const taint = node.taints.find(
    (taint) => effects.includes(taint.effect) && !tolerations.some((entry) => tolerates(entry, taint)),
  );
  if (taint?.key === CORDON.key) return `Its node is cordoned. To go on: kubectl uncordon ${node.name}`;
  if (taint) {
    const name = `${taint.key}:${taint.effect}`;
    return `It does not tolerate its node's taint ${name}. If that is not meant to stay: kubectl taint node ${node.name} ${name}-`;
  }
  if (selects({ matchLabels: nodeSelector }, node.labels) && (!affinity || selectsNode(affinity, node)))
    return undefined;
  return `Its nodeSelector or node affinity no longer matches its node. See: kubectl get node ${node.name} --show-labels`;
}

/** Returns a test for each of a workload's stale pods. The first row that matches wins. */
export function holdsFor(
  pods: readonly PodView[],
  controller: Controller,
  situation: Situation,
): (stale: Staleness) => Hold | undefined {
  const ready = new Set(
    pods[0] && isOrdered(pods[0], controller)
      ? pods.filter(({ stage }) => stage === READY).map(ordinalOf)
      : [],
  );
  let firstUnready = controller?.spec?.ordinals?.start ?? 0;
  while (ready.has(firstUnready)) firstUnready++;

  return (stale) => {
    const { pod, node } = stale;
    if (pod.mirror !== undefined) {
      const containers = `crictl ps --quiet --label io.kubernetes.pod.uid=${/^[\w-]+$/.test(pod.mirror) ? pod.mirror : 'UID'}`;
      const detail = `A static pod comes back with the same IP. Restart the kubelet and then its containers, on ${node.name}: systemctl restart kubelet && crictl stop $(${containers})`;
      return { reason: 'static-pod', detail };
    }
    const optOut = optOutOf(stale, situation);
    if (optOut) return { reason: 'opted-out', detail: `${optOut}. When it is safe: ${deleteCommand(pod)}` };
    if (pod.recovery === 'always') return undefined;
    if (!isOwnedBy(pod, ...REPLACING_KINDS) || controller === null) {
      const detail = `It has no live DaemonSet, ReplicaSet, StatefulSet or ReplicationController, so it may not come back, or may lose work. If you can create it again: ${deleteCommand(pod)}`;
      return { reason: 'not-replaceable', detail };
    }
    const obstacle =
      whyNodeRefuses(stale, controller) ??
      (isOrdered(pod, controller) &&
        firstUnready < ordinalOf(pod) &&
        `Its StatefulSet would not create it again before ordinal ${firstUnready} is Ready. See: ${kubectl(pod)} describe pod ${pod.controller?.name}-${firstUnready}`);
    if (obstacle) return { reason: 'not-replaceable', detail: obstacle, passing: true };
    if (isOwnedBy(pod, 'StatefulSet') && pod.hasDiskEmptyDir) {
      return {
        reason: 'local-data',
        detail: `Deleting it erases its emptyDir. Save that data, then: ${deleteCommand(pod)}`,
      };
    }
    if (!pod.servesMounts) return undefined;
    const detail = `Restarting a CSI node plugin can break live mounts. Move their pods away first: kubectl drain ${node.name} --ignore-daemonsets && ${deleteCommand(pod)} && kubectl uncordon ${node.name}`;
    return { reason: 'serves-mounts', detail };
  };
}
