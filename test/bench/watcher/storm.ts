// Every node changes its IP at once, with its pods Ready.
import { until } from '../../support/until.ts';
import { cpuMs, peakMB } from '../usage.ts';
import { auditFromNow, between, REMOVALS } from './audit.ts';
import { forAll, PODS_PER_NODE } from './fleet.ts';

/** Follows it until the last pod has gone. */
export async function storm({ plane, fleet, server, replacements, prober }) {
  const calls = auditFromNow(plane);
  const replacedBefore = replacements.length;
  const removed = () => replacements.length - replacedBefore;
  const pods = fleet.nodes.length * PODS_PER_NODE;
  prober.begin(server);
  await forAll(fleet.nodes, fleet.changeIP);
  await until('the canaries to be back', () => removed() > PODS_PER_NODE);
  // From here, or a small cluster's few pods would be charged for the reviews during their wait.
  const [cpuBefore, removedBefore] = [cpuMs(server.child), removed()];
  await until('the last pod to go', () => removed() >= pods, { seconds: 60 + pods / 10 });

  const result = {
    cpuMsPerPod: (cpuMs(server.child) - cpuBefore) / (pods - removedBefore),
    admission: await prober.end(),
    peakMB: peakMB(server.child),
  };
  // The first of each DaemonSet is its canary.
  const removals = calls(...REMOVALS).slice(PODS_PER_NODE);
  // Counted over whole seconds, as the limit lets each second's deletes go together.
  const seconds = Math.floor((removals.at(-1)?.at - removals[0]?.at) / 1000);
  const counted = removals.filter(({ at }) => at < removals[0].at + seconds * 1000);
  const writes = between(calls('update configmaps'), removals[0].at, counted.at(-1).at);
  return { ...result, perSecond: counted.length / seconds, writesPerMinute: (writes.length * 60) / seconds };
}
