// Feeds what the cluster says into the store, and what changes in the store to recovery and backfill.
import type { V1ConfigMap } from '@kubernetes/client-node';
import type { Clock } from '../clock.ts';
import type { Cluster } from '../cluster/workloads.ts';
import { askedBy, type Mode, modeOf, type Rules, switchDataOf } from '../policy/rules.ts';
import type { PodView } from '../policy/views.ts';
import { Backfill } from './backfill.ts';
import type { Case } from './case.ts';
import { Recoveries } from './recoveries.ts';
import type { Reporter } from './reporter.ts';
import { Store } from './store.ts';

export interface WatcherParts {
  cluster: Cluster;
  clock: Clock;
  rules: Rules;
  reporter: Reporter;
  leading: () => boolean;
  isOwn: (pod: PodView) => boolean;
}

export interface Watcher {
  /** It leads, and has seen the whole cluster. */
  inCharge(): boolean;
  mode(): Mode;
  cases(): Iterable<Case>;
  /** No delete is due or under way. */
  idle(): boolean;
  /** Call it when this replica has become the leader. */
  review(): void;
  startBackfill(): void;
}

export function startWatcher(parts: WatcherParts): Watcher {
  const { cluster, rules, reporter, leading } = parts;
  const unlisted = new Set(['nodes', 'pods']);
  const inCharge = (): boolean => unlisted.size === 0 && leading();
  let mode = rules.recovery;

  const store = new Store(rules, {
    podCreated: (pod) => recoveries.podCreated(pod),
    podChanged(pod) {
      recoveries.podChanged(pod);
      backfill.consider(pod.uid);
    },
    podGone(pod) {
      recoveries.podGone(pod);
      backfill.consider(pod.uid);
    },
    nodeRenumbered(node, earlierCIDRs) {
      if (leading()) reporter.nodeRenumbered(node, earlierCIDRs);
    },
    nodeGone: (node) => reporter.nodeGone(node),
  });
  const recoveries: Recoveries = new Recoveries({ ...parts, store, inCharge, mode: () => mode });
  const backfill: Backfill = new Backfill({
    ...parts,
    store,
    mayRun: () => inCharge() && !recoveries.pressing,
  });

  function listed(resource: string): void {
    if (!unlisted.delete(resource) || unlisted.size > 0) return;
    reporter.listed(store.nodes.size, store.pods.size);
    recoveries.review();
  }

  function setSwitch(map?: V1ConfigMap): void {
    const data = switchDataOf(map);
    if (!askedBy(data)) reporter.switchUnclear();
    const next = modeOf(rules.recovery, data);
    if (next === mode) return;
    mode = next;
    reporter.modeChanged(mode);
    recoveries.review();
  }

  cluster.follow({
    nodes: {
      key: 'name',
      put: (node) => store.putNode(node),
      drop: (name) => store.dropNode(name),
      listed: () => listed('nodes'),
    },
    pods: {
      key: 'uid',
      put: (pod) => store.putPod(pod),
      drop: (uid) => store.dropPod(uid),
      listed: () => listed('pods'),
    },
    switch: { key: 'name', put: setSwitch, drop: () => setSwitch() },
  });

  return {
    inCharge,
    mode: () => mode,
    cases: () => recoveries.cases.values(),
    idle: () => recoveries.idle,
    review: () => recoveries.review(),
    startBackfill: () => void backfill.run(),
  };
}
