import fc from 'fast-check';
import { deepStrictEqual, equal, ok } from 'node:assert';
import t from 'tap';
import { LABEL } from '../support/objects.ts';
import { worldOf } from './world.ts';

const RUNS = { seed: Number(process.env.TEST_SEED ?? 3), numRuns: Number(process.env.TEST_RUNS ?? 80) };
const NODES = ['n0', 'n1', 'n2'];
const RECOVERY = 'hostdrift/recovery';
const WORKLOADS = {
  agent: {},
  relay: { kind: 'ReplicaSet', hostPort: true },
  legacy: { kind: 'ReplicationController', startMs: 3000 },
  database: { kind: 'StatefulSet', stopMs: 20_000 },
  cache: { kind: 'StatefulSet', parallel: true, stopMs: 90_000 },
  batch: { kind: 'Job' },
};
const WORKING = { reach: 2, refused: false, wrongIP: undefined, minAvailable: undefined };
const OBSTACLES = [
  { reach: 0 },
  { reach: 1 },
  { refused: true },
  { wrongIP: '10.9.9.9' },
  { minAvailable: 3 },
];

const node = fc.constantFrom(...NODES);
const owner = fc.constantFrom(...Object.keys(WORKLOADS));
const step = (name, ...args) => fc.tuple(fc.constant(name), ...args);
const onPod = (change) => (world, index, value) => {
  const pods = [...world.pods.values()].filter(({ status }) => status.podIP);
  const pod = pods[index % pods.length];
  if (!pod) return;
  change(pod, value, world);
  world.put('pods', pod);
};

const STEPS = {
  wait: (world, seconds) => world.run(seconds),
  readdress: (world, names, net) => world.readdress(net, names),
  reboot: (world, name, net) => {
    for (const pod of world.pods.values())
      if (pod.spec.nodeName === name) world.workloads.restart(pod, { reboot: true });
    world.readdress(net, [name]);
  },
  restart: (world) => world.start(),
  lead: (world, leading) => world.lead(leading),
  lag: (world, ms) => (world.watchLag = ms),
  fail: (world, calls) => (world.failing = new Map(calls.map((call) => [call, 500]))),
  setSwitch: (world, mode) => world.setSwitch(mode),
  obstruct: (world, name, obstacle) => world.workloads.change(name, { ...obstacle, changedAt: world.now }),
  cordon: (world, name, unschedulable) => world.setNode(name, undefined, { spec: { unschedulable } }),
  annotateNode: (world, name, never) =>
    world.setNode(name, undefined, { metadata: { annotations: never ? { [RECOVERY]: 'never' } : {} } }),
  annotateNamespace: (world, never) =>
    world.put('namespaces', {
      metadata: { name: 'default', annotations: never ? { [RECOVERY]: 'never' } : {} },
    }),
  unready: onPod((pod, _, world) => pod.stage === 2 && world.workloads.setStage(pod, 1, { broken: true })),
  annotate: onPod((pod, value) => (pod.metadata.annotations = { [RECOVERY]: value })),
  label: onPod((pod, value) => (pod.metadata.labels[LABEL] = value)),
  heal: onPod((pod, _, world) => world.workloads.heal(pod)),
  deleteByHand: onPod((pod, _, world) => world.workloads.terminate(pod)),
};

const net = fc.integer({ min: 0, max: 2 });
const TURMOIL = [
  { weight: 8, arbitrary: step('wait', fc.constantFrom(0.001, 0.006, 0.016, 0.021, 0.2, 5, 15.01, 70, 200)) },
  { weight: 4, arbitrary: step('readdress', fc.subarray(NODES), net) },
  { weight: 2, arbitrary: step('reboot', node, net) },
  { weight: 2, arbitrary: step('restart') },
  step('lead', fc.boolean()),
  step('lag', fc.constantFrom(1, 50, 30_000)),
  step(
    'fail',
    fc.subarray(['readPod', 'readNode', 'readController', 'preflight', 'remove', 'answer', 'label'], {
      maxLength: 1,
    }),
  ),
  step('setSwitch', fc.constantFrom('enabled', 'enabled', 'disabled', 'dry-run')),
];
const MEDDLING = [
  { weight: 3, arbitrary: step('obstruct', owner, fc.constantFrom(WORKING, ...OBSTACLES)) },
  step('cordon', node, fc.boolean()),
  step('annotateNode', node, fc.boolean()),
  step('annotateNamespace', fc.constantFrom(true, false, false)),
  step('unready', fc.nat()),
  step('annotate', fc.nat(), fc.constantFrom('never', 'nevr', 'always')),
  step('label', fc.nat(), fc.constantFrom('false', undefined)),
  step('heal', fc.nat()),
  step('deleteByHand', fc.nat()),
];
const historyOf = (...steps) => fc.array(fc.oneof(...steps), { minLength: 10, maxLength: 60, size: 'max' });
const flags = fc.constantFrom(
  {},
  { settle: 0 },
  { pacing: 'workload', first: ['app=relay'] },
  { maxDeletesPerSecond: 0.5 },
);

/** The rules once more, apart from the code under test. */
function mayGo({ metadata, owner }, node, world) {
  const wish = metadata.annotations?.[RECOVERY];
  const spared = [node, world.objects.namespaces.get('default')].some(
    ({ metadata }) => metadata.annotations?.[RECOVERY],
  );
  if (metadata.labels[LABEL] === 'false' || spared) return false;
  return wish ? wish === 'always' : owner !== 'batch' && (owner === 'agent' || !node.spec?.unschedulable);
}

/** Plays the steps, hands the world to `inspect`, then takes every obstacle away and expects full recovery. */
async function play(world, steps, inspect) {
  const [faults, doubted] = [[], new Set()];
  // A container that started around a change which nobody saw may have either address.
  world.onCall = (call) => {
    for (const { metadata, spec, status } of call === 'readState' ? world.pods.values() : []) {
      const stored = world.stored.state.nodes.find(({ name }) => name === spec.nodeName);
      const age = world.now - Date.parse(status.containerStatuses?.[0].state.running.startedAt);
      if (stored.ips[0] !== status.podIP && age < 600_000) doubted.add(metadata.uid);
    }
  };
  world.onRemoval = ({ pod, node, stale, ready, how, mode, leading }) => {
    const right =
      (stale || doubted.has(pod.metadata.uid)) && mayGo(pod, node, world) && !pod.metadata.deletionTimestamp;
    if (!right || mode !== 'enabled' || !leading || how !== (ready ? 'evict' : 'delete')) faults.push(pod);
  };
  for (const [name, ...args] of steps) await STEPS[name](world, ...args);
  const calm = { lag: 1, fail: [], setSwitch: 'enabled', lead: true };
  for (const [name, value] of Object.entries(calm)) STEPS[name](world, value);
  await world.run(600);
  inspect?.();

  STEPS.annotateNamespace(world, false);
  for (const name of NODES) world.setNode(name, undefined, { metadata: {}, spec: {} });
  for (const name of world.workloads.keys()) world.workloads.change(name, WORKING);
  for (const pod of world.pods.values()) {
    pod.metadata.labels[LABEL] = 'true';
    world.put('pods', Object.assign(pod, { broken: false, metadata: { ...pod.metadata, annotations: {} } }));
  }
  const left = () =>
    [...world.pods.values()].filter(
      ({ owner, spec, status }) => owner !== 'batch' && status.podIP !== world.ipOf(spec.nodeName),
    );
  for (let minutes = 0; minutes < 240 && (minutes < 1 || left().length > 0); minutes++) await world.run(60);
  deepStrictEqual(left(), [], 'once the obstacles have gone, nothing recoverable stays stale');
  deepStrictEqual(faults, [], 'only stale pods that nothing holds have gone');
  return world.removals.length;
}

t.test('in any history, only stale pods go, and in the end all that may', async (t) => {
  let removals = 0;
  const property = fc.asyncProperty(historyOf(...TURMOIL, ...MEDDLING), flags, async (steps, flags) => {
    removals += await play(await worldOf(NODES.length, WORKLOADS, flags), steps);
  });
  await fc.assert(property, RUNS);
  t.ok(removals > 5 * RUNS.numRuns, `${removals} removals were checked`);
});

t.test(
  'in any history, a workload loses no pod where that could be known, and else only its canary',
  async (t) => {
    let canaries = 0;
    const obstacles = fc.record(
      Object.fromEntries(Object.keys(WORKLOADS).map((name) => [name, fc.constantFrom(...OBSTACLES)])),
    );
    const property = fc.asyncProperty(
      historyOf(...TURMOIL),
      obstacles,
      flags,
      async (steps, obstacles, flags) => {
        const world = await worldOf(NODES.length, WORKLOADS, flags);
        const working = new Set(world.pods.keys());
        for (const [name, obstacle] of Object.entries(obstacles)) world.workloads.change(name, obstacle);
        await play(world, steps, () => {
          for (const [name, { refused, minAvailable }] of Object.entries(obstacles)) {
            const lost = world.removals.filter(
              ({ owner, pod }) => owner === name && working.has(pod.metadata.uid),
            ).length;
            if (refused || minAvailable) equal(lost, 0, `${name} has lost no pod`);
            ok(lost <= 1, `${name} has lost ${lost} pods`);
            canaries += lost;
          }
        });
      },
    );
    await fc.assert(property, RUNS);
    t.ok(canaries > RUNS.numRuns, `${canaries} canaries were checked`);
  },
);
