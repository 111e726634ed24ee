// The gauges that describe the watcher, worked out at each scrape.
import type { Clock } from '../clock.ts';
import { SECOND } from '../durations.ts';
import { HOLD_REASONS, WAIT_REASONS } from '../policy/recovery.ts';
import { MODES } from '../policy/rules.ts';
import { standingOf } from '../watcher/case.ts';
import type { Watcher } from '../watcher/watcher.ts';
import type { Metrics } from './metrics.ts';

const REMOVALS = ['delete', 'evict'];

/** Each has a series from the start, so that rates and alerts see the first pod too. */
const DECISIONS = [
  ...HOLD_REASONS.map((reason) => ({ action: 'hold', reason })),
  ...WAIT_REASONS.map((reason) => ({ action: 'wait', reason })),
  ...REMOVALS.map((action) => ({ action, reason: 'stale' })),
];

export function gaugeWatcher(metrics: Metrics, watcher: Watcher, leading: () => boolean): void {
  for (const action of REMOVALS) metrics.recoveries.inc({ action }, 0);
  metrics.onScrape(() => {
    metrics.leader.set(Number(leading()));
    for (const mode of MODES) metrics.recoveryMode.set({ mode }, Number(mode === watcher.mode()));
    for (const labels of DECISIONS) metrics.stalePods.set(labels, 0);
    // Only the leader counts, so that a sum over replicas is right.
    for (const stale of watcher.inCharge() ? watcher.cases() : []) {
      const decision = standingOf(stale);
      if (decision) metrics.stalePods.inc({ action: decision.action, reason: decision.reason });
    }
  });
}

/** Returns the function that a watch calls when it starts, and at each sign of life. */
export function gaugeWatches(metrics: Metrics, clock: Clock): (resource: string) => void {
  const aliveAt = new Map<string, number>();
  metrics.onScrape(() => {
    for (const [resource, at] of aliveAt) metrics.watchSilence.set({ resource }, (clock.now() - at) / SECOND);
  });
  return (resource) => void aliveAt.set(resource, clock.now());
}
