// Feeds what the cluster says into the cache, and what changes in the cache into the work queue.
import type { V1ConfigMap } from '@kubernetes/client-node';
import { causeOf } from '../cause.ts';
import { sleep } from '../clock.ts';
import { pauseAfter } from '../cluster/errors.ts';
import { backoff, SECOND } from '../durations.ts';
import { NAME, SWITCH_KEY } from '../names.ts';
import { askedBy, modeOf, MODES, switchDataOf } from '../policy/rules.ts';
import { workloadOf } from '../policy/views.ts';
import { Assessor } from './assess.ts';
import { backfill } from './backfill.ts';
import { Cache } from './cache.ts';
import { Memory } from './memory.ts';
import type { Parts } from './parts.ts';
import { Reconciler } from './reconciler.ts';
import { Saver } from './saver.ts';

export interface WatcherParts extends Pick<Parts, 'cluster' | 'clock' | 'rules' | 'reporter' | 'isOwn'> {
  leading: () => boolean;
  /** Only the server backfills. */
  labelsPods?: boolean;
}

export interface Watcher extends Parts {
  saver: Saver;
  reconciler: Reconciler;
  /** Call it when this replica has become the leader, with the time until which the last one watched. */
  takeOver(watchedUntil: number): Promise<void>;
}

export function startWatcher(given: WatcherParts): Watcher {
  const { cluster, clock, rules, reporter, leading } = given;
  const { log } = reporter;
  let [mode, loaded, term] = [rules.recovery, false, 0];
  const inCharge = (): boolean => loaded && leading();

  function enqueue(key: string): void {
    if (inCharge() && (cache.stale.has(key) || reconciler.progress.has(key))) reconciler.queue.add(key);
  }
  const cache: Cache = new Cache(clock.now, {
    pod(pod) {
      enqueue(workloadOf(pod));
      considerLabel?.(pod.uid);
    },
    node(name) {
      if (!cache.nodes.has(name)) log.info({ node: name }, `Node ${name} was deleted.`);
      if (inCharge()) noteNode(name);
    },
    namespace(name) {
      for (const [key, { plan }] of reconciler.progress)
        if ((plan?.findings[0]?.pod.namespace ?? name) === name) enqueue(key);
    },
  });
  const memory = new Memory(cache);
  const parts: Parts = { ...given, cache, memory, inCharge, mode: () => mode };
  const assessor = new Assessor(parts);
  const saver = new Saver({ ...parts, assessor });
  const reconciler = new Reconciler({ ...parts, assessor, saver });
  const isIdle = (): boolean => inCharge() && reconciler.queue.busy.size === 0;
  const considerLabel = given.labelsPods ? backfill(parts, isIdle) : undefined;

  function noteNode(name: string): void {
    const [node, now] = [cache.nodes.get(name), clock.now()];
    const { change, earlierCIDRs } = memory.noteNode(name, now);
    saver.saveSoon();
    if (node && earlierCIDRs) reporter.nodeRenumbered(node, earlierCIDRs);
    if (!node || !change) return;
    saver.addressChanged();
    reporter.addressChanged(node, change, memory.changesInLastHour(name, now).length);
  }

  function enqueueAll(): void {
    for (const key of inCharge() ? memory.troubled() : []) reconciler.queue.add(key);
  }

  function setSwitch(map?: V1ConfigMap): void {
    const data = switchDataOf(map);
    if (!askedBy(data)) {
      log.warn(
        `The ConfigMap ${NAME} must set ${SWITCH_KEY} to one of ${MODES.join(', ')}. Nothing is deleted until it does.`,
      );
    }
    if (modeOf(rules.recovery, data) === mode) return;
    mode = modeOf(rules.recovery, data);
    log.info({ mode }, `Recovery is now ${mode}.`);
    enqueueAll();
  }

  const sinks = { ...cache.sinks, switch: { key: 'name' as const, put: setSwitch, drop: () => setSwitch() } };
  // Budgets are not waited for, as an eviction respects them unseen.
  const lists = [sinks.nodes, sinks.pods, sinks.namespaces].map(
    (sink) => new Promise<void>((done) => (sink.listed = done)),
  );
  const listed = Promise.all(lists).then(() => {
    const [nodes, pods] = [cache.nodes.size, cache.pods.size];
    log.info({ nodes, pods }, `Watching ${nodes} nodes and ${pods} host-network pods.`);
  });
  cluster.follow(sinks);

  async function takeOver(watchedUntil: number): Promise<void> {
    const own = ++term;
    loaded = false;
    await listed;
    for (let failures = 1; own === term && !loaded; failures++) {
      try {
        const state = await saver.load();
        if (state) memory.takeOver(state, { watchedUntil, now: clock.now() });
        loaded = own === term;
      } catch (error) {
        log.warn(causeOf(error));
        await sleep(clock, pauseAfter(error, backoff(failures)));
      }
    }
    if (own !== term) return;
    memory.nodeNames().forEach(noteNode);
    saver.saveSoon(SECOND / 10);
    enqueueAll();
  }

  return { ...parts, saver, reconciler, takeOver };
}
