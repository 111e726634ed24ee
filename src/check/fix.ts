// Runs the server's own watcher, until it has nothing more to do.
import { pino } from 'pino';
import { sleep } from '../clock.ts';
import { Events } from '../cluster/events.ts';
import type { Source } from '../cluster/follow.ts';
import { workloads } from '../cluster/workloads.ts';
import { SECOND } from '../durations.ts';
import type { Rules } from '../policy/rules.ts';
import { Metrics } from '../telemetry/metrics.ts';
import { type Case, standingOf } from '../watcher/case.ts';
import { Reporter } from '../watcher/reporter.ts';
import { startWatcher } from '../watcher/watcher.ts';
import { patience, remaining } from './patience.ts';
import type { Finding } from './survey.ts';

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

  const anyMayGo = patience(watcher, clock);
  do {
    await sleep(clock, POLL);
    if (blinded.length > 0) throw blinded[0];
  } while (!watcher.inCharge() || anyMayGo() || !events.idle);

  const left = remaining(watcher);
  if ((await metrics.recoveries.get()).values.length > 0) {
    log.info('Done. Run check again once the replacements have started, to see that their IPs are right.');
  }
  const error = left.map(errorOf).find(Boolean);
  if (error instanceof Error) throw error;
  return left.flatMap((stale) => {
    const decision = standingOf(stale);
    return decision ? { ...stale, decision } : [];
  });
}
