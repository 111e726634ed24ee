// The few fields of a Pod and a Node that decisions read. Nothing else is kept in memory.
import type { V1Node, V1ObjectMeta, V1Pod, V1PodSpec, V1PodStatus } from '@kubernetes/client-node';
import { LABEL } from '../names.ts';
import { hostAddresses, parseIPs } from './addresses.ts';
import { type Wishes, wishesOf } from './annotations.ts';
import type { Rules } from './rules.ts';

export interface NodeView {
  uid: string;
  name: string;
  createdAt: number;
  ips: readonly string[];
  /** Sorted and joined; empty where the node has none. */
  podCIDRs: string;
  optedOut: boolean;
  /** Its lasting NoSchedule taints, as `key=value`. */
  taints: readonly string[];
}

export interface Controller {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

/** One run of one container, and the pod's IPs when that run was first seen. */
export interface Run {
  id: string;
  ips: readonly string[];
}

export interface PodView extends Wishes {
  uid: string;
  namespace: string;
  name: string;
  resourceVersion: string;
  createdAt: number;
  node: string;
  ips: readonly string[];
  runs: readonly Run[];
  /** The node's, when this pod was first seen with an IP. */
  podCIDRs: string;
  controller: Controller | undefined;
  hostNetwork: boolean;
  label: string | undefined;
  ready: boolean;
  /** Terminating or finished. */
  ending: boolean;
  /** For a mirror pod, the UID that the kubelet and `kubectl describe` know it by. */
  mirror: string | undefined;
  held: boolean;
  first: boolean;
  hasDiskEmptyDir: boolean;
  servesMounts: boolean;
  /** The lasting NoSchedule taints that it tolerates, as `key=value`, `key` for any value, or `` for all. */
  tolerates: readonly string[];
}

const createdAt = (metadata: V1ObjectMeta): number => new Date(metadata.creationTimestamp ?? 0).getTime();

/** Kubernetes' own taints pass with the condition that they mirror, or every DaemonSet tolerates them. */
const isLasting = ({ key = '', effect }: { key?: string; effect?: string }): boolean =>
  (effect || 'NoSchedule') === 'NoSchedule' && !key.startsWith('node.kubernetes.io/');

export function nodeView({ metadata = {}, spec, status }: V1Node): NodeView {
  return {
    uid: metadata.uid ?? '',
    name: metadata.name ?? '',
    createdAt: createdAt(metadata),
    ips: hostAddresses(status?.addresses ?? []),
    podCIDRs: (spec?.podCIDRs ?? []).toSorted().join(),
    optedOut: wishesOf(metadata.annotations).recovery === 'never',
    taints: (spec?.taints ?? []).filter(isLasting).map(({ key, value = '' }) => `${key}=${value}`),
  };
}

/** Distributions move the kubelet's root, so it is known by its name, its layout, or a directory above it. */
const KUBELET_DIRECTORY = /kubelet|\/pods\/?$|\/plugins\/kubernetes\.io|^\/(var\/?(lib\/?)?)?$/;

function servesMounts({ containers = [], initContainers = [], volumes = [] }: Partial<V1PodSpec>): boolean {
  return [...containers, ...initContainers]
    .flatMap((container) => container.volumeMounts ?? [])
    .filter((mount) => mount.mountPropagation === 'Bidirectional')
    .flatMap((mount) => [mount.mountPath, volumes.find(({ name }) => name === mount.name)?.hostPath?.path])
    .some((path) => path !== undefined && KUBELET_DIRECTORY.test(path));
}

function runsOf(status: V1PodStatus, ips: readonly string[]): Run[] {
  return [...(status.containerStatuses ?? []), ...(status.initContainerStatuses ?? [])]
    .filter(({ state }) => state?.running)
    .map(({ name, containerID, restartCount, state }) => ({
      // Twelve digits of the ID are enough to tell runs apart, in half the memory.
      id: [containerID?.slice(-12) ?? name, restartCount, state?.running?.startedAt].join(),
      ips,
    }));
}

function hasAnyLabel(wanted: readonly string[], labels: Record<string, string> = {}): boolean {
  if (wanted.length === 0) return false;
  return Object.entries(labels).some(([key, value]) => wanted.includes(`${key}=${value}`.toLowerCase()));
}

/** May return an equal value in place of the one that it is given, to save memory. */
export type Share = <T extends object | string>(value: T) => T;

export function podView(
  { metadata = {}, spec, status = {} }: V1Pod,
  rules: Rules,
  share: Share = (value) => value,
): PodView {
  const owner = metadata.ownerReferences?.find((reference) => reference.controller);
  const ips = share(parseIPs(status.podIPs?.map(({ ip }) => ip) ?? [status.podIP]));
  const { recovery, restartOnPodCIDR } = wishesOf(metadata.annotations);
  const { uid = '' } = metadata;
  const mirrorHash = metadata.annotations?.['kubernetes.io/config.mirror'];
  return {
    uid,
    namespace: share(metadata.namespace ?? ''),
    name: metadata.name ?? '',
    resourceVersion: metadata.resourceVersion ?? '',
    createdAt: createdAt(metadata),
    node: share(spec?.nodeName ?? ''),
    ips,
    runs: runsOf(status, ips),
    podCIDRs: '',
    controller:
      owner && share({ apiVersion: owner.apiVersion, kind: owner.kind, name: owner.name, uid: owner.uid }),
    hostNetwork: spec?.hostNetwork === true,
    label: metadata.labels?.[LABEL],
    ready: status.conditions?.some((entry) => entry.type === 'Ready' && entry.status === 'True') ?? false,
    ending: !!metadata.deletionTimestamp || status.phase === 'Succeeded' || status.phase === 'Failed',
    mirror: mirrorHash || (owner?.kind === 'Node' || mirrorHash === '' ? uid : undefined),
    recovery,
    restartOnPodCIDR,
    held: hasAnyLabel(rules.hold, metadata.labels),
    first: hasAnyLabel(rules.first, metadata.labels),
    hasDiskEmptyDir: spec?.volumes?.some(({ emptyDir }) => emptyDir && !emptyDir.medium) ?? false,
    servesMounts: servesMounts(spec ?? {}),
    tolerates: share(
      (spec?.tolerations ?? [])
        .filter(isLasting)
        .map(({ key = '', operator, value = '' }) => (operator === 'Exists' ? key : `${key}=${value}`)),
    ),
  };
}

/** Names what replaces a pod. A pod without a controller can only come back under its own name. */
export const workloadOf = (pod: PodView): string => pod.controller?.uid ?? `${pod.namespace}/${pod.name}`;

const BUILT_IN_VERSIONS = ['apps/v1', 'v1'];

/** Custom controllers reuse the built-in kinds' names, and do not behave like them. */
export const isOwnedBy = ({ controller }: PodView, ...kinds: string[]): boolean =>
  !!controller && kinds.includes(controller.kind) && BUILT_IN_VERSIONS.includes(controller.apiVersion);

export const REPLACING_KINDS = ['DaemonSet', 'ReplicaSet', 'StatefulSet', 'ReplicationController'];
