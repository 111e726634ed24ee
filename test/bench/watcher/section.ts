import { install } from '../../support/hostdrift.ts';
import { startPlane } from '../../support/plane.ts';
import { progress } from '../report.ts';
import { captureReviews } from '../reviews.ts';
import { median } from '../statistics.ts';
import { countProgressLines, timeCheck, timeCommand } from './check.ts';
import { addOtherPods, fillCluster, forAll, PODS_PER_NODE } from './fleet.ts';
import { dayLater } from './later.ts';
import { startProber } from './probe.ts';
import { relist } from './relist.ts';
import { soak } from './soak.ts';
import { startUp } from './start.ts';
import { storm } from './storm.ts';
import { printWatcher } from './table.ts';

/** At the most. Four pods each make four seconds of deletes. */
const STALE_NODES = 50;
/** The second soak, and the first in a smaller cluster. */
const SHORT_SOAK_MINUTES = 3;

async function measure(nodeCount, { otherPods, soakMinutes }) {
  const phase = (text) => progress(`${nodeCount} nodes: ${text}`);
  phase('filling a control plane');
  const plane = await startPlane({ controllers: false });
  const [review] = await captureReviews(plane);
  const fleet = await fillCluster(plane, nodeCount);
  await addOtherPods(plane, otherPods);
  const { nodeBytes, podBytes } = fleet;
  const result = { nodeBytes, podBytes, nodes: nodeCount, pods: nodeCount * PODS_PER_NODE };
  const others = [...fleet.nodes];
  const stale = others.splice(0, Math.min(STALE_NODES, nodeCount / 4));
  phase('check');
  const preview = await timeCommand(plane, ['check', '--preview'], / stale$/gm, PODS_PER_NODE);
  const stalePods = (await forAll(stale, fleet.reboot)).flat().length;
  result.check = { preview, seconds: await timeCheck(plane, 'table', stalePods) };
  result.check.progressLines = await countProgressLines(plane);

  phase('first install');
  await install(plane);
  const prober = await startProber(plane, review);
  const { server, replacements, result: start } = await startUp({ plane, fleet, prober }, stalePods);
  const rig = { plane, fleet, prober, server, replacements };
  result.start = start;
  phase(`${soakMinutes} min of heartbeats, churn, reboots and backfill`);
  result.soak = await soak(rig, others, soakMinutes);
  await Promise.all(replacements);
  phase('relist');
  result.relist = await relist(rig);
  phase('every node changes its IP');
  result.storm = await storm(rig);
  // A kill could fall between a delete and its line in the log, and leave that pod with no replacement.
  await Promise.all([server.stop('SIGTERM'), prober.stop()]);
  await Promise.all(replacements);

  result.history = [];
  for (const output of ['table', 'json']) {
    // So short a run is easily doubled by an API server that is still busy with the storm.
    const times = [];
    while (times.length < 3) times.push(await timeCommand(plane, ['history', '-o', output], /evict/g));
    result.history.push(median(times));
  }

  phase('a day later, with the storm in the history');
  result.later = await dayLater(rig, Math.min(soakMinutes, SHORT_SOAK_MINUTES));

  phase('check, with every pod stale');
  await forAll(fleet.nodes, fleet.changeIP);
  for (const output of ['table', 'json']) result.check[output] = await timeCheck(plane, output, result.pods);
  await plane.stop();
  return result;
}

export async function benchWatcher({ nodeCounts, soakMinutes, ...options }) {
  const results = [];
  for (const nodeCount of nodeCounts) {
    const minutes = nodeCount === nodeCounts.at(-1) ? soakMinutes : Math.min(soakMinutes, SHORT_SOAK_MINUTES);
    results.push(await measure(nodeCount, { ...options, soakMinutes: minutes }));
  }
  printWatcher(results);
}
