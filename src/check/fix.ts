// Runs the server's own watcher, until it has nothing more to do.
import { pino } from 'pino';
import { sleep } from '../clock.ts';
import { Events } from '../cluster/events.ts';
import type { Source } from '../cluster/follow.ts';
import { workloads } from '../cluster/workloads.ts';
import { SECOND } from '../durations.ts';
import type { Rules } from '../policy/rules.ts';
import { Metrics } from '../telemetry/metrics.ts';
import { type Case, isUnderWay } from '../watcher/case.ts';
import { Reporter } from '../watcher/reporter.ts';
import { startWatcher } from '../watcher/watcher.ts';
import type { Finding } from './survey.ts';

/** A budget lets the next pod go once the last one's replacement is Ready. This allows three slow probes. */
const BUDGET_PATIENCE = 30 * SECOND;
const TRIES = 3;
const POLL = SECOND / 10;

const errorOf = ({ outcome }: Case): unknown => outcome && 'error' in outcome && outcome.error;

/** Resolves to the pods that are still stale. */
export async function fix(
  source: Source,
  namespace: string,
  rules: Rules,
  level: string,
): Promise<Finding[]> {
  const { api, clock } = source;
  const log = pino({ level }, { write: (line) => console.error((JSON.parse(line) as { msg: string }).msg) });
  const events = new Events(api, log);
  const metrics = new Metrics();
  const blinded: unknown[] = [];
  const watcher = startWatcher({
    cluster: workloads({ ...source, onFailure: (error) => blinded.push(error) }, namespace),
    clock,
    rules,
    reporter: new Reporter(log, events, metrics),
    leading: () => blinded.length === 0,
    isOwn: () => false,
  });

  let left: Case[] = [];
  for (let changedAt = clock.now(), busy = true; busy;) {
    await sleep(clock, POLL);
    if (blinded.length > 0) throw blinded[0];
    const now = [...watcher.cases()].filter(({ outcome }) => outcome?.result !== 'removed');
    if (now.length !== left.length) changedAt = clock.now();
    left = now;
    const mayYetGo = (stale: Case): boolean =>
      stale.decision?.reason === 'budget'
        ? clock.now() - changedAt < BUDGET_PATIENCE
        : isUnderWay(stale) ||
          (stale.outcome !== undefined && stale.decision?.action !== 'hold' && stale.attempts < TRIES);
    const worthWaiting = watcher.mode() === 'enabled' && left.some(mayYetGo);
    busy = !watcher.inCharge() || worthWaiting || left.some((stale) => stale.busy) || !events.idle;
  }
  if ((await metrics.recoveries.get()).values.length > 0) {
    log.info('Done. Run check again once the replacements have started, to see that their IPs are right.');
  }
  const error = left.map(errorOf).find(Boolean);
  if (error instanceof Error) throw error;
  return left.flatMap(({ pod, node, drift, decision }) => (decision ? { pod, node, drift, decision } : []));
}
