// Heartbeats and pod churn, with a node rebooting now and then, while backfill works through the pods.
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../support/until.ts';
import { median, percentile, range } from '../statistics.ts';
import { cpuMs, peakMB, residentMB } from '../usage.ts';
import { auditFromNow } from './audit.ts';

/** A kubelet's own period for a status that has not changed. */
export const HEARTBEAT_MINUTES = 5;
/** How long it takes for as many pods to be replaced as there are nodes. */
export const CHURN_MINUTES = 10;
/** Far enough apart that each finds hostdrift's connections closed, as a real one would. */
export const REBOOTS_PER_MINUTE = 10;

/** Spreads calls evenly over a span, each after the one before. */
async function spread(count, minutes, action) {
  const [started, results] = [performance.now(), []];
  for (const index of range(Math.round(count))) {
    await sleep(Math.max(0, started + (index * minutes * 60_000) / count - performance.now()));
    results.push(await action(index));
  }
  return results;
}

function recoveriesOf(reboots, calls) {
  const firstByName = (what) =>
    new Map(
      calls(what)
        .reverse()
        .map(({ name, at }) => [name, at]),
    );
  const [updated, deleted] = ['patch nodes/status', 'delete pods'].map(firstByName);
  return reboots.flatMap(({ node, pods }) =>
    pods.map((pod) => ({
      updatedAt: updated.get(node.name),
      deletedAt: deleted.get(pod),
    })),
  );
}

function backfillOf(patches) {
  const bySecond = new Map();
  for (const second of patches.map(({ at }) => Math.floor(at / 1000)))
    bySecond.set(second, (bySecond.get(second) ?? 0) + 1);
  return {
    mostPerSecond: Math.max(0, ...bySecond.values()),
  };
}

export async function soak({ plane, fleet, server }, nodes, minutes) {
  // Only steady nodes get heartbeats and churn, so that the one update of a rebooting node is known.
  const steady = [...nodes];
  const rebooting = steady.splice(0, Math.min(minutes * REBOOTS_PER_MINUTE, nodes.length / 2));
  const calls = auditFromNow(plane);
  const [cpuBefore, started] = [cpuMs(server.child), performance.now()];
  const inTurn = (periodMinutes, action) =>
    spread((fleet.nodes.length * minutes) / periodMinutes, minutes, (index) =>
      action(steady[index % steady.length]),
    );
  const [resident, reboots] = await Promise.all([
    spread(minutes * 60, minutes, () => residentMB(server.child)),
    spread(rebooting.length, minutes, async (index) => {
      const node = rebooting[index];
      return { node, pods: await fleet.reboot(node) };
    }),
    inTurn(HEARTBEAT_MINUTES, fleet.heartbeat),
    inTurn(CHURN_MINUTES, fleet.churn),
  ]);
  const cores = (cpuMs(server.child) - cpuBefore) / (performance.now() - started);
  await until('the rebooted nodes to have new pods', () =>
    reboots.every(({ node, pods }) => !pods.some((pod) => node.pods.has(pod))),
  );

  const recoveries = recoveriesOf(reboots, calls);
  const delays = recoveries.map(({ updatedAt, deletedAt }) => deletedAt - updatedAt);
  const fifth = (index) =>
    median(resident.slice((resident.length * index) / 5, (resident.length * (index + 1)) / 5));
  return {
    minutes,
    cores,
    // The first fifth still shows what start-up left behind.
    earlyMB: fifth(1),
    lateMB: fifth(4),
    peakMB: peakMB(server.child),
    toDelete: { p50: median(delays), p95: percentile(delays, 95) },
    backfill: backfillOf(calls('patch pods')),
  };
}
