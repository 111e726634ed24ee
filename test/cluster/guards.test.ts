// Workloads whose replacements cannot work, side by side under the real controllers and scheduler.
import t from 'tap';
import { ref } from '../support/client.ts';
import { hostdrift, startServer } from '../support/hostdrift.ts';
import { budget, isReady, readyStatus, workload } from '../support/objects.ts';
import { until } from '../support/until.ts';
import { clusterFor, refuseNewPods, removalsIn, untilRefused } from './setup.ts';

const { plane, api, kubelets, site } = await clusterFor(t);
const serve = () => startServer(plane, { args: ['--settle=1s'] });
let server = await serve();
t.teardown(() => server.stop());

const setSpec = (names, spec) =>
  Promise.all(names.map((name) => api.patch(ref('Node', undefined, name), { spec })));
function setOnKubelets(names, fields) {
  for (const name of names) Object.assign(kubelets.nodes.get(name), fields);
  kubelets.sync();
}

// Each obstacle resolves to its cure.
async function cordon({ nodes }) {
  await setSpec(nodes, { unschedulable: true });
  return () => setSpec(nodes, { unschedulable: false });
}
const onKubelets =
  (field, value, count) =>
  ({ nodes }) => {
    setOnKubelets(nodes.slice(0, count), { [field]: value });
    return () => setOnKubelets(nodes, { [field]: undefined });
  };
async function baseline({ namespace }) {
  const enforce = (level) =>
    api.patch(ref('Namespace', undefined, namespace), {
      metadata: { labels: { 'pod-security.kubernetes.io/enforce': level } },
    });
  await enforce('baseline');
  await untilRefused(api, namespace);
  return () => enforce(null);
}
async function deadWebhook({ namespace }) {
  const policy = await refuseNewPods(api, namespace);
  return () => api.remove(policy);
}
async function notReadyTaint({ nodes: [name] }) {
  await setSpec([name], { taints: [{ key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' }] });
  return () => setSpec([name], { taints: [] });
}
async function finalizer({ pods }) {
  const all = await pods();
  const set = (finalizers) => Promise.all(all.map((pod) => api.patch(pod, { metadata: { finalizers } })));
  await set(['example.com/never']);
  return () => set([]);
}

/** `gone` pods are removed before the cure, and the pods that stay get a Warning that `says` this. */
const CASES = {
  cordoned: { kind: 'Deployment', size: 3, obstacle: cordon, gone: 0, says: /kubectl uncordon/ },
  'cordoned-single': { kind: 'Deployment', size: 1, obstacle: cordon, gone: 0, says: /not-replaceable/ },
  tainted: {
    kind: 'DaemonSet',
    size: 3,
    obstacle: notReadyTaint,
    gone: 2,
    says: /taint node.kubernetes.io\/not-ready/,
  },
  baseline: {
    kind: 'Deployment',
    size: 1,
    obstacle: baseline,
    gone: 0,
    says: /violates PodSecurity "baseline/,
  },
  webhook: {
    kind: 'DaemonSet',
    size: 3,
    obstacle: deadWebhook,
    gone: 0,
    says: /failed calling webhook "policy.example.com"/,
  },
  image: {
    kind: 'DaemonSet',
    size: 4,
    obstacle: onKubelets('trouble', 'ImagePullBackOff'),
    gone: 1,
    says: /not running \(ImagePullBackOff\)/,
  },
  config: {
    kind: 'ReplicationController',
    size: 4,
    obstacle: onKubelets('trouble', 'CreateContainerConfigError'),
    gone: 1,
    says: /CreateContainerConfigError/,
  },
  unready: {
    kind: 'DaemonSet',
    size: 4,
    obstacle: onKubelets('trouble', 'NotReady'),
    gone: 1,
    says: /is not Ready/,
  },
  slow: {
    kind: 'DaemonSet',
    size: 4,
    obstacle: onKubelets('dead', true),
    gone: 1,
    says: /has not stopped yet/,
  },
  finalizer: { kind: 'DaemonSet', size: 3, obstacle: finalizer, gone: 1, says: /has not stopped yet/ },
};

const cases = await Promise.all(
  Object.entries(CASES).map(async ([name, row]) => {
    const place = await site(name, row.size);
    await place.deploy(row.kind, 'app', row.kind === 'DaemonSet' ? {} : { replicas: row.size });
    const cure = await row.obstacle(place);
    await place.readdress();
    return { ...row, ...place, cure };
  }),
);
const gone = () =>
  Object.fromEntries(cases.map(({ namespace }) => [namespace, removalsIn(plane, namespace).length]));
const EXPECTED = Object.fromEntries(cases.map(({ namespace, gone }) => [namespace, gone]));
const slowly = { seconds: 150, everyMs: 1000 };

await t.test('meanwhile, the guards hold nobody up who can come back', async (t) => {
  t.jobs = 10;

  t.test('one replica at a full quota', async (t) => {
    const { deploy, readdress, healthy, namespace } = await site('quota');
    await deploy('Deployment', 'app');
    await api.create({ ...ref('ResourceQuota', namespace, 'full'), spec: { hard: { pods: '1' } } });
    await untilRefused(api, namespace, /exceeded quota/);
    await readdress();
    t.ok(await healthy(1));
  });

  t.test('a StatefulSet with volumeClaimTemplates', async (t) => {
    const { deploy, readdress, healthy } = await site('claims');
    const accessModes = ['ReadWriteOnce'];
    await api.create({
      ...ref('PersistentVolume', undefined, 'data'),
      spec: { accessModes, capacity: { storage: '1Gi' }, hostPath: { path: '/data' } },
    });
    await deploy('StatefulSet', 'db', {
      volumeClaimTemplates: [
        { metadata: { name: 'data' }, spec: { accessModes, resources: { requests: { storage: '1Gi' } } } },
      ],
      pods: {
        containers: [
          { name: 'main', image: 'example', volumeMounts: [{ name: 'data', mountPath: '/data' }] },
        ],
      },
    });
    await readdress();
    t.ok(await healthy(1));
  });

  t.test('three replicas with a host port on two nodes', async (t) => {
    const { readdress, pods, namespace, ip } = await site('ports', 2);
    const containers = [{ name: 'main', image: 'example', ports: [{ containerPort: 5473 }] }];
    await api.create(
      workload('Deployment', namespace, 'typha', {
        replicas: 3,
        pods: { containers, nodeSelector: { site: namespace } },
      }),
    );
    const readyAt = (generation) =>
      until('two Ready pods', async () => {
        const ips = (await pods()).filter(isReady).map(({ status }) => status.podIP);
        return ips.sort().join() === [ip(0, generation), ip(1, generation)].join();
      });
    await readyAt(0);
    await readdress();
    await readyAt(1);
    t.equal(removalsIn(plane, namespace).length, 2);
  });

  t.test("twelve nodes, and the canary's cannot start pods", async (t) => {
    const { deploy, readdress, healthy, nodes, ip, namespace } = await site('twelve', 12);
    await deploy('DaemonSet', 'agent');
    const cure = onKubelets('trouble', 'ContainerCreating', 1)({ nodes });
    await kubelets.setIP(nodes[0], ip(0, 1));
    await until('the canary', () => removalsIn(plane, namespace).length === 1, slowly);
    await readdress();
    await until('the other eleven', () => removalsIn(plane, namespace).length === 12, slowly);
    cure();
    t.ok(await healthy(12));
  });

  t.test(
    'a StatefulSet with no Ready pod loses one, though its highest ordinal goes stale first',
    async (t) => {
      const { deploy, healthy, nodes, ip, namespace } = await site('ordered', 4);
      const members = await deploy('StatefulSet', 'db', { replicas: 4 });
      const cure = onKubelets('trouble', 'ImagePullBackOff')({ nodes });
      for (const member of members) await api.patch(member, { status: readyStatus(false) }, '/status');
      for (const { spec } of members.toReversed()) {
        await kubelets.setIP(spec.nodeName, ip(nodes.indexOf(spec.nodeName), 1));
        await server.logged(new RegExp(`Node ${spec.nodeName} went`));
      }
      await server.logged(/ordered\/db-3 .*before ordinal 0 is Ready/);
      t.same(
        removalsIn(plane, namespace).map(({ name }) => name),
        ['db-0'],
      );
      cure();
      t.ok(await healthy(4));
    },
  );

  t.test("a maxUnavailable budget that can never let a DaemonSet's pod go is named as such", async (t) => {
    const { deploy, readdress, healthy, event, namespace } = await site('never', 2);
    await deploy('DaemonSet', 'agent');
    const created = await api.create(budget(namespace, 'agent', { maxUnavailable: 1 }));
    await readdress();
    t.match((await event('StalePodHeld')).message, /agent can never allow an eviction.*minAvailable/);
    await api.patch(created, { spec: { maxUnavailable: null, minAvailable: 1 } });
    t.ok(await healthy(2), 'and the advice works');
  });
});

await t.test('each loses no pod where that could be known, and else only its canary', async (t) => {
  for (const { namespace, event, says } of cases)
    t.ok(await event('StalePodHeld', says), `${namespace}: ${says}`);
  t.same(gone(), EXPECTED);
});

await t.test('restarts cost no further pod', async (t) => {
  const held = await server.metric('stale_pods', { action: 'hold' });
  for (let restarts = 0; restarts < 3; restarts++) {
    await server.stop();
    server = await serve();
    await until(
      'the same holds',
      async () => (await server.metric('stale_pods', { action: 'hold' })) === held,
    );
  }
  t.same(gone(), EXPECTED);
});

await t.test('a replacement that is overdue is reported', async (t) => {
  await until('the gauge', async () => (await server.metric('overdue_replacements')) === 5, slowly);
  const image = cases.find(({ namespace }) => namespace === 'image');
  t.match(await image.event('ReplacementOverdue'), {
    type: 'Warning',
    involvedObject: { kind: 'DaemonSet' },
    message: /ImagePullBackOff/,
  });
  const { code, stdout } = await hostdrift(['check', '-o', 'json', '--kubeconfig', plane.kubeconfig]);
  const { pods, overdue } = JSON.parse(stdout);
  t.same([code, overdue.length], [1, 5]);
  t.same(
    [pods.length, pods.filter(({ action }) => action !== 'hold')],
    [await server.metric('stale_pods'), []],
    "check gives the server's answer",
  );
  const { node } = overdue.find(({ namespace }) => namespace === 'image');
  t.match(
    await hostdrift(['check', '--node', node, '--kubeconfig', plane.kubeconfig]),
    { code: 1, stdout: /^No stale pods.\n\noverdue: Pod image\/app-.* describe pod app-/ },
    'even where no stale pod is left',
  );
  t.same(gone(), EXPECTED);
});

await t.test('once the obstacles have gone, all recover', async (t) => {
  await Promise.all(cases.map(({ cure }) => cure()));
  for (const { healthy, size, namespace } of cases) t.ok(await healthy(size), namespace);
  await until('the gauge', async () => (await server.metric('missing_replacements')) === 0);
});
