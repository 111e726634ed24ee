// One cluster goes through every scenario in turn, each of which moves its node to another address.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { INSTALL_YAML, objectsIn } from '../support/chart.ts';
import { until } from '../support/until.ts';
import { nodeIP } from './cluster/addresses.ts';
import { startCluster } from './cluster/cluster.ts';
import { buildImages, SHELL_IMAGE } from './image/build.ts';
import { inspectImage } from './image/inspect.ts';
import { observer } from './observe.ts';
import { obstacle } from './requirements.ts';
import { eventually, stopwatch } from './waiting.ts';

const WORKLOAD_YAML = fileURLToPath(new URL('workload.yaml', import.meta.url));

t.setTimeout(1800_000);
const whyNot = await obstacle();
if (whyNot) throw new Error(`cannot run a kubelet here: ${whyNot}`);

const deployment = objectsIn(readFileSync(INSTALL_YAML, 'utf8')).find(({ kind }) => kind === 'Deployment');
const images = await buildImages(deployment.spec.template.spec.containers[0].image);

let stopCluster;
let cluster, see;
let moves = 0;
const currentIP = () => nodeIP(moves);
const move = () => ({ from: nodeIP(moves), to: nodeIP(++moves) });

const workload = () => see.workload(currentIP());
const servingAt = (ip) => ({ status: ip, endpoints: ip, ready: true, terminating: false });
const workloadAt = (ip) => ({ ...servingAt(ip), env: ip });
const nodeReports = (ip) =>
  until(`the Node to report ${ip}`, async () => (await see.reportedIP()) === ip, { seconds: 120 });

/** Each builds on the state that the last one left, so none runs after a failure. */
async function scenario(name, body) {
  if (!t.passing()) return;
  await t.test(name, { timeout: 600_000 }, body);
  if (t.passing() || !cluster) return;
  t.comment(cluster.lastLogLines());
  t.comment(await cluster.kubectl('get', 'nodes,pods,events', '--all-namespaces', '--output=wide'));
}

/**
 * Pods keep the old address only if they start before the Node shows the new one. The kubelet looks up its
 * own name before it reports an address, so stalling DNS decides that race the same way each time.
 */
async function rebootWithSlowDNS(ip, pods) {
  const before = await Promise.all(pods.map((look) => look()));
  await cluster.node.cutPower();
  await cluster.dns.stall();
  await cluster.node.boot(ip);
  for (const [index, look] of pods.entries()) {
    const restarted = ({ container }) => container && container !== before[index].container;
    await until(`${before[index].name} to run again`, async () => restarted(await look()), { seconds: 120 });
  }
  await cluster.dns.resume();
}

async function expectRecovery(t, before, lap) {
  const ip = currentIP();
  const replacement = await eventually(
    t,
    "the workload's status, env and EndpointSlice",
    workload,
    workloadAt(ip),
  );
  lap('workload recovered');
  t.not(replacement.name, before.workload.name, 'in a new pod');

  const replacedItself = async () => {
    const pod = await see.hostdrift();
    return { ...pod, replaced: pod.name !== before.hostdrift.name };
  };
  await eventually(t, 'hostdrift replaces its own pod', replacedItself, { ...servingAt(ip), replaced: true });
  lap('hostdrift recovered');
  await expectLabelling(t);
  lap('labelling again');

  t.equal(
    (await see.recoveriesOf(before.workload)).length,
    1,
    'an Event says that hostdrift removed the stale pod',
  );
  t.has(await workload(), { ...workloadAt(ip), name: replacement.name }, 'the replacement is left alone');
}

const expectLabelling = (t) =>
  eventually(t, 'the webhook labels new pods', async () => ({ labelled: await see.labelsNewPods() }), {
    labelled: true,
  });

const currentPods = async () => ({ workload: await workload(), hostdrift: await see.hostdrift() });

t.teardown(() => stopCluster?.());

await scenario('the image', async (t) => {
  const { user, addedFiles } = await inspectImage(images.hostdrift);
  t.match(user, /^[1-9]\d*(:|$)/, 'runs as a numeric user other than root');
  t.same(
    addedFiles,
    ['app/LICENSE', 'app/THIRD-PARTY-LICENSES.txt', 'app/hostdrift.cjs'],
    'adds the bundle and licences, and no sources or node_modules',
  );
});

await scenario('a workload starts on the first address', async (t) => {
  cluster = await startCluster({ sandboxImage: SHELL_IMAGE, onEnd: (stop) => (stopCluster = stop) });
  see = observer(cluster);
  await cluster.node.boot(currentIP());
  for (const archive of Object.values(images)) await cluster.node.importImage(archive);
  await cluster.kubectl('apply', '--filename', WORKLOAD_YAML);
  await eventually(t, 'its status, env and EndpointSlice', workload, workloadAt(currentIP()));
});

await scenario('without hostdrift, a reboot leaves it on the old address', async (t) => {
  const { from, to } = move();
  await rebootWithSlowDNS(to, [see.workloadPod]);
  await nodeReports(to);
  // A new hostIP shows that the kubelet has since written this pod's status, and left the fault in it.
  await cluster.kubectl('annotate', 'pods', '--all', 'sync=now');
  await eventually(t, 'its status, env and EndpointSlice', workload, { ...workloadAt(from), hostIP: to });
  await t.rejects(cluster.fetch(`http://${from}:8080/`), 'nothing answers at the advertised address');
  t.equal(await see.labelsNewPods(), false, 'nothing labels new pods');
});

await scenario('installing hostdrift repairs that', async (t) => {
  const lap = stopwatch(t, 'the install');
  await cluster.kubectl('apply', '--filename', INSTALL_YAML);
  await eventually(t, "hostdrift passes the kubelet's probes", see.hostdrift, servingAt(currentIP()));
  await expectLabelling(t);
  lap('labelling');
  await eventually(t, "the workload's status, env and EndpointSlice", workload, workloadAt(currentIP()));
  lap('workload recovered');
});

await scenario('a reboot into a new address', async (t) => {
  const before = await currentPods();
  const { from, to } = move();
  const lap = stopwatch(t, 'the power cut');
  await rebootWithSlowDNS(to, [see.workloadPod, see.hostdrift]);
  await nodeReports(to);
  lap('Node reports the address');
  t.has(await workload(), { name: before.workload.name, status: from, env: from }, 'the workload is stale');
  t.has(await see.hostdrift(), { name: before.hostdrift.name, status: from }, 'so is hostdrift');
  await expectRecovery(t, before, lap);
});

await scenario('a live change of address', async (t) => {
  const before = await currentPods();
  const { from, to } = move();
  const lap = stopwatch(t, 'the change');
  await cluster.node.setAddress(to);
  await nodeReports(to);
  lap('Node reports the address');
  t.has(await workload(), { name: before.workload.name, status: from, env: from }, 'the workload is stale');
  t.has(await see.hostdrift(), { name: before.hostdrift.name, status: from }, 'so is hostdrift');
  await expectRecovery(t, before, lap);
});

await scenario('a live change, then a kubelet restart', async (t) => {
  const before = await currentPods();
  const { from, to } = move();
  const lap = stopwatch(t, 'the change');
  await cluster.node.setAddress(to);
  // The first restart spares the wait for the kubelet's dead connections. It heals a pod's status only if
  // the Node is updated first, which the second makes certain.
  await cluster.node.restartKubelet();
  await nodeReports(to);
  lap('Node reports the address');
  await cluster.node.restartKubelet();
  const { name, container } = before.workload;
  const healed = { ...servingAt(to), name, container, env: from };
  await eventually(t, 'the status heals while the same container keeps the old env', workload, healed);
  lap('status healed');
  await expectRecovery(t, before, lap);
  t.comment(await see.recoveriesOf(before.workload));
});

await scenario("a rolling restart does not deadlock on the node's ports", async (t) => {
  const before = await currentPods();
  const lap = stopwatch(t, 'the restart');
  const rollout = (...args) =>
    cluster.kubectl('rollout', ...args, 'deployment/hostdrift', '--namespace=hostdrift');
  await rollout('restart');
  await rollout('status', '--timeout=120s');
  const { name } = await eventually(t, 'one pod serves', see.hostdrift, servingAt(currentIP()));
  t.not(name, before.hostdrift.name, 'a new one');
  await expectLabelling(t);
  lap('labelling again');
  t.same(await workload(), before.workload, 'the workload is untouched');
});
