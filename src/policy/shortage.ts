import type { V1DaemonSet, V1ReplicaSet, V1StatefulSet } from '@kubernetes/client-node';

/** A ReplicationController reports as a ReplicaSet does. */
export type ControllerObject = V1DaemonSet | V1ReplicaSet | V1StatefulSet;

/**
 * Whether a controller's own status says that it lacks a pod which it has not managed to create. That may be
 * the canary of an earlier process, and another would only cost it a second pod.
 */
export function isShort(controller: ControllerObject | undefined): boolean {
  if (controller?.kind === 'DaemonSet') {
    const { status } = controller as V1DaemonSet;
    return !!status && status.currentNumberScheduled < status.desiredNumberScheduled;
  }
  if (controller?.kind === 'StatefulSet') {
    const { spec, status } = controller as V1StatefulSet;
    // While a pod is not Ready, that may be all that keeps it from creating the next.
    return !!status && status.readyReplicas === status.replicas && status.replicas < (spec?.replicas ?? 0);
  }
  return (controller?.status?.conditions ?? []).some(({ reason }) => reason === 'FailedCreate');
}
