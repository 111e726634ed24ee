// What cannot be read from the cluster: each Node's last addresses, and the removals.
import { DAY, HOUR } from '../durations.ts';
import { groupBy } from '../group-by.ts';
import { REPEATS_COUNT_FOR } from '../policy/canary.ts';
import { isJudged, isStale, renumbered, startedUnder } from '../policy/drift.ts';
import { isUnclosed, type Removal, STATUSES } from '../policy/removals.ts';
import {
  type AddressChange,
  HISTORY_LASTS,
  HISTORY_LENGTH,
  type KnownNode,
  type State,
  trimmed,
} from '../policy/state.ts';
import { type PodView, workloadOf } from '../policy/views.ts';
import type { Cache } from './cache.ts';

/** A Node that is registered again is back well within this. */
const DELETED_NODE_KEPT = DAY;

const byTime = (a: { at: number }, b: { at: number }): number => a.at - b.at;

export class Memory {
  changes: AddressChange[] = [];
  /** At least those of the last hour. */
  #changesByNode = new Map<string, AddressChange[]>();
  /** By workload, and then by the pod's UID. */
  readonly #removals = new Map<string, Map<string, Removal>>();
  readonly #nodes = new Map<string, KnownNode>();
  readonly #cache: Cache;

  constructor(cache: Cache) {
    this.#cache = cache;
  }

  removalsOf(workload: string): Removal[] {
    return [...(this.#removals.get(workload)?.values() ?? [])].sort(byTime);
  }

  removals(): Removal[] {
    return [...this.#removals.values()].flatMap((own) => [...own.values()]).sort(byTime);
  }

  /** The workloads that have a stale pod, or a removal that is not closed. */
  troubled(): Set<string> {
    const unclosed = this.removals().filter(isUnclosed);
    return new Set([...this.#cache.stale.keys(), ...unclosed.map(workloadOf)]);
  }

  record(removal: Removal): void {
    const own = this.#removals.get(workloadOf(removal)) ?? new Map<string, Removal>();
    this.#removals.set(workloadOf(removal), own.set(removal.uid, removal));
  }

  find(pod: PodView | Removal): Removal | undefined {
    return this.#removals.get(workloadOf(pod))?.get(pod.uid);
  }

  /** Unless another record of that pod has taken its place. */
  forget(removal: Removal): void {
    if (this.find(removal) !== removal) return;
    const own = this.#removals.get(workloadOf(removal));
    if (own?.delete(removal.uid) && own.size === 0) this.#removals.delete(workloadOf(removal));
  }

  changesInLastHour(node: string, now: number): AddressChange[] {
    return this.#changesByNode.get(node)?.filter(({ at }) => now - at < HOUR) ?? [];
  }

  /** Catches up with a Node, and returns what is new about it. */
  noteNode(name: string, now: number): { change?: AddressChange; earlierCIDRs?: string } {
    const node = this.#cache.nodes.get(name);
    const known = this.#nodes.get(name) ?? { name, ips: [], podCIDRs: '' };
    const ips = node?.ips[0] ? node.ips : known.ips;
    const podCIDRs = node?.podCIDRs || known.podCIDRs;
    this.#nodes.set(name, { name, ips, podCIDRs, goneAt: node ? undefined : (known.goneAt ?? now) });
    const moved = known.ips.length > 0 && ips.toSorted().join() !== known.ips.toSorted().join();
    const change = moved ? { at: now, node: name, from: known.ips, to: ips } : undefined;
    if (change) {
      this.changes.push(change);
      this.#changesByNode.set(name, this.changesInLastHour(name, now).concat(change));
    }
    return { change, earlierCIDRs: renumbered(known.podCIDRs, podCIDRs) ? known.podCIDRs : undefined };
  }

  /** Every Node that is, or was, in the cluster. */
  nodeNames(): Set<string> {
    return new Set([...this.#nodes.keys(), ...this.#cache.nodes.keys()]);
  }

  /** Adds what another process has stored. */
  merge(state: State): void {
    for (const removal of state.removals) {
      const own = this.find(removal)?.status ?? 'intended';
      if (own === 'intended' || STATUSES.indexOf(own) < STATUSES.indexOf(removal.status))
        this.record(removal);
    }
    // Two processes that see one change date it a little apart.
    const latest = new Map<string, string>();
    this.changes = [...state.changes, ...this.changes].sort(byTime).filter((change) => {
      const repeated = latest.get(change.node) === change.to.join();
      latest.set(change.node, change.to.join());
      return !repeated;
    });
    this.#changesByNode = groupBy(this.changes, ({ node }) => node);
    const [runs, podCIDRs] = [new Map(state.runs), new Map(state.podCIDRs)];
    for (const pod of this.#cache.pods.values())
      this.#cache.recall(pod, ({ id, ips }) => runs.get(id) ?? ips, podCIDRs.get(pod.uid));
  }

  /** Judges the pods by what has changed since the state was last right, and then merges that. */
  takeOver(state: State, times: { watchedUntil: number; now: number }): void {
    for (const known of state.nodes) {
      this.#nodes.set(known.name, known);
      const node = this.#cache.nodes.get(known.name);
      if (!node) continue;
      const earlierCIDRs = renumbered(known.podCIDRs, node.podCIDRs) ? known.podCIDRs : undefined;
      for (const pod of this.#cache.byNode.pods(known.name)) {
        this.#cache.recall(pod, (run) => startedUnder(run, node, known.ips, times), earlierCIDRs);
      }
    }
    this.merge(state);
  }

  /** What is to be stored. This forgets what is too old as well. */
  snapshot(now: number): State {
    this.changes = this.changes.filter(({ at }) => now - at < HISTORY_LASTS).slice(-4 * HISTORY_LENGTH);
    for (const { name, goneAt = now } of this.#nodes.values()) {
      if (now - goneAt <= DELETED_NODE_KEPT) continue;
      this.#nodes.delete(name);
      this.#changesByNode.delete(name);
    }
    const state: State = {
      nodes: [...this.#nodes.values()],
      runs: [],
      podCIDRs: [],
      changes: this.changes,
      removals: [],
    };
    this.removals().forEach((removal, index, { length }) => {
      const kept = length - index <= HISTORY_LENGTH ? HISTORY_LASTS : REPEATS_COUNT_FOR;
      if (removal.status === 'closed' && now - removal.at > kept) this.forget(removal);
      else state.removals.push(removal);
    });
    const { nodes, stale, byNode } = this.#cache;
    // On a node that cannot be judged now, a pod may be stale all the same.
    const unjudged = state.nodes.flatMap(({ name }) => (isJudged(nodes.get(name)) ? [] : byNode.pods(name)));
    for (const pod of unjudged.concat([...stale.keys()].flatMap((key) => stale.pods(key)))) {
      const known = this.#nodes.get(pod.node);
      if (!known?.ips[0] || pod.ending) continue;
      for (const { id, ips } of pod.runs) if (isStale(ips, known.ips)) state.runs.push([id, ips]);
      if (pod.restartOnPodCIDR && renumbered(pod.podCIDRs, known.podCIDRs))
        state.podCIDRs.push([pod.uid, pod.podCIDRs]);
    }
    return trimmed(state, HISTORY_LENGTH);
  }
}
