import t from 'tap';
import { patience } from '../../src/check/patience.ts';
import { standingOf } from '../../src/watcher/case.ts';
import { ownedBy } from '../policy/fixtures.ts';
import { World } from './world.ts';

/** One pod of each workload on each node. */
async function worldOf(nodeCount, workloads, flags, options) {
  const world = new World(flags);
  for (let n = 0; n < nodeCount; n++) {
    world.setNode(`n${n}`, `10.0.0.${n}`);
    for (const [owner, podOptions] of Object.entries(workloads)) world.addPod(owner, `n${n}`, podOptions);
  }
  world.readdressAll = (net = 1) =>
    [...world.nodes.keys()].forEach((name, n) => world.setNode(name, `10.0.${net}.${n}`));
  await world.start(options).run(1);
  return world;
}

const notReady = { ready: false };
const timesOf = ({ removals }, owner) =>
  removals.filter((removal) => !owner || removal.owner === owner).map(({ at }) => Math.floor(at - 1));
const messages = ({ events }, reason) =>
  events.filter((event) => event.reason === reason && event.kind === 'Pod').map(({ message }) => message);

t.test(
  'a change that is taken back within the settle time deletes nothing, and the next starts afresh',
  async (t) => {
    const world = await worldOf(1, { agent: {} });
    for (const net of [1, 0, 1]) {
      world.readdressAll(net);
      await world.run(14);
    }
    t.same(world.removals, []);
    await world.run(2);
    t.same(timesOf(world), [43]);
  },
);

t.test('a loop slows to one delete an hour, and a quiet day resets the wait', async (t) => {
  const options = { wrongIP: '10.9.9.9' };
  const world = await worldOf(1, { agent: options });
  await world.run(4 * 3600);
  const gaps = world.removals.slice(1).map(({ at }, n) => Math.round(at - world.removals[n].at));
  t.same(gaps.slice(0, 9), [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]);
  delete options.wrongIP;
  await world.run(24 * 3600);
  world.removals.length = 0;
  world.readdressAll();
  await world.run(16);
  t.equal(world.removals.length, 1);
});

t.test('several pods on one node count as one recovery', async (t) => {
  const world = await worldOf(1, { relay: { kind: 'ReplicaSet' } });
  for (let n = 0; n < 3; n++) world.addPod('relay', 'n0', { kind: 'ReplicaSet' });
  for (const net of [1, 2]) {
    world.readdressAll(net);
    await world.run(100);
  }
  t.same(timesOf(world), [15, 15, 15, 15, 130, 130, 130, 130]);
  t.same(messages(world, 'StalePodAgain'), [], 'and a second real change is not called futile');
});

t.test('the canary holds across nodes that change one by one', async (t) => {
  const world = await worldOf(4, { agent: notReady });
  world.replacing = false;
  for (const n of [0, 1, 2, 3]) {
    world.setNode(`n${n}`, `10.0.1.${n}`);
    await world.run(600);
  }
  await world.run(24 * 3600);
  t.equal(world.removals.length, 1);
  t.equal(messages(world, 'StalePodHeld').length, 3, 'each held pod has one Event');
});

t.test('a restart costs no second pod while the first is not replaced', async (t) => {
  const world = await worldOf(4, { agent: notReady });
  world.replacing = false;
  world.readdressAll();
  for (let restarts = 0; restarts < 3; restarts++) {
    await world.run(60);
    world.events.length = 0;
    await world.start().run(14);
    t.same(messages(world, 'StalePodHeld'), [], 'a short lack is no cause for a Warning');
  }
  await world.run(600);
  t.equal(world.removals.length, 1);
  t.match(messages(world, 'StalePodHeld'), { length: 3, 0: /no-replacement/ });
  t.notOk(patience(world.watcher, { now: () => world.timers.now })(), 'check --fix would give up');
  world.replacing = true;
  world.replace();
  await world.run(11);
  t.equal(world.removals.length, 4);
});

/** A new process finds all pods stale, and the first node without its pod. */
async function shortWorld(nodeCount, flags, options) {
  const world = await worldOf(nodeCount, { agent: notReady }, flags);
  world.replacing = false;
  world.removePod(world.podsOf('agent')[0]);
  await world.run(1);
  world.readdressAll();
  return world.start(options);
}

t.test('a lack is found once for a whole workload, and ends without a new pod too', async (t) => {
  const world = await shortWorld(250);
  await world.run(16);
  t.equal(messages(world, 'StalePodHeld').length, 249);
  await world.run(100);
  t.ok(world.controllerReads < 20, `${world.controllerReads} reads`);
  world.deleteNode('n0');
  await world.run(11);
  t.equal(world.removals.length, 1, 'a canary goes');
});

t.test('no pod stays held for a lack that is over', async (t) => {
  const world = await shortWorld(20, { pacing: 'workload' }, { isOwn: (pod) => pod.name.startsWith('own') });
  world.addPod('own', 'n1', { kind: 'ReplicaSet', wrongIP: '10.9.9.9' });
  await world.run(60);
  t.same(world.removals, []);
  world.setNode('n2', '10.0.1.2', { annotations: { 'hostdrift/recovery': 'never' } });
  world.replacing = true;
  world.replace();
  await world.run(2);
  const held = [...world.watcher.cases()].map(standingOf).filter(({ action }) => action === 'hold');
  t.same(held, [{ action: 'hold', reason: 'opted-out' }]);
  await world.run(200);
  t.equal(world.removals.at(-1).owner, 'own');
});

t.test('a storm elsewhere does not keep a pod behind a sibling that waits to be retried', async (t) => {
  const world = await worldOf(3, { agent: { ...notReady, graceMs: 1e9 } }, { maxDeletesPerSecond: 2 });
  world.failing.add(world.podsOf('agent')[0].metadata.uid);
  for (const n of [0, 1]) world.setNode(`n${n}`, `10.0.1.${n}`);
  await world.run(5);
  world.setNode('n2', '10.0.1.2');
  for (let seconds = 0; seconds < 80; seconds++) {
    for (const n of [0, 1])
      world.addPod(`other-${seconds}-${n}`, 'n2', { ...notReady, wrongIP: '10.9.9.9', graceMs: 1e9 });
    if (seconds === 30)
      for (let n = 0; n < 10; n++)
        world.addPod(`extra-${n}`, 'n2', { ...notReady, wrongIP: '10.9.9.9', graceMs: 1e9 });
    await world.run(1);
  }
  t.equal(timesOf(world, 'agent').length, 2);
});

t.test('a stale pod that another controller adopts no longer waits for the first', async (t) => {
  const world = await worldOf(3, { agent: notReady });
  world.replacing = false;
  world.readdressAll();
  await world.run(60);
  const [adopted] = world.podsOf('agent');
  world.changePod(
    adopted,
    ({ metadata }) => (metadata.ownerReferences = ownedBy('DaemonSet', 'apps/v1', 'other')),
  );
  await world.run(60);
  t.same(
    world.removals.slice(1).map(({ pod }) => pod.metadata.uid),
    [adopted.metadata.uid],
  );
});

t.test("an earlier drift's replacement proves nothing about a later one", async (t) => {
  const world = await worldOf(4, { agent: notReady });
  world.setNode('n0', '10.0.1.0');
  await world.run(5);
  world.replacing = false;
  world.readdressAll();
  await world.run(300);
  t.equal(world.removals.length, 2);
});

t.test('nor does one from before the switch was off for long', async (t) => {
  const world = await worldOf(6, { agent: notReady }, { maxDeletesPerSecond: 1 });
  world.readdressAll();
  await world.run(0.5);
  world.setSwitch('disabled');
  await world.run(600);
  world.replacing = false;
  world.setSwitch('enabled');
  await world.run(300);
  t.equal(world.removals.length, 2);
});

t.test("a DaemonSet's canary whose node is deleted holds nobody", async (t) => {
  const world = await worldOf(3, { agent: { ...notReady, graceMs: 5000 } });
  world.readdressAll();
  await world.run(1);
  world.deleteNode('n0');
  await world.run(30);
  t.equal(world.removals.length, 3);
});

t.test('a delete whose answer is lost still counts as the canary', async (t) => {
  const world = await worldOf(3, { agent: notReady });
  Object.assign(world, { replacing: false, failing: new Set(['answer']) });
  world.readdressAll();
  await world.run(300);
  t.equal(world.removals.length, 1);
});

t.test("one pod's failure delays no other", async (t) => {
  const world = await worldOf(3, { agent: notReady });
  world.failing.add(world.podsOf('agent')[0].metadata.uid);
  world.readdressAll();
  await world.run(60);
  t.same(timesOf(world), [0, 0]);
  t.equal(messages(world, 'RecoveryFailed').length, 1);
  world.failing.clear();
  await world.run(10);
  t.equal(world.removals.length, 3);
});

t.test('the rate limit holds in every second, and is reached', async (t) => {
  const world = await worldOf(100, { a: notReady, b: notReady }, { maxDeletesPerSecond: 20 });
  world.readdressAll();
  await world.run(10);
  const times = world.removals.map(({ at }) => Math.round(at * 1000));
  t.equal(times.length, 200);
  t.ok(times.slice(20).every((at, n) => at - times[n] >= 1000));
});

t.test('deletes that a stalled API server has held up do not go out together', async (t) => {
  const world = await worldOf(1, Object.fromEntries([...'abcdef'].map((name) => [name, notReady])), {
    maxDeletesPerSecond: 1,
  });
  world.stalledUntil = 9000;
  world.readdressAll();
  await world.run(9);
  t.ok(world.removals.length > 0 && timesOf(world).filter((at) => at === 8).length <= 2);
});

t.test('pods that a budget holds do not use up the rate of others', async (t) => {
  const world = await worldOf(50, { storage: { kind: 'ReplicaSet' } }, { maxDeletesPerSecond: 2, settle: 0 });
  world.guarded.add('storage');
  world.readdressAll();
  await world.run(99);
  world.addPod('agent', 'n0', { wrongIP: '10.9.9.9' });
  await world.run(1.5);
  t.equal(timesOf(world, 'agent').length, 1);
});

t.test('work grows in step with the pods, whatever they wait for', async (t) => {
  const NODES = 200;
  for (const [name, flags, arrange, seconds, removed] of [
    ['nothing', {}, () => {}, 60, 2 * NODES],
    ['a budget', {}, (world) => world.guarded.add('agent'), 60, NODES],
    ['calls that fail', {}, (world) => world.failing.add('remove'), 60, 0],
    ['their pace', { pacing: 'workload' }, (world) => (world.allowance = 4), 600, 2 * NODES],
    ['pods that go first', { first: ['app=agent'], maxDeletesPerSecond: 2 }, () => {}, 300, 2 * NODES],
  ]) {
    const world = await worldOf(NODES, { agent: {}, logs: {} }, flags);
    arrange(world);
    world.readdressAll();
    await world.run(seconds);
    const perPod = Math.round(world.looks / (2 * NODES));
    t.equal(world.removals.length, removed, name);
    t.ok(perPod <= 30, `${name}: ${perPod} decisions a pod`);
  }
});

t.test('check --fix gives up on a budget, however many pods it holds', async (t) => {
  for (const nodes of [3, 80, 250]) {
    const world = await worldOf(nodes, { storage: {} }, { settle: 0, maxDeletesPerSecond: 20 });
    world.guarded.add('storage');
    world.readdressAll();
    const anyMayGo = patience(world.watcher, { now: () => world.timers.now });
    do await world.run(0.1);
    while (anyMayGo() && world.timers.now < 300_000);
    t.ok(world.timers.now > 30_000 && world.timers.now < 45_000, `${nodes} pods: ${world.timers.now} ms`);
    const reasons = new Set([...world.watcher.cases()].map((stale) => standingOf(stale).reason));
    t.same([...reasons], ['budget']);
  }
});

t.test('its own pod goes last, and no sooner than 30 s', async (t) => {
  const own = { isOwn: (pod) => pod.name.startsWith('hostdrift') };
  for (const [name, others, expected] of [
    ['alone', {}, 30],
    ['after slow ones', { agent: { graceMs: 40_000 } }, 56],
    ['not after held ones', { batch: { kind: 'Job' } }, 30],
  ]) {
    const world = await worldOf(2, others, {}, own);
    world.addPod('hostdrift', 'n0', { kind: 'ReplicaSet', ...notReady });
    world.readdressAll();
    await world.run(100);
    t.same([timesOf(world, 'hostdrift'), world.removals.at(-1).owner], [[expected], 'hostdrift'], name);
  }
});

t.test('it keeps its own pod while replacements are refused', async (t) => {
  const world = await worldOf(
    2,
    { agent: notReady },
    {},
    { isOwn: (pod) => pod.name.startsWith('hostdrift') },
  );
  world.addPod('hostdrift', 'n0', { kind: 'ReplicaSet' });
  world.replacing = false;
  world.readdressAll();
  await world.run(600);
  t.same(timesOf(world, 'hostdrift'), []);
});

t.test('pacing lets each workload lose its allowance in a round', async (t) => {
  const world = await worldOf(7, { a: notReady, b: {} }, { pacing: 'workload' });
  world.allowance = 3;
  world.readdressAll();
  await world.run(60);
  t.same(timesOf(world, 'a'), [0, 0, 0, 10, 10, 10, 20]);
  t.same(timesOf(world, 'b'), [15, 15, 15, 25, 25, 25, 35]);
});

t.test('--first pods go first though they settle longer, and a budget on them blocks nobody', async (t) => {
  for (const [guarded, first, restFrom] of [
    [[], [15, 15], 25],
    [['typha'], [], 15],
  ]) {
    const world = await worldOf(
      2,
      { agent: notReady, typha: { kind: 'ReplicaSet' } },
      { first: ['app=typha'] },
    );
    world.guarded = new Set(guarded);
    world.readdressAll();
    await world.run(60);
    t.same(timesOf(world, 'typha'), first);
    t.same(
      timesOf(world, 'agent').map((at) => at >= restFrom && at <= restFrom + 2),
      [true, true],
    );
  }
});

t.test('dry-run reports every pod once, with no canary or order in the way', async (t) => {
  const world = await worldOf(
    3,
    { agent: notReady, typha: {} },
    { recovery: 'dry-run', first: ['app=typha'], pacing: 'workload' },
  );
  world.readdressAll();
  await world.run(600);
  t.same(world.removals, []);
  t.same(
    messages(world, 'StalePodKept').map((text) => /Would (\w+)/.exec(text)[1]),
    [...Array(3).fill('delete'), ...Array(3).fill('evict')],
  );
});

t.test('a follower is silent, and acts at once when it is elected', async (t) => {
  const world = await worldOf(1, { agent: {}, batch: { kind: 'Job' } });
  world.leading = false;
  world.addPod('old', 'n0', { metadata: { labels: {} } });
  world.readdressAll();
  await world.run(60);
  t.same([world.removals, world.events, world.labelled], [[], [], []]);
  world.leading = true;
  world.watcher.review();
  await world.run(1);
  t.same([timesOf(world), messages(world, 'StalePodHeld').length], [[60, 60], 1]);
});

t.test('backfill is rate-limited, and stands back while deletes are due', async (t) => {
  const world = await worldOf(
    200,
    { old: { metadata: { labels: {} }, kind: 'Job' }, agent: notReady },
    { maxDeletesPerSecond: 20 },
  );
  world.readdressAll();
  await world.run(30);
  const [from, to] = [world.removals[1].at, world.removals.at(-1).at].map((at) => at * 1000);
  t.equal(world.labelled.length, 200);
  t.same(
    world.labelled.filter((at) => at > from + 10 && at < to),
    [],
  );
  t.ok(world.labelled.slice(50).every((at, n) => at - world.labelled[n] >= 1000));
});
