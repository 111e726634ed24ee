import fc from 'fast-check';
import { deepStrictEqual, equal, ok } from 'node:assert';
import t from 'tap';
import { containerStatus, ipStatus, LABEL, readyStatus } from '../support/objects.ts';
import { World } from './world.ts';

const NODES = ['a', 'b', 'c'];
const RECOVERY = 'hostdrift/recovery';
const WORKLOADS = {
  agent: {},
  relay: { kind: 'ReplicaSet', ready: false },
  database: { kind: 'StatefulSet', graceMs: 20_000 },
  batch: { kind: 'Job' },
};

const node = fc.constantFrom(...NODES);
const step = (name, ...args) => fc.tuple(fc.constant(name), ...args);
const onPod = (change) => (world, index, value) => {
  const pod = [...world.pods.values()][index % world.pods.size];
  if (pod) world.changePod(pod, () => change(pod, value, world));
};
const ipOf = (world, name) => world.nodes.get(name).status.addresses[0].address;

const STEPS = {
  wait: (world, seconds) => world.run(seconds),
  readdress: (world, name, host) => world.setNode(name, `10.0.${NODES.indexOf(name)}.${host}`),
  annotateNode: (world, name, never) =>
    world.setNode(name, ipOf(world, name), { annotations: never ? { [RECOVERY]: 'never' } : {} }),
  setReady: onPod((pod, ready) => Object.assign(pod.status, readyStatus(ready))),
  annotate: onPod((pod, value) => (pod.metadata.annotations = { [RECOVERY]: value })),
  label: onPod((pod, value) => (pod.metadata.labels[LABEL] = value)),
  restartContainers: onPod((pod, _, world) => {
    const containerStatuses = [containerStatus(`${pod.status.containerStatuses[0].containerID}+`)];
    Object.assign(pod.status, ipStatus(ipOf(world, pod.spec.nodeName)), { containerStatuses });
  }),
  deleteByHand: onPod((pod, _, world) => world.removePod(pod)),
  setSwitch: (world, mode) => world.setSwitch(mode),
  fail: (world, calls) => (world.failing = new Set(calls)),
  guard: (world, owners) => (world.guarded = new Set(owners)),
  lag: (world, ms) => (world.watchLag = ms),
  refuseReplacements: (world, refuse) => {
    world.replacing = !refuse;
    world.replace();
  },
  lead: (world, leading) => {
    world.leading = leading;
    if (leading) world.watcher.review();
  },
  restart: (world) => world.start(),
};

const history = fc.array(
  fc.oneof(
    { weight: 8, arbitrary: step('wait', fc.constantFrom(0.001, 0.003, 0.006, 0.2, 5, 16, 70)) },
    { weight: 6, arbitrary: step('readdress', node, fc.integer({ min: 1, max: 3 })) },
    step('annotateNode', node, fc.boolean()),
    step('setReady', fc.nat(), fc.boolean()),
    step('annotate', fc.nat(), fc.constantFrom('never', 'nevr', 'always')),
    step('label', fc.nat(), fc.constantFrom('false', undefined)),
    step('restartContainers', fc.nat()),
    step('deleteByHand', fc.nat()),
    step('setSwitch', fc.constantFrom('enabled', 'enabled', 'disabled', 'dry-run')),
    step(
      'fail',
      fc.subarray(['readPod', 'readNode', 'readSwitch', 'readAllowance', 'remove', 'answer', 'label'], {
        maxLength: 1,
      }),
    ),
    step('guard', fc.subarray(Object.keys(WORKLOADS), { maxLength: 1 })),
    step('lag', fc.constantFrom(1, 50, 30_000)),
    step('refuseReplacements', fc.boolean()),
    step('lead', fc.boolean()),
    step('restart'),
  ),
  { minLength: 10, maxLength: 60, size: 'max' },
);

/** The rules once more, apart from the code under test. */
function mayGo({ metadata }, node) {
  const wish = metadata.annotations?.[RECOVERY];
  if (metadata.labels[LABEL] === 'false' || node.metadata.annotations?.[RECOVERY]) return false;
  return wish ? wish === 'always' : metadata.ownerReferences[0].kind !== 'Job';
}

async function play(steps, flags) {
  const world = new World(flags);
  for (const name of NODES) {
    STEPS.readdress(world, name, 1);
    for (const [owner, options] of Object.entries(WORKLOADS)) world.addPod(owner, name, options);
  }
  world.start();
  for (const [name, ...args] of steps) await STEPS[name](world, ...args);

  for (const [name, value] of Object.entries({
    lag: 1,
    fail: [],
    guard: [],
    setSwitch: 'enabled',
    refuseReplacements: false,
    lead: true,
  })) {
    STEPS[name](world, value);
  }
  const left = () =>
    [...world.pods.values()].filter(
      (pod) => world.isStale(pod) && mayGo(pod, world.nodes.get(pod.spec.nodeName)),
    );
  for (let minutes = 0; minutes < 90 && (minutes < 1 || left().length > 0); minutes++) await world.run(60);
  deepStrictEqual(left(), [], 'once it is quiet, no recoverable pod stays stale');

  for (const { pod, node, stale, ready, how, mode, leading } of world.removals) {
    ok(stale && mayGo(pod, node), `${pod.metadata.name} was stale and not held`);
    deepStrictEqual([mode, leading, pod.metadata.deletionTimestamp], ['enabled', true, undefined]);
    equal(how, ready ? 'evict' : 'delete');
  }
  return world.removals.length;
}

t.test('in any history, only stale pods go, and in the end all that may', async (t) => {
  const flags = fc.constantFrom(
    {},
    { settle: 0 },
    { pacing: 'workload', first: ['app=relay'] },
    { maxDeletesPerSecond: 0.5 },
  );
  let removals = 0;
  await fc.assert(
    fc.asyncProperty(history, flags, async (steps, flags) => void (removals += await play(steps, flags))),
    { seed: Number(process.env.TEST_SEED ?? 3), numRuns: Number(process.env.TEST_RUNS ?? 300) },
  );
  t.ok(removals > 1000, `${removals} removals were checked`);
});
