// A first install: some pods are stale already, and none has the label.
import { until } from '../../support/until.ts';
import { startHostdrift } from '../server.ts';
import { cpuMs, peakMB } from '../usage.ts';
import { auditFromNow, between, REMOVALS } from './audit.ts';
import { PODS_PER_NODE } from './fleet.ts';

export async function startUp({ plane, fleet, prober }, stalePods) {
  const calls = auditFromNow(plane);
  const server = await startHostdrift(plane);
  prober.begin(server);
  const replacements = fleet.replaceRemovedBy(server);
  await server.logged(/^Watching/, { seconds: 120 });
  const cpuSeconds = cpuMs(server.child) / 1000;
  await until('the stale pods to be replaced', () => replacements.length >= stalePods);
  await Promise.all(replacements);
  const admission = await prober.end();

  const removals = calls(...REMOVALS);
  // The first of each DaemonSet is its canary. While that is awaited no delete is due, and backfill may run.
  const backlog = [removals[PODS_PER_NODE].at, removals.at(-1).at];
  const result = {
    firstDeleteSeconds: (removals[0].at - server.startedAt) / 1000,
    patchesInBacklog: between(calls('patch pods'), ...backlog).length,
    peakMB: peakMB(server.child),
    cpuSeconds,
    admission,
  };
  return { server, replacements, result };
}
