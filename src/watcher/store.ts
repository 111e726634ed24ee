import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { isDeepStrictEqual } from 'node:util';
import QuickLRU from 'quick-lru';
import { remembering, renumbered } from '../policy/drift.ts';
import type { Rules } from '../policy/rules.ts';
import { type NodeView, nodeView, type PodView, podView } from '../policy/views.ts';
import { sharing, updateInPlace } from './sharing.ts';

/** As many as the largest cluster has. */
const DELETED_NODES_KEPT = 5000;

export interface StoreListener {
  podCreated(pod: PodView): void;
  /** The pod or its node has changed. */
  podChanged(pod: PodView): void;
  podGone(pod: PodView): void;
  nodeRenumbered(node: NodeView, earlierCIDRs: string): void;
  nodeGone(node: NodeView): void;
}

export interface Tracked {
  /** The same object for as long as the pod exists. */
  readonly view: PodView;
  /** Pods are numbered as they appear. */
  serial: number;
}

/** The views of all nodes and host-network pods. */
export class Store {
  readonly nodes = new Map<string, NodeView>();
  readonly pods = new Map<string, Tracked>();
  newestSerial = 0;
  readonly #podsByNode = new Map<string, Set<Tracked>>();
  readonly #cidrsOfDeleted = new QuickLRU<string, string>({ maxSize: DELETED_NODES_KEPT });
  readonly #shared = sharing();
  readonly #rules: Rules;
  readonly #listener: StoreListener | undefined;

  constructor(rules: Rules, listener?: StoreListener) {
    this.#rules = rules;
    this.#listener = listener;
  }

  putNode(object: V1Node): void {
    const node = nodeView(object);
    const earlier = this.nodes.get(node.name);
    // A heartbeat ends here.
    if (isDeepStrictEqual(earlier, node)) return;
    if (earlier && earlier.uid !== node.uid) this.dropNode(node.name);
    const earlierCIDRs = this.#cidrsOfDeleted.get(node.name) ?? '';
    if (node.podCIDRs) this.#cidrsOfDeleted.delete(node.name);
    if (renumbered(earlierCIDRs, node.podCIDRs)) this.#listener?.nodeRenumbered(node, earlierCIDRs);
    this.nodes.set(node.name, node);
    this.#refreshPodsOn(node.name);
  }

  dropNode(name: string): void {
    const node = this.nodes.get(name);
    if (!node) return;
    this.nodes.delete(name);
    if (node.podCIDRs) this.#cidrsOfDeleted.set(name, node.podCIDRs);
    this.#listener?.nodeGone(node);
    this.#refreshPodsOn(name);
  }

  putPod(object: V1Pod): void {
    const view = podView(object, this.#rules, this.#shared);
    let tracked = this.pods.get(view.uid);
    if (!tracked) {
      tracked = { view, serial: ++this.newestSerial };
      this.pods.set(view.uid, tracked);
      this.#listener?.podCreated(view);
    }
    if (tracked.view.node !== view.node) this.#unindex(tracked);
    this.#podsByNode.set(view.node, (this.#podsByNode.get(view.node) ?? new Set<Tracked>()).add(tracked));
    this.#update(tracked, view);
  }

  dropPod(uid: string): void {
    const tracked = this.pods.get(uid);
    if (!tracked) return;
    this.pods.delete(uid);
    this.#unindex(tracked);
    this.#listener?.podGone(tracked.view);
  }

  #update(tracked: Tracked, view: PodView): void {
    updateInPlace(tracked.view, remembering(tracked.view, view, this.nodes.get(view.node)));
    this.#listener?.podChanged(tracked.view);
  }

  #refreshPodsOn(node: string): void {
    for (const tracked of this.#podsByNode.get(node) ?? []) this.#update(tracked, tracked.view);
  }

  #unindex(tracked: Tracked): void {
    const siblings = this.#podsByNode.get(tracked.view.node);
    siblings?.delete(tracked);
    if (siblings?.size === 0) this.#podsByNode.delete(tracked.view.node);
  }
}
