// What has become of the pods that were removed.
import { MINUTE, SECOND } from '../durations.ts';
import { groupBy } from '../group-by.ts';
import { isOwnedBy, podsWantedBy, REPLACING_KINDS } from './controllers.ts';
import type { Staleness } from './drift.ts';
import { type Controller, type PodView, READY, STAGES } from './views.ts';
import type { Situation, Workload } from './workload.ts';

export interface Removal extends Pick<PodView, 'uid' | 'namespace' | 'name' | 'node' | 'stage' | 'boundAt'> {
  controller?: Controller;
  podIPs: readonly string[];
  nodeIPs: readonly string[];
  action: 'delete' | 'evict';
  at: number;
  /** The UID of the first pod in a line of replacements that were stale again. */
  line: string;
  /** Pods that were bound so shortly before that their dates cannot show it. */
  peers: readonly string[];
  /**
   * `intended`: stored ahead of the delete, which may not have happened. `open`: it keeps the workload from
   * losing more. `owed`: a later pod has come up, but its own replacement has not.
   */
  status: (typeof STATUSES)[number];
  replacement?: string;
  backAt?: number;
}

export const STATUSES = ['intended', 'open', 'owed', 'closed'] as const;

export const isUnclosed = ({ status }: Removal): boolean => status !== 'closed';

/** The latest removal of a line whose replacement has not come up. */
export interface Missing {
  removal: Removal;
  /** When the line began. */
  since: number;
  replacement: PodView | undefined;
  /** The removed pod, while it is still there. */
  leaving: PodView | undefined;
}

const OVERDUE_AFTER = 2 * MINUTE;
export const isOverdue = ({ removal, since }: Missing, now: number): boolean =>
  removal.status !== 'intended' && now - since >= OVERDUE_AFTER;

/** Kubernetes' dates are whole seconds, and its clock is known only to within one. */
const DATE_ERROR = 2 * SECOND;

export const boundSince = (pod: Pick<PodView, 'uid' | 'boundAt'>, removal: Removal): boolean =>
  pod.boundAt > removal.at - DATE_ERROR && pod.uid !== removal.uid && !removal.peers.includes(pod.uid);

export const peersAt = (pods: readonly PodView[], at: number): string[] =>
  pods.filter(({ boundAt }) => boundAt > at - DATE_ERROR).map(({ uid }) => uid);

/** Where it follows an `earlier` one in a line, its replacement must make up for that pod too. */
export function newRemoval(
  { pod, node, drift }: Staleness,
  peers: string[],
  at: number,
  earlier?: Removal,
): Removal {
  const { uid, namespace, name, controller, boundAt } = pod;
  const was = { uid, namespace, name, controller, boundAt, node: node.name, podIPs: drift.podIPs };
  const [line, stage] = [earlier?.line ?? uid, Math.max(pod.stage, earlier?.stage ?? 0)];
  const action = pod.stage === READY ? 'evict' : 'delete';
  return { ...was, nodeIPs: node.ips, action, at, line, stage, peers, status: 'intended' };
}

/** Where a replacement appears: a DaemonSet's on the same node, a StatefulSet's under the same name, others' anywhere. */
const slotOf = (pod: PodView | Removal): string =>
  isOwnedBy(pod, 'DaemonSet') ? pod.node : isOwnedBy(pod, 'StatefulSet') ? pod.name : '';

export interface Aftermath {
  /** The workload's removals, brought up to date, and those of them that this has changed. */
  removals: Removal[];
  updated: Removal[];
  /** Newest first. */
  missing: Missing[];
  /** Its pods that have a node, less those that are on their way out. A watch may not show that yet. */
  pods: PodView[];
  /** For each stage, the pod that was bound last of those that are not stale and have got that far. */
  newest: (PodView | undefined)[];
}

/** How far a pod has got as a replacement. One that is stale, or may yet turn out to be, counts for nothing. */
const stageOf = (pod: PodView): number => (pod.staleSince === undefined && pod.ips[0] ? pod.stage : -1);

/** Pairs the latest removal of each line with the best pod that may have taken its place. */
function pairUp({ removals, pods: byUID }: Workload, pods: PodView[]): Missing[] {
  const unclosed = removals.filter(isUnclosed);
  if (!unclosed[0]) return [];
  const from = unclosed[0].at - DATE_ERROR;
  const recent = pods.filter(({ boundAt }) => boundAt > from).sort((a, b) => stageOf(b) - stageOf(a));
  const candidates = groupBy(recent, slotOf);
  const taken = new Set(removals.map(({ replacement }) => replacement));
  return [...groupBy(unclosed.toReversed(), ({ line }) => line).values()].map(([removal, ...earlier]) => {
    const fits = (pod: PodView): boolean => !taken.has(pod.uid) && boundSince(pod, removal);
    const replacement = candidates.get(slotOf(removal))?.find(fits);
    taken.add(replacement?.uid);
    return { removal, since: (earlier.at(-1) ?? removal).at, replacement, leaving: byUID.get(removal.uid) };
  });
}

export function followUp(workload: Workload, { nodes, now }: Situation): Aftermath {
  const { controller } = workload;
  const removed = new Set(
    workload.removals.map(({ uid, status }) => status !== 'intended' && workload.pods.get(uid)),
  );
  const pods: PodView[] = [];
  const newest: Aftermath['newest'] = [];
  for (const pod of workload.pods.values()) {
    if (!pod.node || pod.ending || removed.has(pod)) continue;
    pods.push(pod);
    for (const stage of STAGES) {
      if (pod.boundAt > (newest[stage]?.boundAt ?? -1) && stageOf(pod) >= stage) newest[stage] = pod;
    }
  }

  const lines = pairUp(workload, pods);
  const unfinished = lines.filter(
    ({ removal, replacement }) => replacement && stageOf(replacement) < removal.stage,
  );
  // Nothing says how many pods a custom controller wants, but with none left it may be done.
  const wanted = controller === undefined ? undefined : controller ? podsWantedBy(controller) : 0;
  const noneOwed = (removal: Removal): boolean =>
    isOwnedBy(removal, ...REPLACING_KINDS)
      ? pods.length - unfinished.length >= (wanted ?? Infinity)
      : !pods[0];

  function outcomeOf({ removal, replacement, leaving }: Missing): Partial<Removal> | undefined {
    if (removal.status === 'intended' && leaving?.ending === false) return undefined;
    if (replacement && stageOf(replacement) >= removal.stage) {
      // It may have come up long ago, while hostdrift was down.
      const upAt = replacement.readyAt || (replacement.runs[0]?.startedAt ?? 0);
      const backAt = upAt > removal.at - DATE_ERROR ? Math.min(Math.max(upAt, removal.at), now) : now;
      return { status: 'closed', replacement: replacement.uid, backAt };
    }
    if (!nodes.has(removal.node) || (!replacement && noneOwed(removal))) return { status: 'closed' };
    const proof = newest[removal.stage];
    return { status: removal.status === 'owed' || (proof && boundSince(proof, removal)) ? 'owed' : 'open' };
  }

  const outcomes = new Map(lines.map((line) => [line.removal.line, outcomeOf(line)]));
  function upToDate(removal: Removal): Removal {
    const outcome = removal.status !== 'closed' && outcomes.get(removal.line);
    return outcome && outcome.status !== removal.status ? { ...removal, ...outcome } : removal;
  }
  const removals = workload.removals.map(upToDate);
  const missing = lines
    .map((line) => ({ ...line, removal: upToDate(line.removal) }))
    // Nothing can be expected of a silent node, but the removal counts again when that is back.
    .filter(({ removal }) => removal.status !== 'closed' && !nodes.get(removal.node)?.silent);
  const updated = removals.filter((removal, index) => removal !== workload.removals[index]);
  return { removals, updated, missing, pods, newest };
}
