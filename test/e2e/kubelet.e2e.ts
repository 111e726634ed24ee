// One cluster goes through every scenario in turn, each of which moves its node to another address.
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { INSTALL_YAML } from '../support/chart.ts';
import { ref } from '../support/client.ts';
import { workload as workloadOf } from '../support/objects.ts';
import { until } from '../support/until.ts';
import { NODE_NAME } from './cluster/addresses.ts';
import { SHELL_IMAGE } from './image/build.ts';
import { inspectImage } from './image/inspect.ts';
import { obstacle } from './requirements.ts';
import { buildShippedImages, servingAt, startSite } from './site.ts';
import { eventually, stopwatch } from './waiting.ts';

const DOUBLE_REBOOTS = Number(process.env.TEST_DOUBLE_REBOOTS ?? 1);

const whyNot = await obstacle();
if (whyNot) throw new Error(`cannot run a kubelet here: ${whyNot}`);

let images, site, cluster, see, stopCluster;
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

const currentIP = () => site.currentIP();
const workload = () => see.workload(currentIP());
const currentPods = async () => ({ workload: await workload(), hostdrift: await see.hostdrift() });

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

await scenario('the Dockerfile builds a lean image', async (t) => {
  images = await buildShippedImages();
  const { user, addedFiles } = await inspectImage(images.hostdrift);
  t.match(user, /^[1-9]\d*(:|$)/, 'runs as a numeric user other than root');
  t.same(
    addedFiles,
    ['app/LICENSE', 'app/THIRD-PARTY-LICENSES.txt', 'app/hostdrift.cjs'],
    'adds the bundle and licences, and no sources or node_modules',
  );
});

await scenario('a workload starts on the first address', async (t) => {
  site = await startSite(images, (stop) => (stopCluster = stop));
  ({ cluster, see } = site);
  await expectWorkloadAt(t, currentIP());
});

await scenario('without hostdrift, a reboot leaves it on the old address', async (t) => {
  const oldIP = currentIP();
  await site.reboot([see.workloadPod]);
  await site.nodeReportsItsIP();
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

await scenario('a reboot into a new address', async (t) => {
  await site.forgetRemovals();
  const before = await currentPods();
  await site.reboot([see.workloadPod, see.hostdrift]);
  await site.nodeReportsItsIP();
  await expectRecovery(t, before, stopwatch(t, "the Node's change"));

  const told = async () => {
    const history = JSON.parse(await site.hostdrift('history', '--output=json'));
    return history.recoveries.filter(({ backAt }) => backAt).length === 2 && history;
  };
  const { changes, recoveries } = await until('history to show both pods back', told, { everyMs: 1000 });
  t.comment(await site.hostdrift('history'));
  t.match(changes, { length: 1, 0: { node: NODE_NAME, from: [before.workload.status], to: [currentIP()] } });
  t.same(
    recoveries.map(({ name }) => name),
    [before.workload.name, before.hostdrift.name],
    'history tells the story, though its teller was replaced',
  );
  t.ok(Date.parse(recoveries[1].time) - Date.parse(changes[0].time) < 15_000, 'neither pod sat out the wait');
});

for (let round = 1; round <= DOUBLE_REBOOTS; round++) {
  await scenario(`two reboots 15 s apart, round ${round}`, async (t) => {
    await site.forgetRemovals();
    const next = sleep(15_000);
    // Rounds differ in whether pods are made to start before the Node shows its address.
    await site.reboot(round % 4 < 2 ? [see.workloadPod, see.hostdrift] : []);
    await next;
    await site.reboot(round % 2 ? [see.workloadPod] : []);
    await site.nodeReportsItsIP();
    await expectWorkloadAt(t, currentIP());
    await eventually(t, 'hostdrift is on the new address', see.hostdrift, servingAt(currentIP()));
    t.match(await until('check to pass', () => site.hostdrift('check'), { everyMs: 1000 }), /No stale pods/);
  });
}

await scenario('a reboot under a cordon costs no pod', async (t) => {
  await site.forgetRemovals();
  const namespace = await cluster.plane.namespace('relay');
  const containers = [{ name: 'relay', image: SHELL_IMAGE, imagePullPolicy: 'Never' }];
  await cluster.api.create(
    workloadOf('Deployment', namespace, 'relay', { pods: { containers, terminationGracePeriodSeconds: 1 } }),
  );
  const relay = () => see.onlyPod(namespace);
  await eventually(t, 'a Deployment runs', relay, { ready: true });
  const before = [await relay(), await see.hostdrift()];
  await cluster.kubectl('cordon', NODE_NAME);
  await site.reboot([relay, see.workloadPod, see.hostdrift]);
  await expectWorkloadAt(t, currentIP());
  const warned = async () =>
    (await cluster.api.list('Event')).filter(({ message }) => /kubectl uncordon/.test(message));
  await until('a Warning for each held pod', async () => (await warned()).length === 2, { everyMs: 1000 });
  const kept = before.map(({ name }) => ({ name, terminating: false }));
  t.has([await relay(), await see.hostdrift()], kept, "the Deployment's pod and hostdrift's own stay");

  await cluster.kubectl('uncordon', NODE_NAME);
  await eventually(t, 'the Deployment recovers after the uncordon', relay, {
    status: currentIP(),
    ready: true,
  });
  await eventually(t, 'and so does hostdrift', see.hostdrift, servingAt(currentIP()));
  await cluster.api.remove(ref('Deployment', namespace, 'relay'));
});

await scenario('a live change of address', async (t) => {
  await site.forgetRemovals();
  const before = await currentPods();
  const lap = stopwatch(t, 'the change');
  await cluster.node.setAddress(site.nextIP());
  await site.nodeReportsItsIP();
  lap('Node updated');
  await expectRecovery(t, before, lap);
});

await scenario('a live change, then a kubelet restart', async (t) => {
  await site.forgetRemovals();
  const before = await currentPods();
  const lap = stopwatch(t, 'the change');
  await cluster.node.setAddress(site.nextIP());
  // A restart heals a pod's status only if the Node is updated first. So one gets the Node updated, without
  // the wait for the kubelet's dead connections, and another heals.
  await cluster.node.restartKubelet();
  await site.nodeReportsItsIP();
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
