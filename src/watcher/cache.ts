// The views of what is in the cluster now, indexed by node and by workload.
import { isDeepStrictEqual } from 'node:util';
import QuickLRU from 'quick-lru';
import type { Sinks } from '../cluster/workloads.ts';
import { wishesOf } from '../policy/annotations.ts';
import type { Budget } from '../policy/budgets.ts';
import { driftOf, remembering } from '../policy/drift.ts';
import {
  type NodeView,
  nodeView,
  type PodView,
  podView,
  type Run,
  type Share,
  workloadOf,
} from '../policy/views.ts';

/** The addresses of the largest cluster's nodes, and room for its workloads. */
const VALUES_SHARED = 12_000;

export const sameNode = (a: NodeView | undefined, b: NodeView): boolean =>
  isDeepStrictEqual(a, { ...b, heartbeatAt: a?.heartbeatAt });

/** Pods by some key, and then by UID. */
class Index extends Map<string, Map<string, PodView>> {
  add(key: string, pod: PodView): void {
    this.set(key, (this.get(key) ?? new Map<string, PodView>()).set(pod.uid, pod));
  }

  remove(key: string, uid: string): void {
    if (this.get(key)?.delete(uid) && this.get(key)?.size === 0) this.delete(key);
  }

  pods(key: string): PodView[] {
    return [...(this.get(key)?.values() ?? [])];
  }
}

export interface CacheListener {
  /** It has changed or gone, or its node has. */
  pod(pod: PodView): void;
  node(name: string): void;
  /** Its opt-out or one of its budgets has changed. */
  namespace(name: string): void;
}

export class Cache {
  readonly nodes = new Map<string, NodeView>();
  readonly pods = new Map<string, PodView>();
  readonly byNode = new Index();
  readonly byWorkload = new Index();
  /** By workload, with those that the rules say to ignore. */
  readonly stale = new Index();
  readonly optedOutNamespaces = new Set<string>();
  readonly budgets = new Map<string, Map<string, Budget>>();
  readonly #namespaceOfBudget = new Map<string, string>();
  readonly #copies = new QuickLRU<string, unknown>({ maxSize: VALUES_SHARED });
  readonly #now: () => number;
  readonly #changed: CacheListener | undefined;

  constructor(now: () => number, listener?: CacheListener) {
    this.#now = now;
    this.#changed = listener;
  }

  /** Views are most of what hostdrift keeps, and a workload's pods have much in common. */
  readonly #share: Share = (value) => {
    const key = JSON.stringify(value);
    if (!this.#copies.has(key)) this.#copies.set(key, value);
    return this.#copies.get(key) as typeof value;
  };

  readonly sinks: Sinks = {
    nodes: {
      key: 'name',
      put: (object) => this.putNode(nodeView(object)),
      drop: (name) => this.nodes.delete(name) && this.#nodeChanged(name),
    },
    pods: {
      key: 'uid',
      put: (object) => this.#putPod(podView(object, this.#share)),
      drop: (uid) => this.#dropPod(uid),
    },
    namespaces: {
      key: 'name',
      put: ({ metadata: { name = '', annotations } = {} }) => {
        this.optedOutNamespaces[wishesOf(annotations).recovery === 'never' ? 'add' : 'delete'](name);
        this.#changed?.namespace(name);
      },
      drop: (name) => this.optedOutNamespaces.delete(name),
    },
    budgets: {
      key: 'uid',
      put: ({ metadata: { uid = '', namespace = '', name, generation } = {}, spec, status }) => {
        const budgets = this.budgets.get(namespace) ?? new Map<string, Budget>();
        this.budgets.set(namespace, budgets.set(uid, { metadata: { name, generation }, spec, status }));
        this.#namespaceOfBudget.set(uid, namespace);
        this.#changed?.namespace(namespace);
      },
      drop: (uid) => {
        const namespace = this.#namespaceOfBudget.get(uid) ?? '';
        this.#namespaceOfBudget.delete(uid);
        if (this.budgets.get(namespace)?.delete(uid) && !this.budgets.get(namespace)?.size)
          this.budgets.delete(namespace);
        this.#changed?.namespace(namespace);
      },
    },
  };

  putNode(node: NodeView): void {
    // A heartbeat ends here.
    if (sameNode(this.nodes.get(node.name), node)) return;
    this.nodes.set(node.name, node);
    this.#nodeChanged(node.name);
  }

  /** Corrects what a pod is taken to have started under. */
  recall(pod: PodView, ipsOf: (run: Run) => Run['ips'], podCIDRs = pod.podCIDRs): void {
    if (podCIDRs === pod.podCIDRs && pod.runs.every((run) => ipsOf(run) === run.ips)) return;
    const recalled = { ...pod, podCIDRs, runs: pod.runs.map((run) => ({ ...run, ips: ipsOf(run) })) };
    this.#putPod(recalled, recalled);
  }

  #putPod(latest: PodView, earlier = this.pods.get(latest.uid)): void {
    const node = this.nodes.get(latest.node);
    const pod = remembering(earlier, latest, node);
    pod.staleSince = driftOf(pod, node) && (earlier?.staleSince ?? this.#now());
    if (earlier && (earlier.node !== pod.node || workloadOf(earlier) !== workloadOf(pod)))
      this.#dropPod(pod.uid);
    this.pods.set(pod.uid, pod);
    this.byNode.add(pod.node, pod);
    this.byWorkload.add(workloadOf(pod), pod);
    if (pod.staleSince === undefined) this.stale.remove(workloadOf(pod), pod.uid);
    else this.stale.add(workloadOf(pod), pod);
    this.#changed?.pod(pod);
  }

  #dropPod(uid: string): void {
    const pod = this.pods.get(uid);
    if (!pod) return;
    this.pods.delete(uid);
    this.byNode.remove(pod.node, uid);
    for (const index of [this.byWorkload, this.stale]) index.remove(workloadOf(pod), uid);
    this.#changed?.pod(pod);
  }

  #nodeChanged(name: string): void {
    for (const pod of this.byNode.pods(name)) this.#putPod(pod);
    this.#changed?.node(name);
  }
}
