import { hasFamilyOf } from './addresses.ts';
import type { NodeView, PodView } from './views.ts';

export interface Drift {
  /** `running-ip`: the status has healed, but a container still runs with the earlier address. */
  cause: 'pod-ip' | 'running-ip' | 'pod-cidr';
  podIPs: readonly string[];
}

function isStale(podIPs: readonly string[], nodeIPs: readonly string[]): boolean {
  const strays = podIPs.filter((ip) => !nodeIPs.includes(ip));
  // An address of a family that the node has lost is harmless, as long as another one works.
  return strays.some((ip) => strays.length === podIPs.length || hasFamilyOf(ip, nodeIPs));
}

/** How a pod is stale. Undefined where it is fine, and where that cannot be known yet. */
export function driftOf(pod: PodView, node: NodeView | undefined): Drift | undefined {
  if (!node?.ips.length || pod.ips.length === 0) return undefined;
  if (isStale(pod.ips, node.ips)) return { cause: 'pod-ip', podIPs: pod.ips };
  const run = pod.runs.find(({ ips }) => isStale(ips, node.ips));
  if (run) return { cause: 'running-ip', podIPs: run.ips };
  // podCIDRs change only when a Node is registered again, so a younger pod never knew the earlier ones.
  const outdated = pod.createdAt <= node.createdAt && renumbered(pod.podCIDRs, node.podCIDRs);
  return pod.restartOnPodCIDR && outdated ? { cause: 'pod-cidr', podIPs: pod.ips } : undefined;
}

export const renumbered = (before: string, after: string): boolean =>
  before !== '' && after !== '' && before !== after;

/** Carries over what a pod's status forgets: the IPs and podCIDRs that it started under. */
export function remembering(earlier: PodView | undefined, pod: PodView, node: NodeView | undefined): PodView {
  const runs = pod.runs.map((run) => earlier?.runs.find(({ id, ips }) => id === run.id && ips[0]) ?? run);
  const podCIDRs = earlier?.podCIDRs || (pod.ips.length > 0 && node ? node.podCIDRs : '');
  return { ...pod, runs, podCIDRs };
}
