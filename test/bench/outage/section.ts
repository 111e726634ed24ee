// How long pods are wrong after a reboot, and how many are lost, beside a tool that deletes at once.
import { setTimeout as sleep } from 'node:timers/promises';
import { dryRunPod, refuseNewPods } from '../../cluster/setup.ts';
import { until } from '../../support/until.ts';
import { NAMESPACE } from '../objects.ts';
import { figure, printTable, progress } from '../report.ts';
import { startHostdrift } from '../server.ts';
import { cpuMs } from '../usage.ts';
import { auditFromNow, REMOVALS } from '../watcher/audit.ts';
import { calico, plain, singles, START_SECONDS, startCluster, STOP_SECONDS } from './cluster.ts';
import { TOOLS } from './tools.ts';

const secondsSince = (at) => figure((Date.now() - at) / 1000, ' s', 1);

async function timeReboot(cluster) {
  const changedAt = await cluster.reboot();
  await cluster.healthy();
  return secondsSince(changedAt);
}

/** Follows a reboot until no stale pod is left, or for so long. Resolves to the pods that are down by then. */
async function countLosses(cluster, seconds) {
  const changedAt = await cluster.reboot();
  while (cluster.stale() > 0 && Date.now() - changedAt < seconds * 1000) await sleep(100);
  await sleep(2 * (STOP_SECONDS + START_SECONDS) * 1000);
  return `${cluster.lost()} of ${cluster.pods}`;
}

/** Each refused pod doubles a controller's pause, up to 1,000 s. A change to its object makes it try at once. */
async function wakeControllers(api) {
  await until('new pods to be admitted', () => dryRunPod(api, NAMESPACE));
  const metadata = { annotations: { woken: new Date().toISOString() } };
  for (const kind of ['DaemonSet', 'ReplicaSet'])
    for (const controller of await api.list(kind, NAMESPACE)) await api.patch(controller, { metadata });
}

const TRIALS = {
  'All pods are back after': timeReboot,
  async 'Pods lost: the image cannot be pulled'(cluster) {
    cluster.trouble = 'ImagePullBackOff';
    // Canaries come a minute apart, and a large workload has three.
    const lost = await countLosses(cluster, cluster.pods > 30 ? 130 : 60);
    cluster.trouble = undefined;
    cluster.sync();
    await cluster.healthy();
    return lost;
  },
  async 'Pods lost: a fail-closed webhook is down'(cluster) {
    const policy = await refuseNewPods(cluster.plane.api, NAMESPACE);
    const lost = await countLosses(cluster, 20);
    await cluster.plane.api.remove(policy);
    await wakeControllers(cluster.plane.api);
    await cluster.healthy();
    return lost;
  },
};

async function compare(name, nodes, workloads, trials = Object.keys(TRIALS)) {
  const cluster = await startCluster(nodes, workloads);
  const rows = [];
  for (const trial of trials) {
    const row = [name, trial];
    for (const [tool, start] of Object.entries(TOOLS)) {
      const child = await start(cluster.plane);
      row.push(await TRIALS[trial](cluster).finally(child.stop));
      progress(`${name}, ${tool}. ${trial}: ${row.at(-1)}`);
    }
    rows.push(row);
  }
  await cluster.plane.stop();
  return rows;
}

/** hostdrift loses power with the nodes, and starts again in the same pod. */
async function timeRestart(nodes) {
  const cluster = await startCluster(nodes, plain);
  await (await TOOLS.hostdrift(cluster.plane)).stop();
  await cluster.reboot();
  const calls = auditFromNow(cluster.plane);
  const server = await startHostdrift(cluster.plane);
  const { at } = await until('a removal', () => calls(...REMOVALS)[0]);
  await Promise.all([server.stop(), cluster.plane.stop()]);
  return [figure(nodes), figure((at - server.startedAt) / 1000, ' s', 1)];
}

async function timeSingles(count) {
  const cluster = await startCluster(Math.ceil(count / 20), singles(count));
  const child = await TOOLS.hostdrift(cluster.plane);
  const cpuBefore = cpuMs(child);
  const row = [
    figure(count),
    await timeReboot(cluster),
    figure((cpuMs(child) - cpuBefore) / count, ' ms', 1),
  ];
  await Promise.all([child.stop(), cluster.plane.stop()]);
  return row;
}

export async function benchOutage({ fleet }) {
  const rows = [
    ...(await compare('1 node', 1, plain)),
    ...(await compare('10 nodes', 10, plain)),
    ...(await compare('10 nodes, Calico', 10, calico, Object.keys(TRIALS).slice(0, 1))),
    ...(await compare(`${figure(fleet)} nodes, Calico`, fleet, calico)),
  ];
  printTable(
    'Every node reboots into a new address',
    [['Cluster', '', ...Object.keys(TOOLS)], ...rows],
    `The controllers and the scheduler are real. A simulated kubelet takes ${STOP_SECONDS} s to stop a pod, and ${START_SECONDS} s until one is Ready. The stand-in deletes every stale pod at once.`,
  );
  printTable('hostdrift loses power too', [
    ['Nodes', 'Process start to the first removal'],
    await timeRestart(10),
  ]);
  printTable('Workloads of one pod each drift together', [
    ['Workloads', 'All are back after', 'CPU for each'],
    await timeSingles(fleet / 5),
    await timeSingles(fleet * 2),
  ]);
}
