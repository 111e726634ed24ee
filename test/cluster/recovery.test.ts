// The built server under the shipped RBAC, on cases from the field.
import t from 'tap';
import { ref } from '../support/client.ts';
import { setSwitch, startServer, SWITCH } from '../support/hostdrift.ts';
import {
  bidirectional,
  budget,
  containerStatus,
  ipStatus,
  pod,
  readyStatus,
  uidsOf,
} from '../support/objects.ts';
import { ACCOUNT } from '../support/plane.ts';
import { until } from '../support/until.ts';
import { clusterFor, failClosed, removalsIn } from './setup.ts';

const { plane, api, kubelets, site } = await clusterFor(t);
const args = ['--settle=1s', '--hold', 'tier=storage', '--exclude-namespaces', 'excluded'];
const server = await startServer(plane, { args });
t.teardown(() => server.stop());

t.test('side by side', async (t) => {
  t.jobs = 20;

  t.test('a pod that is not Ready is deleted, a Ready one evicted, and both are explained', async (t) => {
    const { deploy, readdress, healthy, events, ip, nodes } = await site('plain');
    const [down] = await deploy('DaemonSet', 'down');
    const [up] = await deploy('Deployment', 'up');
    await api.patch(down, { status: readyStatus(false) }, '/status');
    await readdress();
    await healthy(2);
    t.match(
      removalsIn(plane, 'plain').toSorted((a, b) => a.how.localeCompare(b.how)),
      [
        { how: 'delete', name: down.metadata.name },
        { how: 'evict', name: up.metadata.name },
      ],
    );
    t.match(await server.logged(/plain\/down.*Deleted/), {
      pod: down.metadata.name,
      controller: 'DaemonSet/down',
      podIPs: [ip(0)],
      nodeIPs: [ip(0, 1)],
      reason: 'stale',
    });
    const onNode = async () =>
      (await events('StalePodRecovered', 'default')).filter(
        ({ involvedObject }) => involvedObject.name === nodes[0],
      );
    await until('two Events on the Node', async () => (await onNode()).length === 2);
    t.same((await events('StalePodRecovered')).map(({ involvedObject }) => involvedObject.kind).sort(), [
      'DaemonSet',
      'ReplicaSet',
    ]);
    t.match(await plane.kubectl(['describe', 'node', nodes[0]]), /StalePodRecovered/);
  });

  t.test('what the table holds or ignores stays, and what is held gets one Warning', async (t) => {
    const { deploy, readdress, healthy, events, nodes, uids, namespace } = await site('held');
    const excluded = await site('excluded');
    const nodeName = nodes[0];
    const { metadata } = await api.get(ref('Node', undefined, nodeName));
    const ownerReferences = [
      { apiVersion: 'v1', kind: 'Node', name: nodeName, uid: metadata.uid, controller: true },
    ];
    await api.create(
      pod(
        namespace,
        'mirror',
        { nodeName },
        { ownerReferences, annotations: { 'kubernetes.io/config.mirror': 'x' } },
      ),
    );
    await api.create(pod(namespace, 'bare', { nodeName }));
    await Promise.all([
      deploy('DaemonSet', 'never', { annotations: { 'hostdrift/recovery': 'Never ' } }),
      deploy('DaemonSet', 'flagged', { labels: { tier: 'storage' } }),
      deploy('StatefulSet', 'data', { pods: { volumes: [{ name: 'data', emptyDir: {} }] } }),
      deploy('DaemonSet', 'csi', { pods: bidirectional('/var/lib/kubelet') }),
      deploy('DaemonSet', 'ignored', { labels: { 'operator.tigera.io/hostNetworked': 'false' } }),
      excluded.deploy('DaemonSet', 'agent'),
    ]);
    const before = [uidsOf(await healthy(7)), await excluded.uids()];
    const [cni] = await deploy('DaemonSet', 'cni', { pods: bidirectional('/var/run/calico') });
    await excluded.readdress();
    await readdress();
    const [replacement] = await healthy(1, 'cni');

    t.same(
      removalsIn(plane, 'held').map(({ name }) => name),
      [cni.metadata.name],
    );
    t.same([(await uids()).filter((uid) => uid !== replacement.metadata.uid), await excluded.uids()], before);
    await until('the Events', async () => (await events('StalePodHeld')).length >= 6);
    const said = (await events('StalePodHeld')).map(
      ({ type, involvedObject, message }) =>
        `${type} ${involvedObject.name.split('-')[0]} ${/Held \((.*?)\)/.exec(message)[1]}`,
    );
    t.same(said.sort(), [
      'Warning bare not-replaceable',
      'Warning csi serves-mounts',
      'Warning data local-data',
      'Warning flagged opted-out',
      'Warning mirror static-pod',
      'Warning never opted-out',
    ]);
    t.equal(await server.metric('stale_pods', { action: 'hold', reason: 'opted-out' }), 2);
    t.match(await plane.kubectl(['describe', 'pod', 'mirror', '-n', namespace]), /Held \(static-pod\)/);
  });

  t.test('a Namespace opts its pods out, until it no longer does', async (t) => {
    const { deploy, readdress, healthy, event, namespace } = await site('spared');
    const annotate = (value) =>
      api.patch(ref('Namespace', undefined, namespace), {
        metadata: { annotations: { 'hostdrift/recovery': value } },
      });
    await deploy('DaemonSet', 'agent');
    await annotate('never');
    await readdress();
    await event('StalePodHeld', /Held \(opted-out\). Its Namespace .*kubectl -n spared delete pod agent-/);
    t.same(removalsIn(plane, namespace), []);
    await annotate(null);
    t.ok(await healthy(1));
  });

  t.test('healthy pods stay: on Windows, and on nodes that report nonsense', async (t) => {
    const { deploy, nodes, ip, namespace, uids } = await site('healthy', 5);
    const pods = await deploy('DaemonSet', 'agent');
    const on = (n) => pods.find(({ spec }) => spec.nodeName === nodes[n]);
    await api.patch(ref('Node', undefined, nodes[0]), {
      metadata: { labels: { 'kubernetes.io/os': 'windows' } },
    });
    await api.patch(on(0), { status: ipStatus('192.168.7.7') }, '/status');
    for (const [n, address] of ['0.0.0.0', 'fd00::1%eth0', `${ip(3)}/24`].entries()) {
      const addresses = [
        { type: 'InternalIP', address },
        { type: 'ExternalIP', address: '203.0.113.1' },
      ];
      await api.patch(ref('Node', undefined, nodes[n + 1]), { status: { addresses } }, '/status');
    }
    // This one goes stale last, so the others have been judged when it has gone.
    await kubelets.setIP(nodes[4], ip(4, 1));
    await server.logged(/The replacement of healthy\//);
    t.same(
      (await uids()).filter((uid) => uidsOf(pods).includes(uid)),
      uidsOf([0, 1, 2, 3].map(on)),
    );
    t.equal(removalsIn(plane, namespace).length, 1);
  });

  for (const [name, budgets, says] of [
    ['zero', ['osd-guard'], /osd-guard/],
    ['double', ['one', 'two'], /more than one PodDisruptionBudget/],
  ]) {
    t.test(`a Ready storage daemon under a ${name} budget is held until that goes`, async (t) => {
      const { deploy, readdress, healthy, event, events, namespace } = await site(name);
      await deploy('ReplicaSet', 'osd');
      const created = await Promise.all(
        budgets.map((name) => api.create(budget(namespace, 'osd', { maxUnavailable: 0 }, name))),
      );
      await readdress();
      t.match((await event('StalePodHeld', /Held \(budget\)/)).message, says);
      t.same([removalsIn(plane, name), (await events('StalePodHeld')).length], [[], 1]);
      await Promise.all(created.map((object) => api.remove(object)));
      await healthy(1);
    });
  }

  t.test('a pod that cannot be deleted delays no other', async (t) => {
    const { deploy, readdress, healthy, event, namespace } = await site('stuck', 3);
    const [stuck, ...others] = await deploy('DaemonSet', 'agent');
    await api.patch(stuck, { metadata: { labels: { stuck: 'yes' } } });
    const policy = await failClosed(api, namespace, 'DELETE', { matchLabels: { stuck: 'yes' } });
    await until('the webhook to refuse', () =>
      api.remove(stuck, { dryRun: ['All'] }).then(
        () => false,
        () => true,
      ),
    );
    await api.patch(stuck, { status: readyStatus(false) }, '/status');
    await readdress();
    await event('RecoveryFailed', /cannot delete pods.*policy.example.com/);
    await until('the others to go', () => removalsIn(plane, namespace).length === others.length, {
      seconds: 30,
      everyMs: 500,
    });
    await api.remove(policy);
    t.ok(await healthy(3));
  });

  t.test('a status that heals under a running container', async (t) => {
    const { deploy, healthy, nodes, ip, uids, namespace } = await site('healed', 3);
    const pods = (await deploy('DaemonSet', 'agent')).sort((a, b) =>
      a.spec.nodeName.localeCompare(b.spec.nodeName),
    );
    const heal = async (n, status, ...addresses) => {
      await api.patch(pods[n], { status }, '/status');
      await api.patch(
        ref('Node', undefined, nodes[n]),
        { status: { addresses: addresses.map((address) => ({ type: 'InternalIP', address })) } },
        '/status',
      );
      kubelets.nodes.get(nodes[n]).ip = addresses[0];
    };
    await heal(
      1,
      { ...ipStatus(ip(1, 1)), containerStatuses: [containerStatus('test://restarted')] },
      ip(1, 1),
    );
    await heal(2, ipStatus(ip(2), 'fd00::2'), ip(2), 'fd00::2');
    await heal(0, ipStatus(ip(0, 1)), ip(0, 1));
    await until('the running one to go', async () => !(await uids()).includes(pods[0].metadata.uid));
    await healthy(3);
    t.same(
      removalsIn(plane, namespace).map(({ name }) => name),
      [pods[0].metadata.name],
    );
    t.match(await server.logged(/healed\/.*Evicted/), { drift: 'running-ip', podIPs: [ip(0)] });
  });

  t.test('a Node that is registered again with other podCIDRs', async (t) => {
    const { deploy, healthy, nodes, ip, events, namespace } = await site('cidr');
    const self = ref('Node', undefined, nodes[0]);
    await api.patch(self, { spec: { podCIDRs: ['192.168.1.0/24'] } });
    const [asks] = await deploy('Deployment', 'asks', {
      annotations: { 'hostdrift/restart-on': 'pod-cidr' },
    });
    await deploy('Deployment', 'other');
    await api.remove(self);
    await server.logged(/Node cidr-0 was deleted/);
    await kubelets.addNode(nodes[0], ip(0), {
      labels: { site: namespace },
      spec: { podCIDRs: ['192.168.2.0/24'] },
    });
    await until('the pod to go', async () => !(await api.get(asks)));
    await healthy(2);
    t.same(
      removalsIn(plane, namespace).map(({ name }) => name),
      [asks.metadata.name],
    );
    t.match(await events('PodCIDRChanged', 'default'), [
      { involvedObject: { name: nodes[0] }, message: /192.168.1.0\/24 to 192.168.2.0\/24/ },
    ]);
  });
});

t.test('100 pods under one budget of zero cause no calls while they are held', async (t) => {
  const { deploy, readdress, healthy, namespace } = await site('quiet', 10);
  await deploy('Deployment', 'osd', { replicas: 100 });
  const created = await api.create(budget(namespace, 'osd', { maxUnavailable: 0 }));
  await readdress();
  await until('the holds', async () => (await server.metric('stale_pods', { reason: 'budget' })) === 100);
  const from = plane.audit().length;
  const calls = (resources) =>
    plane
      .audit()
      .slice(from)
      .filter(({ objectRef }) => resources.includes(objectRef?.resource));
  await until('five renewals of the Lease', () => calls(['leases']).length >= 5, { everyMs: 1000 });
  t.same(
    calls(['pods', 'nodes', 'replicasets']).filter(
      ({ verb, user }) => verb !== 'watch' && user.username === ACCOUNT,
    ),
    [],
  );
  await api.remove(created);
  t.ok(await healthy(100, undefined, { everyMs: 500 }));
});

t.test('the switch', async (t) => {
  const { deploy, readdress, healthy, events, namespace } = await site('switch', 50);
  for (const app of ['a', 'b', 'c', 'd']) await deploy('DaemonSet', app);
  const removed = () => removalsIn(plane, namespace);

  await setSwitch(plane, 'of');
  await server.logged(/must set recovery to one of/);
  await readdress();
  await until(
    'every pod to be reported',
    () => server.logs.filter(({ msg }) => /Pod switch\/.*Would evict/.test(msg)).length === 200,
  );
  await until('Events', async () => (await events('StalePodKept')).length > 0);
  t.same(removed(), [], 'an unknown value is a dry run, which reports all 200 pods');

  await api.remove(SWITCH);
  await until(
    'half of the pods to go',
    () => server.logs.filter(({ msg }) => /Pod switch\/.*Evicted/.test(msg)).length >= 90,
    { everyMs: 10 },
  );
  await setSwitch(plane, 'Disabled');
  const offAt = Date.now();
  const kept = () =>
    server.logs.filter(({ msg }) => /Pod switch\/.*recovery is set to disabled/.test(msg)).length;
  await until('the rest to be kept', () => kept() > 0 && kept() + removed().length >= 200, { everyMs: 300 });
  // An attempt reads the switch itself, so those that had read it already are all that can still arrive.
  t.ok(
    removed().length < 200 && removed().filter(({ at }) => at > offAt).length <= 16,
    `it stopped at ${removed().length}`,
  );
  const stoppedAt = removed().length;
  await until('the replacements', async () => (await api.list('Pod', namespace)).length === 200);
  t.equal(removed().length, stoppedAt, 'and nothing goes while it is off');

  await setSwitch(plane, 'Enabled');
  await healthy(200, undefined, { everyMs: 500 });
  t.equal(removed().length, 200);
});
