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

const whyNot = await obstacle();
if (whyNot) throw new Error(`cannot run a kubelet here: ${whyNot}`);

let images, cluster, see, stopCluster;
t.setTimeout(1800_000);
t.teardown(() => stopCluster?.());

/** Each builds on what the last one left, so none runs after a failure. */
async function scenario(name, body) {
  if (!t.passing()) return;
  await t.test(name, { timeout: 600_000 }, body);
  if (t.passing() || !cluster) return;
  t.comment(cluster.lastLogLines());
  t.comment(await cluster.kubectl('get', 'nodes,pods,events', '--all-namespaces', '--output=wide'));
}

let moves = 0;
const currentIP = () => nodeIP(moves);
const nextIP = () => nodeIP(++moves);

const workload = () => see.workload(currentIP());
const currentPods = async () => ({ workload: await workload(), hostdrift: await see.hostdrift() });
const servingAt = (ip) => ({ status: ip, endpoints: ip, ready: true, terminating: false });

const nodeReportsItsIP = () =>
  until('the Node to report its IP', async () => (await see.reportedIP()) === currentIP(), { seconds: 120 });

const expectWorkloadAt = (t, ip, more = {}) =>
  eventually(t, `the workload's status, env and EndpointSlice are ${ip}`, workload, {
    ...servingAt(ip),
    env: ip,
    ...more,
  });

async function expectLabelling(t) {
  await until('the webhook to label a new pod', see.labelsNewPods);
  t.pass('the webhook labels new pods');
}

/** Returns the message of the Event about the workload. */
async function expectRecovery(t, before, lap) {
  const [oldIP, ip] = [before.workload.status, currentIP()];
  const replacement = await expectWorkloadAt(t, ip);
  lap('workload recovered');
  t.not(replacement.name, before.workload.name, 'in a new pod');

  const ownPod = async () => {
    const pod = await see.hostdrift();
    return { ...pod, replaced: pod.name !== before.hostdrift.name };
  };
  await eventually(t, 'hostdrift replaces its own pod', ownPod, { ...servingAt(ip), replaced: true });
  await expectLabelling(t);
  lap('hostdrift replaced and labelling');

  const [message] = await see.recoveriesOf(before.workload);
  t.match(message, oldIP, 'an Event says that hostdrift removed the pod for its old IP');
  t.same(await workload(), replacement, 'the replacement is left alone');
  return message;
}

/**
 * Pods keep the old address only if they start before the Node shows the new one. The kubelet looks up its
 * own name before it reports an address, so stalling DNS decides that race the same way each time.
 */
async function rebootWithSlowDNS(pods) {
  const before = await Promise.all(pods.map((look) => look()));
  await cluster.node.cutPower();
  await cluster.dns.stall();
  await cluster.node.boot(nextIP());
  for (const [index, look] of pods.entries()) {
    const restarted = ({ container }) => container && container !== before[index].container;
    await until(`${before[index].name} to run again`, async () => restarted(await look()), { seconds: 120 });
  }
  await cluster.dns.resume();
}

await scenario('the Dockerfile builds a lean image', async (t) => {
  const deployment = objectsIn(readFileSync(INSTALL_YAML, 'utf8')).find(({ kind }) => kind === 'Deployment');
  images = await buildImages(deployment.spec.template.spec.containers[0].image);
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
  await expectWorkloadAt(t, currentIP());
});

await scenario('without hostdrift, a reboot leaves it on the old address', async (t) => {
  const oldIP = currentIP();
  await rebootWithSlowDNS([see.workloadPod]);
  await nodeReportsItsIP();
  // Any change makes the kubelet sync the pod. The new hostIP shows that it has, and has left the fault in.
  await cluster.kubectl('annotate', 'pods', '--all', 'sync=now');
  await expectWorkloadAt(t, oldIP, { hostIP: currentIP() });
  await t.rejects(cluster.fetch(`http://${oldIP}:8080/`), 'nothing answers at the advertised address');
  t.equal(await see.labelsNewPods(), false, 'nothing labels new pods');
});

await scenario('installing hostdrift repairs that', async (t) => {
  const lap = stopwatch(t, 'the install');
  await cluster.kubectl('apply', '--filename', INSTALL_YAML);
  await eventually(t, "hostdrift passes the kubelet's probe", see.hostdrift, servingAt(currentIP()));
  await expectLabelling(t);
  lap('labelling');
  await expectWorkloadAt(t, currentIP());
  lap('workload recovered');
});

const CHANGES = {
  'a reboot into a new address': () => rebootWithSlowDNS([see.workloadPod, see.hostdrift]),
  'a live change of address': () => cluster.node.setAddress(nextIP()),
};
for (const [name, change] of Object.entries(CHANGES)) {
  await scenario(name, async (t) => {
    const before = await currentPods();
    const lap = stopwatch(t, 'the change');
    await change();
    await nodeReportsItsIP();
    lap('Node updated');
    const { name, status } = before.hostdrift;
    t.has(await see.hostdrift(), { name, status }, "hostdrift's own pod is stale");
    await expectRecovery(t, before, lap);
  });
}

await scenario('a live change, then a kubelet restart', async (t) => {
  const before = await currentPods();
  const lap = stopwatch(t, 'the change');
  await cluster.node.setAddress(nextIP());
  // A restart heals a pod's status only if the Node is updated first. So one gets the Node updated, without
  // the wait for the kubelet's dead connections, and another heals.
  await cluster.node.restartKubelet();
  await nodeReportsItsIP();
  lap('Node updated');
  await cluster.node.restartKubelet();
  const { name, container, env } = before.workload;
  const healed = { ...servingAt(currentIP()), name, container, env };
  await eventually(t, 'the status heals while the same container keeps the old env', workload, healed);
  lap('status healed');
  t.match(await expectRecovery(t, before, lap), /container/, 'the pod was judged by its container');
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
