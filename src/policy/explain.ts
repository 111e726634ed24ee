// The sentences that Events, logs and `check` share.
import type { HoldReason, Staleness, WaitReason } from './recovery.ts';

const ALWAYS = 'or annotate its template with hostdrift/recovery: always';

export const HOLD_ADVICE: Record<HoldReason, string> = {
  'static-pod':
    'A static pod comes back with the same IP. Restart the kubelet, then the containers of this pod.',
  'opted-out':
    'A hostdrift annotation on it or its Node, or --hold, forbids deleting it. Delete it when that is safe.',
  'not-replaceable': `It may not come back, or would lose work: it has no controller that replaces pods, or a taint keeps its DaemonSet off the node. Re-create it yourself, ${ALWAYS}.`,
  'local-data': `Deleting it erases its emptyDir. Save that data and delete it, ${ALWAYS}.`,
  'serves-mounts': `Restarting a CSI node plugin can break live mounts. Drain the node and delete it, ${ALWAYS}.`,
  'no-replacement':
    'Its controller has not replaced a pod that is gone. Look for FailedCreate Events on the controller; recovery resumes with its next new pod.',
  budget:
    'A PodDisruptionBudget refuses the eviction, and hostdrift keeps asking. Relax the budget, or delete the pod when that is safe.',
};

export const WAIT_CAUSE: Record<WaitReason, string> = {
  settling: 'The address may yet change back.',
  'no-replacement': 'Its controller must first replace the pod that went before it.',
  paced: 'Other pods go before it.',
};

export const FUTILE =
  'The pod that it replaced had the same wrong IP, so deleting does not help. Check the kubelet on that node and its --node-ip.';

export function describeDrift({ pod, node, drift: { cause, podIPs } }: Staleness): string {
  const subject = `Pod ${pod.namespace}/${pod.name}`;
  if (cause === 'pod-cidr') {
    return `${subject} started under podCIDRs ${pod.podCIDRs}, but node ${node.name} has ${node.podCIDRs}.`;
  }
  const verb = cause === 'pod-ip' ? 'has' : 'has a container that started under';
  return `${subject} ${verb} IP ${podIPs.join()}, but node ${node.name} has ${node.ips.join()}.`;
}
