// The few fields of a Pod and a Node that decisions read. Nothing else is kept in memory.
import type * as k8s from '@kubernetes/client-node';
import { NAME, NAME_LABEL } from '../names.ts';
import { hostAddresses, parseIPs } from './addresses.ts';
import { type Wishes, wishesOf } from './annotations.ts';

export type Labels = Readonly<Record<string, string>>;

export interface NodeView {
  uid: string;
  name: string;
  createdAt: number;
  ips: readonly string[];
  /** Sorted and joined; empty where the node has none. */
  podCIDRs: string;
  labels: Labels;
  /** With the one that a cordon stands for. */
  taints: readonly k8s.V1Taint[];
  optedOut: boolean;
  /** Its kubelet has stopped reporting, so its addresses may be out of date. */
  silent: boolean;
  /** When it turned Ready; 0 while it is not. */
  readyAt: number;
  heartbeatAt: number;
}

export type Controller = Pick<k8s.V1OwnerReference, 'apiVersion' | 'kind' | 'name' | 'uid'>;

/** One run of one container, and the IPs that it started under. */
export interface Run {
  id: string;
  startedAt: number;
  ips: readonly string[];
}

/** How far a pod has got. */
export const STAGES = [0, 1, 2] as const;
export const [NOT_RUNNING, RUNNING, READY] = STAGES;

export interface PodView extends Wishes {
  uid: string;
  namespace: string;
  name: string;
  resourceVersion: string;
  labels: Labels;
  controller?: Controller;
  createdAt: number;
  node: string;
  boundAt: number;
  ips: readonly string[];
  runs: readonly Run[];
  /** The node's, when this pod was first seen with an IP. */
  podCIDRs: string;
  /** When it was first seen to be stale, for as long as it is. */
  staleSince: number | undefined;
  /** It has been seen with the address that its node had then. */
  wasRight: boolean;
  stage: number;
  readyAt: number;
  /** Why a container of it is not running, in the kubelet's word. */
  waiting: string | undefined;
  /** When its sandbox was made anew under it, as after a reboot; else 0. */
  restartedAt: number;
  /** Terminating or finished. */
  ending: boolean;
  hostNetwork: boolean;
  hostProcess: boolean;
  /** For a mirror pod, the UID that the kubelet and `kubectl describe` know it by. */
  mirror: string | undefined;
  hasDiskEmptyDir: boolean;
  servesMounts: boolean;
  placement: Pick<k8s.V1PodSpec, 'tolerations' | 'nodeSelector'> & { affinity?: k8s.V1NodeSelector };
}

const timeOf = (date?: Date | string): number => new Date(date ?? 0).getTime();

type Conditions = readonly { type: string; status: string; lastTransitionTime?: Date }[];
const met = (type: string, conditions: Conditions = []): Conditions[number] | undefined =>
  conditions.find((entry) => entry.type === type && entry.status === 'True');
const metAt = (type: string, conditions?: Conditions): number =>
  timeOf(met(type, conditions)?.lastTransitionTime);

export const CORDON = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

export function nodeView({ metadata = {}, spec, status }: k8s.V1Node): NodeView {
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  return {
    uid: metadata.uid ?? '',
    name: metadata.name ?? '',
    createdAt: timeOf(metadata.creationTimestamp),
    ips: hostAddresses(status?.addresses ?? []),
    podCIDRs: (spec?.podCIDRs ?? []).toSorted().join(),
    labels: metadata.labels ?? {},
    taints: [...(spec?.unschedulable ? [CORDON] : []), ...(spec?.taints ?? [])],
    optedOut: wishesOf(metadata.annotations).recovery === 'never',
    silent: ready?.status === 'Unknown',
    readyAt: metAt('Ready', status?.conditions),
    heartbeatAt: timeOf(ready?.lastHeartbeatTime),
  };
}

/** Distributions move the kubelet's root, so it is known by its name, its layout, or a directory above it. */
const KUBELET_DIRECTORY = /kubelet|\/pods\/?$|\/plugins\/kubernetes\.io|^\/(var\/?(lib\/?)?)?$/;

function servesMounts({ containers, initContainers = [], volumes = [] }: k8s.V1PodSpec): boolean {
  return [...containers, ...initContainers]
    .flatMap((container) => container.volumeMounts ?? [])
    .filter((mount) => mount.mountPropagation === 'Bidirectional')
    .flatMap((mount) => [mount.mountPath, volumes.find(({ name }) => name === mount.name)?.hostPath?.path])
    .some((path) => path !== undefined && KUBELET_DIRECTORY.test(path));
}

/** May return an equal value in place of the one that it is given, to save memory. */
export type Share = <T extends object>(value: T) => T;

export function podView(pod: k8s.V1Pod, share: Share = (value) => value): PodView {
  const { metadata = {}, spec = { containers: [] }, status = {} } = pod;
  const { uid = '', annotations } = metadata;
  const { conditions, containerStatuses = [], initContainerStatuses = [] } = status;
  const containers = [...initContainerStatuses, ...containerStatuses];
  const owner = metadata.ownerReferences?.find((reference) => reference.controller);
  const ips = share(parseIPs(status.podIPs?.map(({ ip }) => ip) ?? [status.podIP]));
  const mirrorHash = annotations?.['kubernetes.io/config.mirror'];
  const running = status.phase === 'Running' && containerStatuses.every(({ state }) => state?.running);
  const sandboxAt = metAt('PodReadyToStartContainers', conditions);
  const ranBeforeSandbox = ({ restartCount, lastState }: k8s.V1ContainerStatus): boolean =>
    restartCount > 0 && timeOf(lastState?.terminated?.startedAt) < sandboxAt;
  const { recovery, restartOnPodCIDR } = wishesOf(annotations);
  return {
    uid,
    namespace: metadata.namespace ?? '',
    name: metadata.name ?? '',
    resourceVersion: metadata.resourceVersion ?? '',
    labels: share(metadata.labels ?? {}),
    controller:
      owner && share({ apiVersion: owner.apiVersion, kind: owner.kind, name: owner.name, uid: owner.uid }),
    createdAt: timeOf(metadata.creationTimestamp),
    node: spec.nodeName ?? '',
    boundAt: spec.nodeName
      ? Math.max(timeOf(metadata.creationTimestamp), metAt('PodScheduled', conditions))
      : 0,
    ips,
    runs: containers
      .filter(({ state }) => state?.running)
      .map(({ name, containerID = name, restartCount, state }) => ({
        // Short, as the stored state may have to hold one for every container.
        id: [uid.slice(-6), containerID.slice(-8), restartCount].join(),
        startedAt: timeOf(state?.running?.startedAt),
        ips,
      })),
    podCIDRs: '',
    staleSince: undefined,
    wasRight: false,
    stage: met('Ready', conditions) ? READY : running ? RUNNING : NOT_RUNNING,
    readyAt: metAt('Ready', conditions),
    waiting: containers.find(({ state }) => state?.waiting)?.state?.waiting?.reason,
    restartedAt: containers.some(ranBeforeSandbox) ? sandboxAt : 0,
    ending: !!metadata.deletionTimestamp || status.phase === 'Succeeded' || status.phase === 'Failed',
    hostNetwork: spec.hostNetwork === true,
    hostProcess: [spec, ...spec.containers].some((part) => part.securityContext?.windowsOptions?.hostProcess),
    mirror: mirrorHash || (owner?.kind === 'Node' || mirrorHash === '' ? uid : undefined),
    recovery,
    restartOnPodCIDR,
    hasDiskEmptyDir: spec.volumes?.some(({ emptyDir }) => emptyDir && !emptyDir.medium) ?? false,
    servesMounts: servesMounts(spec),
    placement: share({
      tolerations: spec.tolerations,
      nodeSelector: spec.nodeSelector,
      // A DaemonSet overwrites this with the node's name, and itself deletes a pod that no longer fits.
      affinity:
        owner?.kind === 'DaemonSet'
          ? undefined
          : spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution,
    }),
  };
}

/** Names what replaces a pod. A pod without a controller can only come back under its own name. */
export const workloadOf = (pod: Pick<PodView, 'controller' | 'namespace' | 'name'>): string =>
  pod.controller?.uid ?? `${pod.namespace}/${pod.name}`;

export const isHostdrift = ({ namespace, labels }: PodView, ownNamespace: string): boolean =>
  namespace === ownNamespace && labels[NAME_LABEL] === NAME;
