// What to do with a stale pod. docs/recovery.md explains each row to users.
import { HOUR, SECOND } from '../durations.ts';
import { type Drift, driftOf } from './drift.ts';
import type { Rules } from './rules.ts';
import { isOwnedBy, type NodeView, type PodView, REPLACING_KINDS } from './views.ts';

export const HOLD_REASONS = [
  'static-pod',
  'opted-out',
  'not-replaceable',
  'local-data',
  'serves-mounts',
  'no-replacement',
  'budget',
] as const;
export type HoldReason = (typeof HOLD_REASONS)[number];

export const WAIT_REASONS = ['settling', 'no-replacement', 'paced'] as const;
export type WaitReason = (typeof WAIT_REASONS)[number];

export type Removal = 'delete' | 'evict';

export type Decision =
  | { action: 'hold'; reason: HoldReason }
  | { action: 'wait'; reason: WaitReason; ms: number }
  | { action: Removal; reason: 'stale' };

/** What only a running watcher knows about a stale pod. */
export interface Progress {
  staleFor: number;
  /** How often its controller has lately had a pod recovered on its node, before it was created. */
  repeats: number;
  /** It is the pod that this process runs in. */
  own: boolean;
  /** Time left for its controller to replace the canary: 0 if it need not, Infinity if it has failed to. */
  canaryWait: number;
  /** Time until its turn. */
  pacedWait: number;
  refusedByBudget: boolean;
}

export const SETTLED: Progress = {
  staleFor: Infinity,
  repeats: 0,
  own: false,
  canaryWait: 0,
  pacedWait: 0,
  refusedByBudget: false,
};

/** The repeat counts die with this process, so only this floor slows a loop on its own pod. */
const OWN_POD_WAIT = 30 * SECOND;

const isStateful = (pod: PodView): boolean => isOwnedBy(pod, 'StatefulSet');

function wouldReturn(pod: PodView, node: NodeView): boolean {
  if (!isOwnedBy(pod, 'DaemonSet')) return isOwnedBy(pod, ...REPLACING_KINDS);
  // A DaemonSet leaves its pod on a node that has been tainted since, but puts no new one there.
  const isTolerated = (taint: string): boolean =>
    pod.tolerates.some((entry) => ['', taint, taint.split('=')[0]].includes(entry));
  return node.taints.every(isTolerated);
}

/** Whether the watcher concerns itself with a pod at all. */
function isWatched(pod: PodView, rules: Rules): boolean {
  const labelled = pod.label === undefined ? rules.backfill : pod.label === 'true';
  return labelled && pod.hostNetwork && !pod.ending && !rules.excludeNamespaces.includes(pod.namespace);
}

export const needsLabel = (pod: PodView, rules: Rules): boolean =>
  pod.label === undefined && pod.mirror === undefined && isWatched(pod, rules);

function standingHold(pod: PodView, node: NodeView): HoldReason | undefined {
  if (pod.mirror !== undefined) return 'static-pod';
  if (pod.recovery === 'never' || node.optedOut || pod.held) return 'opted-out';
  if (pod.recovery === 'always') return undefined;
  if (!wouldReturn(pod, node)) return 'not-replaceable';
  if (isStateful(pod) && pod.hasDiskEmptyDir) return 'local-data';
  return pod.servesMounts ? 'serves-mounts' : undefined;
}

/** Doubling ends both loops: a replacement that is stale again, and a node whose address flaps. */
function settleTime(pod: PodView, settle: number, repeats: number): number {
  if (repeats === 0) return pod.ready || isStateful(pod) ? settle : 0;
  // A zero would never grow.
  return Math.max(settle, Math.min((settle || SECOND) * 2 ** repeats, HOUR));
}

/** The first row that matches wins. */
export function decide({ pod, node }: Staleness, rules: Rules, progress: Progress): Decision {
  const reason = standingHold(pod, node);
  if (reason) return { action: 'hold', reason };

  const { staleFor, repeats, own, canaryWait, pacedWait } = progress;
  const settleWait = Math.max(settleTime(pod, rules.settle, repeats), own ? OWN_POD_WAIT : 0) - staleFor;
  if (settleWait > 0) return { action: 'wait', reason: 'settling', ms: settleWait };
  if (canaryWait === Infinity) return { action: 'hold', reason: 'no-replacement' };
  if (canaryWait > 0) return { action: 'wait', reason: 'no-replacement', ms: canaryWait };
  if (pacedWait > 0) return { action: 'wait', reason: 'paced', ms: pacedWait };

  // It serves nothing, and evicting it can deadlock on a budget that it is itself breaking.
  if (!pod.ready) return { action: 'delete', reason: 'stale' };
  return progress.refusedByBudget
    ? { action: 'hold', reason: 'budget' }
    : { action: 'evict', reason: 'stale' };
}

/** The call that a decision asks for. Only another eviction can tell whether a budget still refuses. */
export function removalFor(decision: Decision): Removal | undefined {
  if (decision.reason === 'stale') return decision.action;
  return decision.reason === 'budget' ? 'evict' : undefined;
}

export interface Staleness {
  pod: PodView;
  node: NodeView;
  drift: Drift;
}

/** Nothing for a pod that is fine, unknown or to be ignored. */
export function stalenessOf(pod: PodView, node: NodeView | undefined, rules: Rules): Staleness | undefined {
  const drift = isWatched(pod, rules) && driftOf(pod, node);
  return drift && node ? { pod, node, drift } : undefined;
}
