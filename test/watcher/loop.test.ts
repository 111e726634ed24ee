// The whole watcher, on stories that take minutes or hours.
import t from 'tap';
import { patience } from '../../src/check/patience.ts';
import { worldOf } from './world.ts';

const timesOf = ({ removals, began }, owner) =>
  removals
    .filter((removal) => !owner || removal.owner === owner)
    .map(({ at }) => Math.floor((at - began) / 1000));
const said = ({ events }, reason, kind = 'Pod') =>
  events.filter((event) => event.reason === reason && event.kind === kind).map(({ message }) => message);
const staleIn = (world) =>
  [...world.pods.values()].filter((pod) => world.isStale(pod) && !pod.metadata.deletionTimestamp);
const callsTo = ({ calls }, name) => calls.filter((call) => call.name === name);
const reboot = (world, name, net) => {
  for (const pod of world.pods.values())
    if (pod.spec.nodeName === name) world.workloads.restart(pod, { reboot: true });
  world.readdress(net, [name]);
};
const replicaSet = (replicas, more) => ({ kind: 'ReplicaSet', replicas, ...more });

t.test('the wait', async (t) => {
  await t.test(
    'a change that is taken back deletes nothing, Ready or not, and the next starts afresh',
    async (t) => {
      const world = await worldOf(1, { agent: {}, warming: { reach: 1 } });
      for (const net of [1, 0, 1]) {
        world.readdress(net);
        await world.run(14);
      }
      t.same(world.removals, []);
      await world.run(2);
      t.same(timesOf(world), [43, 43]);
    },
  );

  await t.test("there is none after a reboot, and hostdrift's own pod follows at once", async (t) => {
    const world = await worldOf(1, { hostdrift: replicaSet(1), agent: {} });
    reboot(world, 'n0', 1);
    await world.run(1);
    t.match(world.removals, { length: 2, 0: { owner: 'agent' }, 1: { owner: 'hostdrift' } });
  });

  await t.test('a loop slows to about one delete an hour, and a quiet day resets it', async (t) => {
    const world = await worldOf(1, { agent: {} });
    world.workloads.change('agent', { wrongIP: '10.9.9.9' });
    world.readdress();
    await world.run(4 * 3600);
    const gaps = world.removals.slice(1).map(({ at }, n) => Math.floor((at - world.removals[n].at) / 1000));
    t.same(gaps.slice(0, 9), [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]);
    world.workloads.change('agent', { wrongIP: undefined });
    await world.run(24 * 3600);
    world.removals.length = 0;
    world.readdress(2);
    await world.run(16);
    t.equal(world.removals.length, 1);
  });

  await t.test('it does not double for a replacement whose own node changes next', async (t) => {
    const world = await worldOf(3, { web: replicaSet(1) });
    const current = () => world.podsOf('web').find(({ metadata }) => !metadata.deletionTimestamp);
    const first = current().spec.nodeName;
    reboot(world, first);
    world.workloads.change('web', { reach: 1 });
    await world.run(0.1);
    world.setNode(first, undefined, { spec: { unschedulable: true } });
    await world.run(1);
    const second = current().spec.nodeName;
    world.readdress(1, [second]);
    const changedAt = world.now;
    await world.run(1);
    world.workloads.change('web', { reach: 2 });
    await world.run(60);
    t.same(
      [second === first, Math.floor((world.removals[1].at - changedAt) / 1000), staleIn(world)],
      [false, 15, []],
    );
    t.notMatch(world.logs.join(), /does not help/);
  });

  await t.test('several pods on one node count as one time', async (t) => {
    const world = await worldOf(1, { relay: replicaSet(4) });
    for (const net of [1, 2]) {
      world.readdress(net);
      await world.run(100);
    }
    t.same(timesOf(world), [15, 15, 15, 15, 130, 130, 130, 130]);
    t.same(said(world, 'StalePodAgain'), [], 'and a second real change is not called futile');
  });

  await t.test('a node that flaps every 20 s for an hour costs one pod, and gets Warnings', async (t) => {
    const world = await worldOf(1, { agent: {} });
    for (let flip = 1; flip <= 180; flip++) {
      world.readdress(flip % 2);
      await world.run(20);
    }
    t.equal(world.removals.length, 1);
    const types = world.events
      .filter(({ reason }) => reason === 'NodeAddressChanged')
      .map(({ type }) => type);
    t.same([types.length, types.slice(0, 4)], [180, ['Normal', 'Normal', 'Warning', 'Warning']]);
  });
});

t.test('a workload whose replacements do not work loses one pod, and recovers after the cure', async (t) => {
  const obstacles = {
    'do not start': { reach: 0 },
    'never get Ready': { reach: 1 },
    'take 300 s to stop': { stopMs: 300_000, reach: 0 },
  };
  const kinds = {
    DaemonSet: {},
    ReplicaSet: replicaSet(4),
    ReplicationController: { kind: 'ReplicationController' },
    'ordered StatefulSet': { kind: 'StatefulSet' },
    'parallel StatefulSet': { kind: 'StatefulSet', parallel: true },
  };
  for (const [kind, options] of Object.entries(kinds)) {
    for (const [name, obstacle] of Object.entries(obstacles)) {
      const world = await worldOf(4, { app: options });
      world.workloads.change('app', obstacle);
      world.readdress();
      await world.run(200);
      const overdue = said(world, 'ReplacementOverdue', options.kind ?? 'DaemonSet').length;
      const held = said(world, 'StalePodHeld').length;
      for (let restarts = 0; restarts < 5; restarts++) await world.start().run(100);
      const lost = world.removals.length;
      world.workloads.change('app', { reach: 2, stopMs: 100 });
      await world.run(30);
      t.same(
        [lost, held, overdue, world.removals.length, staleIn(world)],
        [1, 3, 1, 4, []],
        `${kind}: ${name}`,
      );
    }
  }
});

t.test('the canary', async (t) => {
  await t.test('a refused preflight costs no pod, and a cure is seen within 10 s', async (t) => {
    const world = await worldOf(3, { agent: {} });
    world.workloads.change('agent', { refused: true });
    world.readdress();
    await world.run(44);
    t.same(said(world, 'StalePodHeld'), [], 'a hold that may lift is no cause for a Warning at first');
    await world.run(600);
    t.same([world.removals, said(world, 'StalePodHeld').length], [[], 3]);
    world.workloads.change('agent', { refused: false });
    await world.run(11);
    t.equal(world.removals.length, 3);
  });

  await t.test('without the preflight, a refusal costs the canary alone', async (t) => {
    const world = await worldOf(3, { agent: {} }, { preflight: false });
    world.workloads.change('agent', { refused: true });
    world.readdress();
    await world.run(600);
    t.same([world.removals.length, callsTo(world, 'preflight')], [1, []]);
  });

  for (const parallel of [false, true]) {
    await t.test(
      `a StatefulSet with no Ready pod, whose nodes change from the top; parallel: ${parallel}`,
      async (t) => {
        const world = await worldOf(4, { db: { kind: 'StatefulSet', parallel } });
        world.workloads.change('db', { reach: 0 });
        for (const pod of world.podsOf('db').reverse()) world.workloads.setStage(pod, 1);
        for (const { spec } of world.podsOf('db').reverse()) {
          world.readdress(1, [spec.nodeName]);
          await world.run(2);
        }
        await world.run(3600);
        t.equal(world.removals.length, 1);
      },
    );
  }

  await t.test('an ordered pod that keeps the canary from being created goes too', async (t) => {
    const world = await worldOf(3, { db: { kind: 'StatefulSet', stopMs: 5000 } });
    world.readdress();
    await world.run(16);
    world.workloads.setStage(world.podsOf('db')[0], 1, { broken: true });
    await world.run(60);
    t.same(
      [world.removals.map(({ pod }) => pod.metadata.name), staleIn(world)],
      [['db-2', 'db-0', 'db-1'], []],
    );
  });

  for (const [name, nodes, options] of [
    ['a DaemonSet of 4', 4, {}],
    ['one replica on 30 nodes', 30, replicaSet(1)],
  ]) {
    await t.test(`nodes list an address that pods never get: ${name}`, async (t) => {
      const world = await worldOf(nodes, { app: options });
      const first = world.podsOf('app').map(({ metadata }) => metadata.uid);
      world.workloads.change('app', { wrongIP: '10.9.9.9' });
      world.readdress();
      for (let roam = 0; roam < 50; roam++) {
        // Each replacement lands on another node.
        const [[name, node]] = world.nodes;
        world.nodes.delete(name);
        world.nodes.set(name, node);
        await world.run(10);
      }
      const times = timesOf(world);
      t.same(
        times.map((at, n) => Math.round((at - (times[n - 1] ?? 0)) / 5) * 5),
        [15, 30, 60, 120, 240],
      );
      t.equal(world.removals.filter(({ pod }) => first.includes(pod.metadata.uid)).length, 1);
      t.match(said(world, 'StalePodAgain')[0], /deleting does not help/);
    });
  }

  await t.test('a broken replacement that goes stale and is removed makes up for nothing', async (t) => {
    const world = await worldOf(3, { agent: {} });
    world.workloads.change('agent', { reach: 0 });
    for (const net of [1, 2]) {
      world.readdress(net);
      await world.run(600);
    }
    t.same(
      world.removals.map(({ ready }) => ready),
      [true, false],
    );
  });

  const recovering = {
    'three replicas with a host port on two nodes': [2, replicaSet(3, { hostPort: true }), () => {}, 2],
    'one long-broken pod': [4, { reach: ({ target }) => (target === 'n2' ? 0 : 2) }, () => {}, 4],
    'members that get Ready only when all are new': [
      3,
      { kind: 'StatefulSet', parallel: true },
      (world) => {
        world.workloads.change('app', { reach: () => (staleIn(world).length > 0 ? 1 : 2) });
        for (const pod of world.podsOf('app')) world.workloads.setStage(pod, 1, { broken: true });
      },
      3,
    ],
  };
  for (const [name, [nodes, options, arrange, removals]] of Object.entries(recovering)) {
    await t.test(`it holds nobody up: ${name}`, async (t) => {
      const world = await worldOf(nodes, { app: options });
      world.readdress();
      arrange(world);
      await world.run(20);
      t.same([world.removals.length, staleIn(world)], [removals, []]);
    });
  }

  const excuses = {
    'its node leaves': [{}, (world) => world.drop('nodes', 'n0'), 3],
    'its node falls silent': [{}, (world) => world.setNode('n0', undefined, { ready: 'Unknown' }), 3],
    'a scale-down takes its place': [
      replicaSet(3),
      (world) => world.workloads.change('app', { replicas: 2 }),
      3,
    ],
  };
  for (const [name, [options, excuse, removals]] of Object.entries(excuses)) {
    await t.test(`no replacement is owed when ${name}`, async (t) => {
      const world = await worldOf(3, { app: options });
      world.workloads.change('app', { reach: (pod) => (pod.boundAt < world.began + 60_000 ? 0 : 2) });
      world.readdress(1, ['n0']);
      await world.run(100);
      excuse(world);
      await world.run(3600);
      world.readdress(1, ['n1', 'n2']);
      await world.run(17);
      t.same([world.removals.length, staleIn(world)], [removals, []]);
    });
  }

  await t.test("twelve nodes, and the canary's cannot start pods", async (t) => {
    const world = await worldOf(12, { agent: {} });
    world.workloads.change('agent', { reach: ({ target }) => (target === 'n0' ? 0 : 2) });
    world.readdress();
    await world.run(200);
    t.same(timesOf(world), [15, ...Array(11).fill(75)]);
    t.match(
      said(world, 'ReplacementOverdue', 'DaemonSet'),
      { length: 1, 0: /node n0/ },
      'that one is still missed',
    );
  });

  await t.test('a large workload loses three canaries at the most', async (t) => {
    const world = await worldOf(100, { agent: {} });
    world.workloads.change('agent', { reach: 0 });
    world.readdress();
    await world.run(3600);
    t.same(timesOf(world), [15, 75, 135]);
  });

  await t.test('the rest stop when replacements stop', async (t) => {
    const world = await worldOf(200, { agent: {} }, { maxDeletesPerSecond: 1 });
    world.readdress();
    await world.run(20);
    world.workloads.change('agent', { reach: 0 });
    await world.run(3600);
    t.ok(world.removals.length < 70, `${world.removals.length} went`);
    world.workloads.change('agent', { reach: 2 });
    await world.run(200);
    t.same(staleIn(world), []);
  });

  await t.test("an earlier drift's replacement proves nothing about a later one", async (t) => {
    const world = await worldOf(4, { agent: {} });
    world.readdress(1, ['n0']);
    await world.run(20);
    world.workloads.change('agent', { reach: 0 });
    world.readdress();
    await world.run(600);
    t.equal(world.removals.length, 2);
  });

  await t.test('nor does one from before the switch was off for long', async (t) => {
    const world = await worldOf(6, { agent: {} }, { maxDeletesPerSecond: 1 });
    world.readdress();
    await world.run(15.5);
    world.setSwitch('disabled');
    await world.run(601);
    world.workloads.change('agent', { reach: 0 });
    world.setSwitch('enabled');
    await world.run(300);
    t.equal(world.removals.length, 2);
  });

  await t.test('a delete whose answer is lost counts', async (t) => {
    const world = await worldOf(3, { agent: {} });
    world.workloads.change('agent', { reach: 0 });
    Object.assign(world, { watchLag: 90_000 }).failing.set('answer', 0);
    world.readdress();
    await world.run(900);
    t.equal(world.removals.length, 1);
  });

  for (const call of ['writeState', 'readPod', 'remove']) {
    await t.test(`the power fails at its ${call}`, async (t) => {
      const world = await worldOf(3, { agent: {} });
      world.workloads.change('agent', { reach: 0 });
      world.readdress();
      await world.run(10);
      world.onCall = (name) => name === call && world.kill();
      await world.run(10);
      world.onCall = () => {};
      await world.start().run(600);
      t.equal(world.removals.length, 1);
      world.workloads.change('agent', { reach: 2 });
      await world.run(2);
      t.same(staleIn(world), []);
    });
  }
});

t.test('what it remembers', async (t) => {
  const outages = {
    'a reboot into a new address': [1, 60, 1],
    'a reboot on the same address': [0, 60, 0],
    'a reboot that is too long ago to tell': [1, 700, 0],
  };
  for (const [name, [net, later, removals]] of Object.entries(outages)) {
    await t.test(`a pod heals while hostdrift is down, after ${name}`, async (t) => {
      const world = (await worldOf(1, { agent: {} })).kill();
      await world.run(60);
      reboot(world, 'n0', net);
      world.workloads.heal(world.podsOf('agent')[0]);
      await world.run(later);
      await world.start().run(100);
      t.equal(world.removals.length, removals);
    });
  }

  await t.test("a node's changes of the last hour count across restarts", async (t) => {
    const world = await worldOf(2, {});
    for (const [net, node, seconds] of [
      [1, 'n0', 10],
      [1, 'n1', 10],
      [2, 'n0', 10],
      [3, 'n0', 3600],
      [4, 'n0', 10],
    ]) {
      world.readdress(net, [node]);
      await world.run(seconds);
      await world.start().run(1);
    }
    t.same(
      world.events.map(({ type }) => type),
      ['Normal', 'Normal', 'Normal', 'Warning', 'Normal'],
    );
  });

  await t.test('a healed pod that the switch holds outlasts restarts', async (t) => {
    const world = await worldOf(1, { agent: {} });
    world.setSwitch('disabled');
    world.readdress();
    await world.run(1);
    world.kill().workloads.heal(world.podsOf('agent')[0]);
    for (let restarts = 0; restarts < 3; restarts++) await world.start().run(3600);
    world.setSwitch('enabled');
    await world.run(1);
    t.equal(world.removals.length, 1);
  });

  await t.test('a pod stays whose node gets its address back while hostdrift is down', async (t) => {
    const world = await worldOf(1, { agent: {} });
    world.readdress();
    await world.run(5);
    world.kill().readdress(0);
    await world.start().run(100);
    t.same(world.removals, []);
  });

  await t.test('a state that cannot be read for a while is waited for', async (t) => {
    const world = (await worldOf(1, { agent: {} })).kill();
    world.readdress();
    world.workloads.heal(world.podsOf('agent')[0]);
    world.failing.set('readState', 503);
    await world.start().run(60);
    world.failing.clear();
    await world.run(30);
    t.equal(world.removals.length, 1);
  });

  await t.test('a canary is stored though the writes before it have failed', async (t) => {
    const world = await worldOf(3, { agent: {} });
    world.workloads.change('agent', { reach: 0 });
    world.failing.set('writeState', 503);
    world.readdress();
    await world.run(14);
    world.failing.clear();
    await world.run(1.5);
    await world.start().run(600);
    t.equal(world.removals.length, 1);
  });

  await t.test('the server and check --fix take one canary between them', async (t) => {
    const names = [...'abcdefgh'];
    for (const gap of [0, 0.01, 0.02, 1, 3, 6]) {
      const world = await worldOf(4, Object.fromEntries(names.map((name) => [name, {}])));
      for (const name of names) world.workloads.change(name, { reach: 0 });
      world.readdress();
      await world.run(gap);
      await world.start({ beside: true }).run(200);
      t.same(world.removals.map(({ owner }) => owner).sort(), names, `${gap} s apart`);
      for (const name of names) world.workloads.change(name, { reach: 2 });
      await world.run(15);
      t.same(staleIn(world), []);
    }
  });

  await t.test('the last write before an exit is stored, though another process was first', async (t) => {
    const world = await worldOf(2, { agent: {} });
    reboot(world, 'n0');
    await world.run(0.1);
    world.stored.resourceVersion = 'theirs';
    void world.watcher.saver.saveLast().then(() => world.kill());
    await world.run(1);
    t.same(
      world.stored.state.removals.map(({ status }) => status),
      ['open'],
    );
  });

  for (const [name, preflightTakes, gone] of [
    ["a node's canaries share one write, though a preflight is slow", 25, ['agent', 'proxy']],
    ['but none waits for a preflight that hangs', 30_000, ['agent']],
  ]) {
    await t.test(name, async (t) => {
      const world = await worldOf(1, { agent: {}, proxy: { preflightTakes } });
      reboot(world, 'n0');
      await world.run(0.1);
      t.same([world.removals.map(({ owner }) => owner), callsTo(world, 'write').length], [gone, 1]);
    });
  }

  await t.test('nothing is written or asked while nothing changes', async (t) => {
    const world = await worldOf(3, { agent: {}, batch: { kind: 'Job' } });
    world.readdress();
    await world.run(60);
    world.calls.length = 0;
    for (let beats = 0; beats < 100; beats++) {
      world.setNode('n0');
      await world.run(10);
    }
    t.same(world.calls, []);
  });

  for (const [name, code] of [
    ['may not', 403],
    ['cannot', 500],
  ]) {
    await t.test(`where it ${name} store the state, it says so once and goes on`, async (t) => {
      const world = await worldOf(3, { agent: {} });
      world.failing.set('writeState', code);
      world.readdress();
      await world.run(60);
      t.same([staleIn(world), world.logs.filter((line) => /from memory/.test(line)).length], [[], 1]);
      world.failing.clear();
      await world.run(60);
      t.equal(world.stored.state.removals.length, 3, 'and stores it when it can');
    });
  }

  await t.test('a write that no pod waits for says why it failed, and is made again', async (t) => {
    const world = await worldOf(1, { agent: {} });
    world.failing.set('writeState', 401);
    world.setNode('new', '10.0.0.9');
    await world.run(5);
    t.match(world.logs.at(-1), /does not accept these credentials/);
    world.failing.clear();
    await world.run(5);
    t.equal(world.stored.state.nodes.length, 2);
  });

  await t.test("a later release's state is left whole", async (t) => {
    const world = await worldOf(2, { agent: {} });
    const later = (world.stored = {
      fault: 'It is of a later release',
      readOnly: true,
      resourceVersion: '1',
    });
    world.start().readdress();
    await world.run(60);
    t.same([staleIn(world), world.stored], [[], later]);
  });
});

t.test('failures', async (t) => {
  await t.test("one pod's delays no other", async (t) => {
    const world = await worldOf(3, { agent: {}, other: {} });
    world.failing.set(world.podsOf('agent')[0].metadata.uid, 500);
    world.readdress();
    await world.run(60);
    t.same(
      [timesOf(world, 'other'), timesOf(world, 'agent')],
      [
        [15, 15, 15],
        [16, 16],
      ],
    );
    t.equal(said(world, 'RecoveryFailed').length, 1);
    world.failing.clear();
    await world.run(11);
    t.same(staleIn(world), []);
  });

  for (const call of ['readController', 'preflight', 'readPod', 'remove']) {
    await t.test(`429 on ${call} is waited out as asked, with no Event`, async (t) => {
      const world = await worldOf(2, { agent: {} }, { settle: 0 });
      Object.assign(world, { retryAfter: 20 }).failing.set(call, 429);
      world.readdress();
      await world.run(5);
      world.failing.clear();
      await world.run(30);
      t.same([timesOf(world), said(world, 'RecoveryFailed')], [[20, 20], []]);
    });
  }
});

t.test('the rate limit', async (t) => {
  await t.test('holds in every second, and is reached', async (t) => {
    const world = await worldOf(100, { a: {}, b: {} }, { maxDeletesPerSecond: 20, settle: 0 });
    world.readdress();
    await world.run(11);
    const times = world.removals.map(({ at }) => at);
    t.equal(times.length, 200);
    t.ok(times.slice(20).every((at, n) => at - times[n] >= 1000));
    t.ok(callsTo(world, 'write').length <= 6, 'and the rest are stored in batches');
  });

  await t.test('holds for deletes that a stalled API server has held up', async (t) => {
    const world = await worldOf(1, Object.fromEntries([...'abcdef'].map((name) => [name, {}])), {
      maxDeletesPerSecond: 1,
      settle: 0,
    });
    world.stalledUntil = world.now + 9000;
    world.readdress();
    await world.run(20);
    t.same(timesOf(world), [9, 10, 11, 12, 13, 14]);
  });
});

t.test(
  '100 pods under a budget of zero cost no calls while they are held, and go when it lifts',
  async (t) => {
    const world = await worldOf(100, { storage: { minAvailable: 100 } });
    world.readdress();
    await world.run(60);
    world.calls.length = 0;
    await world.run(600);
    t.same([world.calls, said(world, 'StalePodHeld').length], [[], 100]);
    world.workloads.change('storage', { minAvailable: 90 });
    await world.run(10);
    t.same(staleIn(world), []);
  },
);

t.test('check --fix knows when to stop', async (t) => {
  const rows = {
    'all are back': [{ startMs: 5000 }, 26],
    'a budget holds': [{ minAvailable: 3 }, 18],
    'the canary does not come up': [{ reach: 0 }, 75],
    'the preflight is refused': [{ refused: true }, 15],
  };
  for (const [name, [options, seconds]] of Object.entries(rows)) {
    const world = await worldOf(3, { app: {} });
    world.workloads.change('app', options);
    world.readdress();
    const anyMayGo = patience(world.watcher, world.now);
    do await world.run(0.1);
    while (anyMayGo(world.now) && world.now - world.began < 300_000);
    t.ok(Math.abs((world.now - world.began) / 1000 - seconds) <= 1, `${name}: ${world.now - world.began} ms`);
  }
});

t.test('check --fix tries an earlier replacement that is stale again, but not its own', async (t) => {
  const world = await worldOf(1, { app: {} });
  world.workloads.change('app', { wrongIP: '10.9.9.9' });
  world.readdress();
  await world.run(25);
  const anyMayGo = patience(world.start().watcher, world.now);
  do await world.run(0.1);
  while (anyMayGo(world.now));
  t.same(timesOf(world), [15, 55]);
});

t.test('order and pace', async (t) => {
  for (const [name, others, obstacle, expected] of [
    ['after slow ones', {}, { stopMs: 40_000 }, [56]],
    ['not after held ones', { kind: 'Job' }, {}, [15]],
    ['not while replacements fail', {}, { reach: 0 }, []],
  ]) {
    const world = await worldOf(2, { hostdrift: replicaSet(1), other: others });
    world.workloads.change('other', obstacle);
    world.readdress();
    await world.run(600);
    t.same(timesOf(world, 'hostdrift'), expected, `its own pod goes last: ${name}`);
    t.ok(world.calls.filter(({ at }) => at > world.now - 60_000).length < 20, 'and asks little meanwhile');
    world.workloads.change('other', { reach: 2 });
    await world.run(11);
    t.equal(world.removals.at(-1).owner, 'hostdrift');
  }

  await t.test('pacing lets each workload lose its allowance in a round', async (t) => {
    const world = await worldOf(7, { a: { maxUnavailable: 3 }, b: replicaSet(3) }, { pacing: 'workload' });
    world.readdress();
    await world.run(60);
    t.same(
      [timesOf(world, 'a'), timesOf(world, 'b')],
      [
        [15, 15, 15, 25, 25, 25, 35],
        [15, 25, 35],
      ],
    );
  });

  await t.test('--first holds on a second drift too, and a budget on those pods blocks nobody', async (t) => {
    const world = await worldOf(2, { typha: replicaSet(2, { hostPort: true }) }, { first: ['app=typha'] });
    world.readdress();
    await world.run(50);
    world.workloads.add('agent');
    await world.run(50);
    world.readdress(2);
    await world.run(100);
    t.same(
      [timesOf(world, 'typha'), timesOf(world, 'agent')],
      [
        [15, 15, 130, 130],
        [140, 140],
      ],
    );
    world.workloads.change('typha', { minAvailable: 2 });
    world.readdress(3);
    await world.run(100);
    t.equal(timesOf(world, 'agent').length, 4);
  });

  await t.test('dry-run reports every pod once, with no canary or order in the way', async (t) => {
    const flags = { recovery: 'dry-run', first: ['app=typha'], pacing: 'workload' };
    const world = await worldOf(3, { agent: { reach: 1 }, typha: {} }, flags);
    world.readdress();
    await world.run(600);
    const would = said(world, 'StalePodKept').map((text) => /Would (\w+)/.exec(text)[1]);
    t.same([world.removals, would.sort()], [[], [...Array(3).fill('delete'), ...Array(3).fill('evict')]]);
  });
});

t.test('a follower is silent, and acts at once when it is elected', async (t) => {
  const world = await worldOf(1, { agent: {}, batch: { kind: 'Job' } });
  world.lead(false);
  world.workloads.add('old', { labels: {}, replicas: 0, kind: 'ReplicaSet' });
  world.readdress();
  world.workloads.change('old', { replicas: 1 });
  await world.run(60);
  t.same([world.calls, world.events], [[], []]);
  world.lead(true);
  await world.run(1);
  t.same([timesOf(world), said(world, 'StalePodHeld').length, callsTo(world, 'label').length], [[60], 1, 1]);
});

t.test('backfill is rate-limited, and stands back while deletes are due', async (t) => {
  const world = await worldOf(200, { agent: {} }, { maxDeletesPerSecond: 20, settle: 0 });
  world.readdress();
  world.workloads.add('old', { labels: {}, kind: 'Job' });
  await world.run(30);
  const labelled = callsTo(world, 'label').map(({ at }) => at);
  t.equal(labelled.length, 200);
  t.ok(labelled.filter((at) => at < world.removals.at(-1).at).length < 20);
  t.ok(labelled.slice(50).every((at, n) => at - labelled[n] >= 1000));
});
