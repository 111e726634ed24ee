// The server's answer, worked out from one list of the cluster. It changes nothing.
import type { V1Lease } from '@kubernetes/client-node';
import { hasCode } from '../cluster/errors.ts';
import { list, serverClock, type Sink } from '../cluster/follow.ts';
import { watchedUntil } from '../cluster/lease.ts';
import { read } from '../cluster/objects.ts';
import { leaseRef } from '../cluster/refs.ts';
import { COLLECTIONS, type Sinks, workloads } from '../cluster/workloads.ts';
import { isJudged, isWatched, stalenessOf } from '../policy/drift.ts';
import type { Finding, Plan } from '../policy/plan.ts';
import { isOverdue, type Missing } from '../policy/removals.ts';
import { concerns, type Rules } from '../policy/rules.ts';
import { isHostdrift } from '../policy/views.ts';
import { Assessor } from '../watcher/assess.ts';
import { Cache } from '../watcher/cache.ts';
import { Memory } from '../watcher/memory.ts';
import type { Session } from './session.ts';

export interface Report {
  findings: Finding[];
  overdue: Missing[];
  /** Stale pods that the rules say to ignore. */
  excluded: number;
  /** Pods whose node does not say what its address is. */
  unknown: number;
  /** What could not be looked at. */
  unseen: string[];
}

/** From the range for documentation, so that no pod has it. */
const ANOTHER_ADDRESS = ['2001:db8:ffff:ffff:ffff:ffff:ffff:ffff'];

export const readWatchedUntil = async ({ source, namespace }: Session): Promise<number> =>
  watchedUntil(await read<V1Lease>(source.api, leaseRef(namespace)));

export function countLeftOut({ pods, nodes }: Cache, rules: Rules): Pick<Report, 'excluded' | 'unknown'> {
  const counts = { excluded: 0, unknown: 0 };
  const everywhere = { ...rules, excludeNamespaces: [] };
  for (const pod of pods.values()) {
    const node = nodes.get(pod.node);
    if (!isWatched(pod, rules)) counts.excluded += Number(!!stalenessOf(pod, node, everywhere));
    else if (pod.node && !isJudged(node)) counts.unknown++;
  }
  return counts;
}

export function requireNode({ nodes }: Cache, { node }: Rules): void {
  if (node && !nodes.has(node)) throw new Error(`there is no node ${node}: see kubectl get nodes`);
}

export async function survey(
  session: Session,
  rules: Rules & { preview?: boolean },
  onProgress: (text: string) => void,
): Promise<Report> {
  const { source, namespace } = session;
  const clock = serverClock(source);
  const unseen = new Set<string>();
  const optional =
    (what: string) =>
    (error: unknown): undefined => {
      if (!hasCode(error, 403)) throw error;
      unseen.add(what);
    };
  const cluster = workloads(source, namespace, ({ resource }) =>
    unseen.add(resource === 'pods' ? 'dry runs of replacements' : resource),
  );
  const cache = new Cache(clock.now);
  const memory = new Memory(cache);
  const fill = (name: keyof Sinks): Promise<unknown> =>
    list(source, COLLECTIONS[name], (object) => {
      (cache.sinks[name] as Sink<object>).put(object);
      onProgress(`Read ${cache.nodes.size} nodes and ${cache.pods.size} host-network pods`);
    });

  // The Lease comes first: read later, it would vouch for more than the state that was read.
  const until = (await readWatchedUntil(session).catch(optional('the Lease'))) ?? 0;
  const stored = await cluster.readState().catch(optional('the stored state'));
  await Promise.all([
    fill('nodes'),
    fill('pods'),
    fill('namespaces').catch(optional("Namespaces' opt-outs")),
    fill('budgets').catch(optional('PodDisruptionBudgets')),
  ]);
  requireNode(cache, rules);
  if (stored?.fault) unseen.add(`the stored state (${stored.fault})`);
  if (stored?.state) memory.takeOver(stored.state, { watchedUntil: until, now: clock.now() });

  const assessor = new Assessor({
    cluster,
    clock,
    rules,
    cache,
    memory,
    isOwn: (pod) => isHostdrift(pod, namespace),
    settled: true,
  });
  const assessAll = (): Promise<Plan[]> =>
    Promise.all([...memory.troubled()].map((key) => assessor.assess(key, {})));
  const plans = await assessAll();
  const overdue = plans
    .flatMap(({ missing }) => missing)
    .filter((one) => isOverdue(one, clock.now()) && concerns(rules, one.removal.node));
  const leftOut = countLeftOut(cache, rules);
  let findings = plans.flatMap((plan) => plan.findings);

  if (rules.preview) {
    for (const removal of plans.flatMap(({ updated }) => updated)) memory.record(removal);
    const nodes = new Map(cache.nodes);
    for (const node of nodes.values()) {
      if (concerns(rules, node.name)) cache.putNode({ ...node, ips: ANOTHER_ADDRESS, silent: false });
    }
    findings = (await assessAll())
      .flatMap((plan) => plan.findings)
      .map((finding) => ({ ...finding, node: nodes.get(finding.node.name) ?? finding.node }));
  }
  return { findings, overdue, ...leftOut, unseen: [...unseen] };
}
