import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { list, type Source } from '../cluster/follow.ts';
import { HOST_NETWORK_PODS, NODES } from '../cluster/refs.ts';
import { type Decision, decide, SETTLED, type Staleness, stalenessOf } from '../policy/recovery.ts';
import type { Rules } from '../policy/rules.ts';
import { Store } from '../watcher/store.ts';

export interface Finding extends Staleness {
  decision: Decision;
}

/** The stale pods, with what would be done once they have settled. It only lists. */
export async function survey(
  source: Source,
  rules: Rules,
  onProgress: (text: string) => void,
): Promise<Finding[]> {
  const store = new Store(rules);
  const counted = (): void =>
    onProgress(`Read ${store.nodes.size} nodes and ${store.pods.size} host-network pods`);
  await Promise.all([
    list<V1Node>(source, NODES, (node) => {
      store.putNode(node);
      counted();
    }),
    list<V1Pod>(source, HOST_NETWORK_PODS, (pod) => {
      store.putPod(pod);
      counted();
    }),
  ]);
  return [...store.pods.values()].flatMap(({ view }) => {
    const staleness = stalenessOf(view, store.nodes.get(view.node), rules);
    return staleness ? { decision: decide(staleness, rules, SETTLED), ...staleness } : [];
  });
}
