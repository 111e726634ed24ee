import { MINUTE } from '../durations.ts';
import { LABEL } from '../names.ts';
import { hasFamilyOf } from './addresses.ts';
import { concerns, type Rules } from './rules.ts';
import type { NodeView, PodView, Run } from './views.ts';

export interface Drift {
  /** `running-ip`: the status has healed, but a container still runs with the earlier address. */
  cause: 'pod-ip' | 'running-ip' | 'pod-cidr';
  podIPs: readonly string[];
}

export interface Staleness {
  pod: PodView;
  node: NodeView;
  drift: Drift;
}

export function isStale(podIPs: readonly string[], nodeIPs: readonly string[]): boolean {
  const strays = podIPs.filter((ip) => !nodeIPs.includes(ip));
  // An address of a family that the node has lost is harmless, as long as another one works.
  return strays.some((ip) => strays.length === podIPs.length || hasFamilyOf(ip, nodeIPs));
}

export const renumbered = (before: string, after: string): boolean =>
  before !== '' && after !== '' && before !== after;

export const isJudged = (node: NodeView | undefined): node is NodeView => !!node?.ips[0] && !node.silent;

/** How a pod is stale. Undefined where it is fine, and where that cannot be known yet. */
export function driftOf(pod: PodView, node: NodeView | undefined): Drift | undefined {
  if (!isJudged(node) || pod.ips.length === 0) return undefined;
  // On Windows, `hostNetwork` does nothing for an ordinary pod.
  if (!pod.hostNetwork || (node.labels['kubernetes.io/os'] === 'windows' && !pod.hostProcess))
    return undefined;
  if (isStale(pod.ips, node.ips)) return { cause: 'pod-ip', podIPs: pod.ips };
  const run = pod.runs.find(({ ips }) => ips !== pod.ips && isStale(ips, node.ips));
  if (run) return { cause: 'running-ip', podIPs: run.ips };
  // podCIDRs change only when a Node is registered again, so a younger pod never knew the earlier ones.
  const outdated = pod.createdAt <= node.createdAt && renumbered(pod.podCIDRs, node.podCIDRs);
  return pod.restartOnPodCIDR && outdated ? { cause: 'pod-cidr', podIPs: pod.ips } : undefined;
}

/** Whether the watcher concerns itself with a pod at all. */
export function isWatched(pod: PodView, rules: Rules): boolean {
  const labelled = (pod.labels[LABEL] ?? String(rules.backfill)) === 'true';
  const inScope = !rules.excludeNamespaces.includes(pod.namespace) && concerns(rules, pod.node);
  return labelled && inScope && pod.hostNetwork && !pod.ending;
}

/** Nothing for a pod that is fine, unknown or to be ignored. */
export function stalenessOf(pod: PodView, node: NodeView | undefined, rules: Rules): Staleness | undefined {
  const drift = driftOf(pod, node);
  return drift && node && isWatched(pod, rules) ? { pod, node, drift } : undefined;
}

/** Carries over what a pod's status forgets: the IPs and podCIDRs that it started under. */
export function remembering(earlier: PodView | undefined, pod: PodView, node: NodeView | undefined): PodView {
  const underOtherIPs = earlier?.runs.filter(({ ips }) => ips[0] && ips.join() !== pod.ips.join());
  return {
    ...pod,
    runs: pod.runs.map((run) => underOtherIPs?.find(({ id }) => id === run.id) ?? run),
    podCIDRs: earlier?.podCIDRs || (pod.ips.length > 0 && node ? node.podCIDRs : ''),
    wasRight: earlier?.wasRight || (isJudged(node) && pod.ips.length > 0 && !isStale(pod.ips, node.ips)),
    // A kubelet writes the pod's conditions anew.
    boundAt: earlier?.boundAt || pod.boundAt,
  };
}

/** A container that is younger than this has little to lose. */
const YOUNG = 10 * MINUTE;

/**
 * The IPs that a container is taken to have started under, where its node had `earlierIPs` when it was last
 * watched. No field dates a change of address, but the last heartbeat comes no sooner.
 */
export function startedUnder(
  { ips, startedAt }: Run,
  node: NodeView,
  earlierIPs: readonly string[],
  { watchedUntil, now }: { watchedUntil: number; now: number },
): readonly string[] {
  const lostOne = earlierIPs.some((ip) => !node.ips.includes(ip));
  const inDoubt = lostOne && startedAt <= node.heartbeatAt && now - startedAt < YOUNG;
  const predates = startedAt > 0 && (startedAt <= watchedUntil || inDoubt);
  if (!predates || earlierIPs.length === 0 || ips.every((ip) => earlierIPs.includes(ip))) return ips;
  // The kubelet hands out the first address of each family.
  const mapped = ips.flatMap((ip) =>
    earlierIPs.includes(ip) ? ip : (earlierIPs.find((earlier) => hasFamilyOf(earlier, [ip])) ?? []),
  );
  return mapped.length > 0 ? mapped : earlierIPs;
}
