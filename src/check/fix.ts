// Runs the server's own watcher, until it has nothing more to do.
import { pino } from 'pino';
import { type Clock, sleep } from '../clock.ts';
import { Events } from '../cluster/events.ts';
import type { Source } from '../cluster/follow.ts';
import { workloads } from '../cluster/workloads.ts';
import { SECOND } from '../durations.ts';
import type { Rules } from '../policy/rules.ts';
import { Metrics } from '../telemetry/metrics.ts';
import type { Case } from '../watcher/case.ts';
import { Reporter } from '../watcher/reporter.ts';
import { startWatcher, type Watcher } from '../watcher/watcher.ts';
import type { Finding } from './survey.ts';

/** A budget lets the next pod go once the last one's replacement is Ready. This allows three slow probes. */
const BUDGET_PATIENCE = 30 * SECOND;
const TRIES = 3;
const POLL = SECOND / 10;

const errorOf = ({ outcome }: Case): unknown => outcome && 'error' in outcome && outcome.error;

const remaining = (watcher: Watcher): Case[] =>
  [...watcher.cases()].filter(({ outcome }) => outcome?.result !== 'removed');

/** A pod that is stale again after a recovery is not waited for: its waits grow to an hour. */
const isWaiting = ({ decision, repeats }: Case): boolean => decision?.action === 'wait' && repeats === 0;

/** Returns a test of whether any pod may yet go. */
function patience(watcher: Watcher, clock: Clock): () => boolean {
  let [count, movedAt] = [0, clock.now()];
  return () => {
    const left = remaining(watcher);
    // While an eviction is being tried, its siblings wait for it; that is no progress.
    const waiting = left.some(isWaiting) && !left.some(({ busy }) => busy);
    if (waiting || left.length !== count) [count, movedAt] = [left.length, clock.now()];
    const mayYetGo = (stale: Case): boolean =>
      stale.outcome?.result === 'budget'
        ? clock.now() - movedAt < BUDGET_PATIENCE
        : stale.attempts < TRIES && (isWaiting(stale) || stale.decision?.reason === 'stale');
    return watcher.mode() === 'enabled' && left.some(mayYetGo);
  };
}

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
  return left.flatMap(({ pod, node, drift, decision }) => (decision ? { pod, node, drift, decision } : []));
}
