// The gauges that describe the watcher, worked out at each scrape.
import type { Clock } from '../clock.ts';
import { SECOND } from '../durations.ts';
import { REASONS } from '../policy/plan.ts';
import { isOverdue } from '../policy/removals.ts';
import { MODES } from '../policy/rules.ts';
import { FLAPPING_FROM } from '../policy/state.ts';
import type { Watcher } from '../watcher/watcher.ts';
import type { Metrics } from './metrics.ts';

/** A watch that is alive opens anew, or says something, more often than this. */
const DEAD_AFTER = 40 * SECOND;

export function gaugeWatcher(metrics: Metrics, watcher: Watcher, leading: () => boolean): void {
  const { memory, reconciler } = watcher;
  const { now } = watcher.clock;
  // Each series is there from the start, so that rates and alerts see the first pod too.
  for (const action of ['delete', 'evict']) metrics.recoveries.inc({ action }, 0);
  metrics.onScrape(() => {
    metrics.leader.set(Number(leading()));
    for (const mode of MODES) metrics.recoveryMode.set({ mode }, Number(mode === watcher.mode()));
    for (const [action, reasons] of Object.entries(REASONS)) {
      for (const reason of reasons) metrics.stalePods.set({ action, reason }, 0);
    }

    // Only the leader counts, so that a sum over replicas is right.
    const ifLeader = <T>(items: T[]): T[] => (watcher.inCharge() ? items : []);
    const plans = ifLeader([...reconciler.progress.values()]).flatMap(({ plan }) => plan ?? []);
    for (const { action, reason } of plans.flatMap(({ findings }) => findings))
      metrics.stalePods.inc({ action, reason });
    const missing = plans.flatMap((plan) => plan.missing);

    // These come from the stored state, as hostdrift often restarts in the very incident that it mends.
    const flaps = (node: string): boolean => memory.changesInLastHour(node, now()).length >= FLAPPING_FROM;
    const { at, backAt = 0 } = ifLeader(memory.removals()).reduce<{ at: number; backAt?: number }>(
      (last, removal) => ((removal.backAt ?? 0) > (last.backAt ?? 0) ? removal : last),
      { at: 0 },
    );
    metrics.missingReplacements.set(missing.length);
    metrics.overdueReplacements.set(missing.filter((one) => isOverdue(one, now())).length);
    metrics.lastRecoveryTime.set(backAt / SECOND);
    metrics.lastRecoveryDuration.set((backAt - at) / SECOND);
    metrics.lastAddressChangeTime.set((ifLeader(memory.changes).at(-1)?.at ?? 0) / SECOND);
    metrics.flappingNodes.set(ifLeader([...memory.nodeNames()]).filter(flaps).length);
  });
}

export interface Watches {
  /** A watch calls it when it starts, and at each sign of life. */
  onAlive: (resource: string) => void;
  isAlive: (resource: string) => boolean;
}

export function gaugeWatches(metrics: Metrics, clock: Clock): Watches {
  const aliveAt = new Map<string, number>();
  metrics.onScrape(() => {
    for (const [resource, at] of aliveAt) metrics.watchSilence.set({ resource }, (clock.now() - at) / SECOND);
  });
  return {
    onAlive: (resource) => void aliveAt.set(resource, clock.now()),
    isAlive: (resource) => clock.now() - (aliveAt.get(resource) ?? -Infinity) < DEAD_AFTER,
  };
}
