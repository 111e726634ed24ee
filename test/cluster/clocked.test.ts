// The watcher on a real API server and the shipped RBAC, with a clock and pauses that the test controls.
import FakeTimers from '@sinonjs/fake-timers';
import { pino } from 'pino';
import t from 'tap';
import { Events } from '../../src/cluster/events.ts';
import { workloads } from '../../src/cluster/workloads.ts';
import { DEFAULT_RULES } from '../../src/policy/rules.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { Reporter } from '../../src/watcher/reporter.ts';
import { startWatcher } from '../../src/watcher/watcher.ts';
import { ref } from '../support/client.ts';
import { setSwitch, SWITCH } from '../support/hostdrift.ts';
import { sourceFor } from '../support/kubelets.ts';
import { LABEL, readyStatus } from '../support/objects.ts';
import { until } from '../support/until.ts';
import { clusterFor, removalsIn } from './setup.ts';

const { plane, api, kubelets, site } = await clusterFor(t);

/** Watches one namespace. `intercept` may replace calls of the cluster. */
async function watcherFor(t, namespace, intercept = () => ({})) {
  const timers = FakeTimers.createClock();
  const clock = {
    now: () => timers.now,
    after(ms, call) {
      const timer = timers.setTimeout(call, ms);
      return () => timers.clearTimeout(timer);
    },
  };
  const source = sourceFor(plane.accountKubeconfig);
  const real = workloads(source, 'hostdrift');
  const seen = new Map();
  const removedAt = [];
  const state = { blind: false, leading: true };
  const noting = (sink, wanted) => ({
    ...sink,
    put(object) {
      if (state.blind || !wanted(object.metadata)) return;
      sink.put(object);
      seen.set(object.metadata.uid, Number(object.metadata.resourceVersion));
    },
  });
  const cluster = {
    ...real,
    follow: (sinks) =>
      real.follow({
        nodes: noting(sinks.nodes, () => true),
        pods: noting(sinks.pods, (metadata) => metadata.namespace === namespace),
        switch: noting(sinks.switch, () => true),
      }),
    remove(...args) {
      removedAt.push(timers.now / 1000);
      return real.remove(...args);
    },
    ...intercept(real),
  };
  const log = pino({ level: 'silent' });
  const reporter = new Reporter(log, new Events(source.api, log), new Metrics());
  const watcher = startWatcher({
    cluster,
    clock,
    rules: DEFAULT_RULES,
    reporter,
    leading: () => state.leading,
    isOwn: () => false,
  });
  t.teardown(() => (state.leading = false));
  await until('the lists', watcher.inCharge);
  const quick = { everyMs: 2 };
  return Object.assign(state, {
    removedAt,
    /** Resolves when the watcher has seen these objects as they are, and has done what it would. */
    async sees(...objects) {
      const known = ({ metadata }) => seen.get(metadata.uid) >= Number(metadata.resourceVersion);
      await until('the watch', () => objects.flat().every(known) && watcher.idle(), quick);
    },
    async pass(seconds) {
      await timers.tickAsync(seconds * 1000);
      await until('the watcher to rest', watcher.idle, quick);
    },
  });
}

t.test('a node that flaps every 20 s for an hour costs two deletes at most', async (t) => {
  const { deploy, pods, healthy, nodes, namespace } = await site('flap');
  await kubelets.setIP(nodes[0], '10.0.0.5');
  await deploy('DaemonSet', 'agent');
  const watcher = await watcherFor(t, namespace);
  for (let flip = 1; flip <= 180; flip++) {
    const [agent] = await pods();
    const removals = watcher.removedAt.length;
    await watcher.sees(await api.patch(agent, { status: readyStatus(false) }, '/status'));
    await watcher.sees(await kubelets.setIP(nodes[0], flip % 2 ? '10.0.0.200' : '10.0.0.5'));
    await watcher.pass(3);
    await watcher.sees(
      watcher.removedAt.length > removals
        ? await healthy(1)
        : await api.patch(agent, { status: readyStatus(true) }, '/status'),
    );
    await watcher.pass(17);
  }
  t.ok([1, 2].includes(removalsIn(plane, namespace).length), `deletes at ${watcher.removedAt} s`);
});

t.test('when every replacement has the same wrong IP, the gaps double', async (t) => {
  const { deploy, pods, readdress, nodes, ip, event, namespace } = await site('futile');
  await deploy('DaemonSet', 'agent');
  kubelets.nodes.get(nodes[0]).podIP = ip(0);
  const watcher = await watcherFor(t, namespace);
  await watcher.sees(await readdress());
  for (let gap = 15; gap <= 240; gap *= 2) {
    const [{ metadata }] = await pods();
    await watcher.pass(gap - 1);
    await watcher.pass(1);
    await watcher.sees(
      await until('a replacement', async () =>
        (await pods()).find((pod) => pod.metadata.uid !== metadata.uid && pod.status.podIP),
      ),
    );
  }
  t.same(watcher.removedAt, [15, 45, 105, 225, 465]);
  t.match(await event('StalePodRecovered', /deleting does not help/), {
    type: 'Warning',
    involvedObject: { kind: 'DaemonSet' },
  });
});

t.test('a canary that stays Terminating on a dead node does not hold the others', async (t) => {
  const { deploy, readdress, pods, nodes, ip, namespace } = await site('dead', 3);
  await deploy('DaemonSet', 'agent');
  const watcher = await watcherFor(t, namespace);
  kubelets.nodes.get(nodes[0]).dead = true;
  await watcher.sees(await kubelets.setIP(nodes[0], ip(0, 1)));
  await watcher.pass(15);
  await watcher.sees(await readdress());
  await watcher.pass(59);
  t.same(watcher.removedAt, [15]);
  await watcher.pass(1);
  await until('the other two to recover', async () => {
    await watcher.pass(0.01);
    return (await pods()).filter(({ status }) => [ip(1, 1), ip(2, 1)].includes(status.podIP)).length === 2;
  });
  const [stuck] = (await pods()).filter(({ metadata }) => metadata.deletionTimestamp);
  t.match(
    stuck,
    { spec: { nodeName: nodes[0] }, metadata: { deletionGracePeriodSeconds: 30 } },
    'and it is not forced',
  );
});

for (const [how, ready] of Object.entries({ delete: false, evict: true })) {
  t.test(`a StatefulSet's pod that is replaced between the decision and the ${how} survives`, async (t) => {
    const { deploy, readdress, healthy, uids, namespace } = await site(`race-${how}`);
    const [old] = await deploy('StatefulSet', 'database');
    let replacement, outcome;
    const watcher = await watcherFor(t, namespace, (real) => ({
      async remove(...args) {
        await api.remove(old);
        [replacement] = await healthy(1);
        return (outcome = await real.remove(...args));
      },
    }));
    await watcher.sees(await api.patch(old, { status: readyStatus(ready) }, '/status'), await readdress());
    await watcher.pass(15);
    t.equal(replacement.metadata.name, old.metadata.name);
    t.same(
      [outcome, await uids(), removalsIn(plane, namespace)],
      [{ result: 'skipped' }, [replacement.metadata.uid], []],
    );
  });
}

const UNSEEN_CHANGES = {
  nothing: [() => {}, 1],
  'the node has its address back': [({ readdress }) => readdress(0), 0],
  'the node is gone': [({ nodes }) => api.remove(ref('Node', undefined, nodes[0])), 0],
  'the pod has opted out': [(_, pod) => api.patch(pod, { metadata: { labels: { [LABEL]: 'false' } } }), 0],
  'the switch is off': [() => setSwitch(plane, 'disabled'), 0],
};
for (const [n, [name, [change, removals]]] of Object.entries(UNSEEN_CHANGES).entries()) {
  t.test(`a change that the watch has missed is read before the delete: ${name}`, async (t) => {
    const place = await site(`blind-${n}`);
    const [pod] = await place.deploy('Deployment', 'agent');
    const watcher = await watcherFor(t, place.namespace);
    await watcher.sees(await place.readdress());
    watcher.blind = true;
    await change(place, pod);
    await watcher.pass(15);
    t.equal(watcher.removedAt.length, removals);
    await api.remove(SWITCH);
  });
}
