// The end-to-end test's reboot, on a real kubelet, with each of the two tools.
import { obstacle } from '../../e2e/requirements.ts';
import { buildShippedImages, startSite } from '../../e2e/site.ts';
import { INSTALL_YAML } from '../../support/chart.ts';
import { until } from '../../support/until.ts';
import { figure, printTable, progress } from '../report.ts';
import { range } from '../statistics.ts';
import { standInCommand } from './tools.ts';

const REBOOTS = 3;

async function timeReboot(site, pods) {
  await site.reboot(pods);
  await site.nodeReportsItsIP();
  const changedAt = performance.now();
  const isBack = ({ ready, status }) => ready && status === site.currentIP();
  const timeOf = (look) =>
    until('a pod to be back', async () => isBack(await look()) && (performance.now() - changedAt) / 1000, {
      everyMs: 50,
    });
  return Promise.all(pods.map(timeOf));
}

export async function benchKubelet() {
  const whyNot = await obstacle();
  if (whyNot) return console.log(`The real kubelet is left out: ${whyNot}\n`);
  progress('Building the image, and starting a real kubelet');
  let stop;
  const site = await startSite(await buildShippedImages(), (teardown) => (stop = teardown));
  const { cluster, see } = site;
  await until('the workload', async () => (await see.workloadPod()).ready);

  const standIn = await cluster.control.daemon(
    'stand-in',
    ...standInCommand(cluster.plane.kubeconfig).flat(),
  );
  const theirs = [];
  while (theirs.length < REBOOTS) theirs.push(await timeReboot(site, [see.workloadPod]));
  await standIn.stop();

  await cluster.kubectl('apply', '--filename', INSTALL_YAML);
  const ours = [];
  for (const round of range(REBOOTS, 1)) {
    progress(`hostdrift, reboot ${round} of ${REBOOTS}`);
    await site.forgetRemovals();
    ours.push(await timeReboot(site, [see.workloadPod, see.hostdrift]));
  }
  await stop();

  const cell = (rounds, index) => `${rounds.map((times) => figure(times[index], '', 1)).join(', ')} s`;
  printTable(
    'A real kubelet reboots into a new address',
    [
      ["From the Node's change until", 'hostdrift', 'Stand-in'],
      ['The workload is back', cell(ours, 0), cell(theirs, 0)],
      ["hostdrift's own pod is back", cell(ours, 1), ''],
    ],
    'hostdrift runs on that node and loses power with it. The stand-in runs beside the API server.',
  );
}
