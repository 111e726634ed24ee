// What hostdrift remembers across a power cut, and what `history` makes of it.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import t from 'tap';
import { decode } from '../../src/cluster/state.ts';
import { objectsIn } from '../support/chart.ts';
import { hostdrift, setSwitch, startServer, STATE, SWITCH } from '../support/hostdrift.ts';
import { ipStatus } from '../support/objects.ts';
import { until } from '../support/until.ts';
import { clusterFor, removalsIn } from './setup.ts';

const { plane, api, kubelets, site } = await clusterFor(t);
const run = (...args) => hostdrift([...args, '--kubeconfig', plane.kubeconfig]);
const json = async (...args) => JSON.parse((await run(...args, '-o', 'json')).stdout);
const stored = (what, test) =>
  until(`the state to hold ${what}`, async () => test(decode(await api.get(STATE)).state));

async function serve(t) {
  const server = await startServer(plane, { args: ['--settle=1s'] });
  t.teardown(() => server.stop());
  return server;
}

t.test('before the first start, history is empty', async (t) => {
  t.match(await run('history'), {
    code: 0,
    stdout: /^No changes of address/,
    stderr: /no ConfigMap hostdrift-state/,
  });
  t.strictSame(await json('history'), { changes: [], recoveries: [] });
});

t.test('hostdrift is down while nodes reboot, and a pod on the old IP heals', async (t) => {
  const { deploy, healthy, nodes, ip, namespace } = await site('down', 2);
  const pods = await deploy('DaemonSet', 'agent');
  const moved = pods.find(({ spec }) => spec.nodeName === nodes[0]);
  const first = await serve(t);
  await stored('the nodes', (state) => state.nodes.length === 2);
  await first.stop();
  await Promise.all(nodes.map(kubelets.restartPods));
  await Promise.all([kubelets.setIP(nodes[0], ip(0, 1)), kubelets.setIP(nodes[1], ip(1))]);
  await api.patch(moved, { status: ipStatus(ip(0, 1)) }, '/status');
  const place = {
    namespace,
    name: moved.metadata.name,
    node: nodes[0],
    podIPs: [ip(0)],
    nodeIPs: [ip(0, 1)],
  };
  t.strictSame((await json('check')).pods, [{ ...place, action: 'evict', reason: 'stale' }]);

  const second = await serve(t);
  await stored('the replacement', (state) => state.removals[0].backAt);
  await healthy(2);
  t.match(removalsIn(plane, namespace), { length: 1, 0: { name: place.name } }, 'not so on the same address');
  t.match(
    second.logs.find(({ msg }) => /went from/.test(msg)),
    { level: 'info', time: /^\d{4}-.*Z$/, node: nodes[0] },
  );
  t.equal(await second.metric('node_address_changes_total'), 1);

  const history = await json('history');
  t.match(history, {
    changes: { length: 1, 0: { time: /Z$/, node: nodes[0], from: [ip(0)], to: [ip(0, 1)] } },
    recoveries: {
      length: 1,
      0: { ...place, time: /Z$/, controller: 'DaemonSet/agent', action: 'evict', backAt: /Z$/ },
    },
  });
  t.match(
    (await run('history', '--node', ' DOWN-0')).stdout,
    /^TIME +NODE +FROM +TO\n.*down-0.*\n\nTIME .* BACK\n.* evict +after \d+s\n$/,
  );
  t.strictSame(await json('history', '--node', nodes[1]), { changes: [], recoveries: [] });

  await second.stop();
  const third = await serve(t);
  const lastBack = await until('the gauge', () => third.metric('last_recovery_timestamp_seconds'));
  t.equal(
    Math.floor(lastBack),
    Math.floor(Date.parse(history.recoveries[0].backAt) / 1000),
    'metrics still show it after a restart',
  );
});

t.test('a healed pod that the switch holds is not forgotten in a restart', async (t) => {
  const { deploy, readdress, uids, ip } = await site('held');
  const [pod] = await deploy('DaemonSet', 'agent');
  await setSwitch(plane, 'disabled');
  const first = await serve(t);
  await readdress();
  await api.patch(pod, { status: ipStatus(ip(0, 1)) }, '/status');
  await stored('the container', (state) => state.runs.length === 1);
  await first.stop();
  await (await serve(t)).logged(/held\/agent.*started under.*recovery is set to disabled/);
  t.match(await run('check'), {
    code: 1,
    stdout: /held +agent-.* evict[^]*The switch says so. To turn it on: kubectl/,
  });
  await api.remove(SWITCH);
  t.ok(await until('the pod to go', async () => !(await uids()).includes(pod.metadata.uid)));
});

t.test('a node that flaps gets a Warning, and counts in a gauge', async (t) => {
  const { readdress, events, nodes } = await site('flaps');
  const server = await serve(t);
  await until('it to take over', () => server.metric('last_node_address_change_timestamp_seconds'));
  for (const generation of [1, 0, 1]) await readdress(generation);
  const types = async () =>
    (await events('NodeAddressChanged', 'default'))
      .filter(({ involvedObject }) => involvedObject.name === nodes[0])
      .map(({ type }) => type);
  await until('three Events', async () => (await types()).length === 3);
  t.same(
    [(await types()).sort(), await server.metric('flapping_nodes')],
    [['Normal', 'Normal', 'Warning'], 1],
  );
});

for (const [name, content, says, kept] of [
  ['is damaged', { data: { version: '1' }, binaryData: { 'state.json.gz': 'AAAA' } }, /is damaged/, false],
  ['is of a later release', { data: { version: '2', more: 'x' } }, /later release/, true],
]) {
  t.test(`a state that ${name} stops no recovery`, async (t) => {
    const { deploy, readdress, healthy } = await site(kept ? 'later' : 'damaged', 2);
    await deploy('DaemonSet', 'agent');
    const before = await api.replace({ ...STATE, ...content });
    t.match(await run('history'), { code: 2, stderr: says });
    const server = await serve(t);
    await readdress();
    await healthy(2);
    t.equal(server.logs.filter(({ msg }) => says.test(msg)).length, 1, 'it says so once');
    t.equal((await api.get(STATE)).metadata.resourceVersion === before.metadata.resourceVersion, kept);
  });
}

t.test('what earlier releases have stored opens', async (t) => {
  const fixtures = objectsIn(readFileSync(new URL('stored.yaml', import.meta.url), 'utf8'));
  for (const object of fixtures) await api.remove(object).then(() => api.create(object));
  const [secret, , state] = fixtures;
  const written = gunzipSync(Buffer.from(state.binaryData['state.json.gz'], 'base64'));
  t.strictSame(decode(state).state, JSON.parse(written), 'the state is read whole');
  const before = await json('history');
  t.match(before, { changes: { length: 3 }, recoveries: { length: 4, 0: { backAt: /Z$/ } } });
  const server = await serve(t);
  await until('the switch', () => server.metric('recovery_mode', { mode: 'dry-run' }));
  t.same((await api.get(secret)).data, secret.data, 'the CA is in use as it is');
  t.same(
    server.logs.filter(({ level }) => level === 'warn'),
    [],
  );
});
