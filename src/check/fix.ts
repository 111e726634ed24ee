// Runs the server's own watcher, until it has nothing more to do.
import { pino } from 'pino';
import { sleep } from '../clock.ts';
import { ApiError, ignoring } from '../cluster/errors.ts';
import { Events } from '../cluster/events.ts';
import { serverClock } from '../cluster/follow.ts';
import { BUDGETS } from '../cluster/refs.ts';
import { workloads } from '../cluster/workloads.ts';
import { SECOND } from '../durations.ts';
import { isOverdue } from '../policy/removals.ts';
import { concerns, type Rules } from '../policy/rules.ts';
import { isHostdrift } from '../policy/views.ts';
import { Metrics } from '../telemetry/metrics.ts';
import { Reporter } from '../watcher/reporter.ts';
import { startWatcher } from '../watcher/watcher.ts';
import { patience } from './patience.ts';
import type { Session } from './session.ts';
import { countLeftOut, readWatchedUntil, type Report, requireNode } from './survey.ts';

const POLL = SECOND / 10;

/** Resolves to what is left. */
export async function fix(session: Session, rules: Rules, level: string): Promise<Report> {
  const { source, namespace } = session;
  const clock = serverClock(source);
  const log = pino({ level }, { write: (line) => console.error((JSON.parse(line) as { msg: string }).msg) });
  const events = new Events(source.api, log);
  const reporter = new Reporter(log, events, new Metrics());
  const blinded: unknown[] = [];
  const onFailure = (error: unknown): unknown =>
    error instanceof ApiError && error.resource === BUDGETS.resource
      ? reporter.forbidden(error)
      : blinded.push(error);
  const until = (await readWatchedUntil(session).catch(ignoring(403))) ?? 0;
  const started = clock.now();
  const watcher = startWatcher({
    cluster: workloads({ ...source, onFailure }, namespace, reporter.forbidden),
    clock,
    rules,
    reporter,
    leading: () => blinded.length === 0,
    isOwn: (pod) => isHostdrift(pod, namespace),
  });
  void watcher.takeOver(until);

  const anyMayGo = patience(watcher, started);
  do {
    await sleep(clock, POLL);
    if (blinded.length > 0) throw blinded[0];
    if (watcher.inCharge()) requireNode(watcher.cache, rules);
  } while (!watcher.inCharge() || anyMayGo(clock.now()) || !events.idle);
  await watcher.saver.saveLast();

  const left = [...watcher.reconciler.progress.values()];
  const error = left.map(({ retry }) => retry?.fault).find(Boolean);
  if (error instanceof Error) throw error;
  const missing = left
    .flatMap(({ plan }) => plan?.missing ?? [])
    .filter(({ removal }) => concerns(rules, removal.node));
  return {
    findings: left.flatMap(({ plan }) => plan?.findings ?? []),
    // What this run has removed must be back before it may report success.
    overdue: missing.filter((one) => isOverdue(one, clock.now()) || one.removal.at >= started),
    ...countLeftOut(watcher.cache, rules),
    unseen: [],
  };
}
