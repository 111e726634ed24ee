// The built-in controllers that replace pods.
import type { V1DaemonSet, V1Pod, V1StatefulSet } from '@kubernetes/client-node';
import { LABEL } from '../names.ts';
import type { PodView } from './views.ts';

/** The fields of all four kinds. A ReplicaSet's and a ReplicationController's are among a StatefulSet's. */
export type ControllerObject = V1DaemonSet & V1StatefulSet;

export const REPLACING_KINDS = ['DaemonSet', 'ReplicaSet', 'StatefulSet', 'ReplicationController'];

/** Custom controllers reuse the built-in kinds' names, and do not behave like them. */
export const isOwnedBy = ({ controller }: Pick<PodView, 'controller'>, ...kinds: string[]): boolean =>
  !!controller && kinds.includes(controller.kind) && ['apps/v1', 'v1'].includes(controller.apiVersion);

export const isOrdered = (pod: PodView, controller?: ControllerObject | null): boolean =>
  isOwnedBy(pod, 'StatefulSet') && controller?.spec?.podManagementPolicy !== 'Parallel';

export const ordinalOf = ({ name }: { name: string }): number => Number(name.split('-').at(-1));

export function podsWantedBy({ kind, spec, status }: ControllerObject): number | undefined {
  if (kind !== 'DaemonSet') return spec?.replicas;
  // It keeps its pod on a node that was tainted later, though it no longer counts that as desired.
  return status?.observedGeneration && status.desiredNumberScheduled + status.numberMisscheduled;
}

/** The pod that the controller would create in this one's place, under a name that is free. */
export function replacementFor(pod: PodView, { spec }: ControllerObject): V1Pod {
  const { metadata, spec: template = { containers: [] } } = spec?.template ?? {};
  const claims = (spec?.volumeClaimTemplates ?? []).map(({ metadata: { name = '' } = {} }) => ({
    name,
    persistentVolumeClaim: { claimName: `${name}-${pod.name}` },
  }));
  const others = (template.volumes ?? []).filter(({ name }) => !claims.some((claim) => claim.name === name));
  return {
    metadata: {
      generateName: `${pod.controller?.name}-`,
      labels: { [LABEL]: 'true', ...metadata?.labels },
      annotations: metadata?.annotations,
      ownerReferences: pod.controller && [{ ...pod.controller, controller: true }],
    },
    spec: { ...template, volumes: [...claims, ...others] },
  };
}
