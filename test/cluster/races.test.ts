// The watcher on a real API server and the shipped RBAC, with changes slipped in between its steps.
import { pino } from 'pino';
import t from 'tap';
import { workloads } from '../../src/cluster/workloads.ts';
import { DEFAULT_RULES } from '../../src/policy/rules.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { Reporter } from '../../src/watcher/reporter.ts';
import { startWatcher } from '../../src/watcher/watcher.ts';
import { ref } from '../support/client.ts';
import { setSwitch, SWITCH } from '../support/hostdrift.ts';
import { sourceFor } from '../support/kubelets.ts';
import { budget, LABEL, readyStatus } from '../support/objects.ts';
import { until } from '../support/until.ts';
import { clusterFor, removalsIn } from './setup.ts';

const { plane, api, site } = await clusterFor(t);

/**
 * Runs a watcher of one namespace until it has tried to remove a pod. Just before its first call of `step`, its
 * watches go blind and `change` runs.
 */
async function race({ namespace, readdress }, step, change) {
  const source = sourceFor(plane.accountKubeconfig);
  const real = workloads(source, 'hostdrift', () => {});
  let changed,
    leading = true;
  const blinkered = ([name, sink]) => [
    name,
    {
      ...sink,
      put: (object) =>
        changed || (name === 'pods' && object.metadata.namespace !== namespace) || sink.put(object),
      drop: () => {},
    },
  ];
  const cluster = {
    ...real,
    follow: (sinks) => real.follow(Object.fromEntries(Object.entries(sinks).map(blinkered))),
    [step]: (...args) => (changed ??= Promise.resolve(change())).then(() => real[step](...args)),
  };
  const watcher = startWatcher({
    cluster,
    clock: { ...source.clock, now: source.api.time.now },
    rules: { ...DEFAULT_RULES, settle: 0 },
    reporter: new Reporter(pino({ level: 'silent' }), { post() {} }, new Metrics()),
    leading: () => leading,
    isOwn: () => false,
  });
  await watcher.takeOver(0);
  await readdress();
  const missed = () => [...watcher.reconciler.progress.values()].some(({ retry }) => retry);
  await until('a try', () => changed && (missed() || removalsIn(plane, namespace).length > 0));
  leading = false;
  await until('the watcher to rest', () => watcher.reconciler.queue.busy.size === 0);
  return removalsIn(plane, namespace).length;
}

for (const [how, ready] of Object.entries({ delete: false, evict: true })) {
  t.test(`a StatefulSet's pod that is replaced between the last read and the ${how} survives`, async (t) => {
    const place = await site(`race-${how}`);
    const [old] = await place.deploy('StatefulSet', 'database');
    await api.patch(old, { status: readyStatus(ready) }, '/status');
    let replacement;
    const removals = await race(place, 'remove', async () => {
      await api.remove(old);
      [replacement] = await place.healthy(1);
    });
    t.equal(replacement.metadata.name, old.metadata.name);
    t.same([removals, await place.uids()], [0, [replacement.metadata.uid]]);
  });
}

t.test(
  'a pod that turns Ready, under a budget of zero, between the last read and the delete stays',
  async (t) => {
    const place = await site('turns-ready');
    const [pod] = await place.deploy('Deployment', 'osd');
    await api.create(budget(place.namespace, 'osd', { maxUnavailable: 0 }));
    await api.patch(pod, { status: readyStatus(false) }, '/status');
    t.equal(await race(place, 'remove', () => api.patch(pod, { status: readyStatus(true) }, '/status')), 0);
  },
);

const never = { metadata: { annotations: { 'hostdrift/recovery': 'never' } } };
const nodeOf = ({ nodes }) => ref('Node', undefined, nodes[0]);
const UNSEEN_CHANGES = {
  nothing: [() => {}, 1],
  'the node has its address back': [({ readdress }) => readdress(0), 0],
  'the node is gone': [(place) => api.remove(nodeOf(place)), 0],
  'the node is cordoned': [(place) => api.patch(nodeOf(place), { spec: { unschedulable: true } }), 0],
  'the pod has opted out': [(_, pod) => api.patch(pod, { metadata: { labels: { [LABEL]: 'false' } } }), 0],
  'its Namespace has': [({ namespace }) => api.patch(ref('Namespace', undefined, namespace), never), 0],
  'it has a budget now': [
    ({ namespace }) => api.create(budget(namespace, 'agent', { maxUnavailable: 0 })),
    0,
  ],
  'the switch is off': [() => setSwitch(plane, 'disabled'), 0],
};
for (const [n, [name, [change, removals]]] of Object.entries(UNSEEN_CHANGES).entries()) {
  t.test(`a change that the watches have missed is found before the delete: ${name}`, async (t) => {
    const place = await site(`blind-${n}`);
    const [pod] = await place.deploy('Deployment', 'agent');
    t.equal(await race(place, 'preflight', () => change(place, pod)), removals);
    await api.remove(SWITCH);
  });
}
