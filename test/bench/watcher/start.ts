// A first install: some pods are stale already, and none has the label.
import { until } from '../../support/until.ts';
import { startHostdrift } from '../server.ts';
import { cpuMs, peakMB } from '../usage.ts';
import { auditFromNow, REMOVALS } from './audit.ts';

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
  const result = {
    firstDeleteSeconds: (removals[0].at - server.startedAt) / 1000,
    peakMB: peakMB(server.child),
    cpuSeconds,
    admission,
  };
  return { server, replacements, result };
}
