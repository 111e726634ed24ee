import { mkdirSync } from 'node:fs';
import { delimiter, dirname, join, relative } from 'node:path';
import t from 'tap';
import { switchDataOf, modeOf } from '../../src/policy/rules.ts';
import { CHART, INSTALL_YAML, render } from '../support/chart.ts';
import { client, pathOf, ref } from '../support/client.ts';
import {
  install,
  setSwitch,
  spawnServer,
  startServer,
  SWITCH,
  webhookLabels,
  WEBHOOKS,
} from '../support/hostdrift.ts';
import { freePort } from '../support/http.ts';
import { LABEL, pod, uidsOf } from '../support/objects.ts';
import { mustRun } from '../support/processes.ts';
import { ROOT, tool } from '../support/tools.ts';
import { until } from '../support/until.ts';
import { clusterFor } from './setup.ts';

const { plane, api, site } = await clusterFor(t, { installed: false });
const user = await site('user', 2);
const running = uidsOf(await user.deploy('DaemonSet', 'agent'));

const POLICY = ref('ValidatingAdmissionPolicy', undefined, 'hostdrift');
const clusterWide = [
  ...WEBHOOKS,
  POLICY,
  ...['ValidatingAdmissionPolicyBinding', 'ClusterRole', 'ClusterRoleBinding'].map((kind) =>
    ref(kind, undefined, 'hostdrift'),
  ),
];
const bundles = async () =>
  (await Promise.all(WEBHOOKS.map(api.get))).flatMap(({ webhooks }) =>
    webhooks.map(({ clientConfig }) => clientConfig.caBundle),
  );
const ownPods = () => api.list('Pod', 'hostdrift');

async function leavesNoTrace(t) {
  t.notMatch(await plane.kubectl(['get', 'priorityclasses']), /hostdrift/);
  t.same((await Promise.all(clusterWide.map(api.get))).filter(Boolean), [], 'nothing cluster-wide is left');
  t.same(await user.uids(), running, "no user's pod has restarted");
}

t.test('Helm installs, upgrades and uninstalls', async (t) => {
  const env = { KUBECONFIG: plane.kubeconfig, HOME: plane.folder };
  const helm = async (...args) => mustRun(await tool('helm'), [...args, '--namespace=hostdrift'], { env });
  await plane.namespace('hostdrift');
  const notes = await helm('install', 'hostdrift', CHART);
  await t.test('the emergency stop in its notes works, whatever the switch holds', async (t) => {
    const [, command] = /Stop all deletes:\n(.*)/.exec(notes);
    const PATH = dirname(await tool('kubectl')) + delimiter + process.env.PATH;
    const enabled = { recovery: 'enabled' };
    const switches = {
      absent: undefined,
      empty: {},
      enabled: { data: enabled },
      'a misspelt key': { data: { recovry: 'disabled' } },
      'binary data': { binaryData: { recovery: btoa('enabled') } },
      immutable: { data: enabled, immutable: true },
    };
    for (const [name, fields] of Object.entries(switches)) {
      const before = fields && (await api.create({ ...SWITCH, ...fields }));
      for (let times = 0; times < 2; times++) await mustRun('sh', ['-c', command], { env: { ...env, PATH } });
      const after = await api.get(SWITCH);
      t.equal(modeOf('enabled', switchDataOf(after)), 'disabled', name);
      // No switch means `enabled`, however briefly.
      if (before && !before.immutable)
        t.equal(after.metadata.uid, before.metadata.uid, 'and is never absent');
      await api.remove(SWITCH);
    }
  });
  const kubeconfig = plane.writeKubeconfig({ token: await plane.tokenFor('hostdrift', 'hostdrift') });
  const server = await spawnServer(plane, { kubeconfig, port: await freePort() });
  t.teardown(() => server.stop());
  const published = await until('the caBundle', async () => (await bundles()).every(Boolean) && bundles());
  await server.stop('SIGINT');
  await setSwitch(plane, 'disabled');

  await helm('upgrade', 'hostdrift', CHART, '--set=replicas=2,pacing=workload,priorityQuota=true');
  t.same(await bundles(), published, 'an upgrade keeps the caBundle');
  t.same((await api.get(SWITCH)).data, { recovery: 'disabled' }, 'and the switch');
  t.ok(await api.get(ref('PodDisruptionBudget', 'hostdrift', 'hostdrift')));
  await helm('uninstall', 'hostdrift');
  await leavesNoTrace(t);
  await api.remove(SWITCH);
  await until('its pods to go', async () => (await ownPods()).length === 0);
});

t.test('hostdrift preempts no pod that holds its port', async (t) => {
  const containers = [{ name: 'main', image: 'example', ports: [{ containerPort: 9743 }] }];
  const holders = uidsOf(await user.deploy('DaemonSet', 'holder', { pods: { containers } }));
  await plane.kubectl(['apply', '-f', INSTALL_YAML]);
  const verdictOn = ({ status }) => status.conditions?.find(({ reason }) => reason === 'Unschedulable');
  const own = await until("the scheduler's verdict", async () => (await ownPods()).find(verdictOn));
  t.match(verdictOn(own).message, /free ports.*preemptionPolicy=Never/);
  t.same([own.spec.priority, uidsOf(await user.healthy(2, 'holder'))], [1e9, holders]);

  await api.remove(ref('DaemonSet', 'user', 'holder'));
  t.ok(await until('it to take the freed port', async () => (await api.get(own)).spec.nodeName));
  await until('the holders to go', async () => (await user.pods('holder')).length === 0);
});

t.test('every rendering of the chart is valid', async (t) => {
  const values = {
    replicas: 3,
    hold: ['a=b'],
    first: ['c=d'],
    host: '::',
    backfill: false,
    apiServer: { host: '10.0.0.1' },
    podLabels: { a: 'b' },
    podAnnotations: { a: 'b' },
    extraEnv: [{ name: 'A', value: 'b' }],
    certificates: { source: 'provided', provided: { secretName: 'mine', ca: plane.ca } },
  };
  const { code, stderr } = await plane.tryKubectl(
    ['apply', '--dry-run=server', '--validate=strict', '-f', '-'],
    { input: await render(values) },
  );
  t.same([code, stderr], [0, '']);
});

t.test('kubectl installs, where Pod Security would refuse hostNetwork', async (t) => {
  await api.patch(ref('Namespace', undefined, 'hostdrift'), {
    metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'baseline' } },
  });
  await api.remove(ref('Deployment', 'hostdrift', 'hostdrift'));
  await until('its pods to go', async () => (await ownPods()).length === 0);
  await install(plane);
  const [own] = await until('its pod', async () => (await ownPods()).length === 1 && ownPods());
  t.match(own, {
    metadata: { labels: { [LABEL]: 'true' } },
    spec: { hostNetwork: true, dnsPolicy: 'Default', enableServiceLinks: false },
  });
  const server = await startServer(plane);
  t.ok(await webhookLabels(plane));
  await server.stop();
});

t.test('its account is confined', async (t) => {
  const account = client(plane, plane.accountToken);
  const plain = await api.create(
    pod('default', 'plain', { hostNetwork: false }, { labels: { [LABEL]: 'true' } }),
  );
  const host = await api.create(pod('default', 'host', {}, { labels: { app: 'a' } }));
  const optedOut = await api.create(pod('default', 'opted-out', {}, { labels: { [LABEL]: 'false' } }));
  const foreign = await api.create(ref('Secret', 'hostdrift', 'foreign'));
  await api.remove(ref('Secret', 'hostdrift', 'hostdrift-tls'));
  const DRY = '?dryRun=All';
  const patch = (object, change) =>
    account.call('PATCH', pathOf(object) + DRY, change, 'application/strategic-merge-patch+json');
  const labels = (labels) => ({ metadata: { labels } });
  const webhook = (change) =>
    patch(WEBHOOKS[0], { webhooks: [{ name: 'pods.hostdrift.internal', ...change }] });
  const secret = (name, more) =>
    account.create(
      { kind: 'Secret', ...more, metadata: { namespace: 'hostdrift', name, ...more?.metadata } },
      DRY,
    );
  const removePlain = () => account.remove(plain, { dryRun: ['All'] });
  await until('the policy to load', () =>
    removePlain().then(
      () => false,
      () => true,
    ),
  );

  const refused = [
    ['delete a pod-network pod', removePlain, /only host-network pods/],
    [
      'change an image',
      () => patch(host, { spec: { containers: [{ name: 'main', image: 'other' }] } }),
      /nothing in a pod/,
    ],
    ['change another label', () => patch(host, labels({ app: 'b' })), /nothing in a pod/],
    ['add another label', () => patch(host, labels({ more: 'true' })), /nothing in a pod/],
    ['remove a label', () => patch(host, labels({ app: null })), /nothing in a pod/],
    ['override an opt-out', () => patch(optedOut, labels({ [LABEL]: 'true' })), /nothing in a pod/],
    ['annotate', () => patch(host, { metadata: { annotations: { a: 'b' } } }), /may not change annotations/],
    [
      'add a finalizer',
      () => patch(host, { metadata: { finalizers: ['example.com/a'] } }),
      /may not change annotations/,
    ],
    ['create a pod', () => account.create(pod('default', 'new')), /only as a dry run/],
    ['read another Secret', () => account.get(foreign), /forbidden/],
    ['list Secrets', () => account.list('Secret', 'hostdrift'), /forbidden/],
    [
      'read a namesake Secret elsewhere',
      () => account.get(ref('Secret', 'default', 'hostdrift-tls')),
      /forbidden/,
    ],
    ['create another Secret', () => secret('other'), /only its own Secret/],
    [
      "mint an account's token",
      () =>
        secret('hostdrift-tls', {
          type: 'kubernetes.io/service-account-token',
          metadata: { annotations: { 'kubernetes.io/service-account.name': 'default' } },
        }),
      /only its own Secret/,
    ],
    ['throw its own switch', () => account.create(SWITCH, DRY), /no ConfigMap but its state/],
    ['make a webhook fail closed', () => webhook({ failurePolicy: 'Fail' }), /but the caBundle/],
    ['drop its conditions', () => webhook({ matchConditions: null }), /but the caBundle/],
    ['redirect it', () => webhook({ clientConfig: { service: { name: 'other' } } }), /but the caBundle/],
  ];
  for (const [name, attempt, cause] of refused) await t.rejects(attempt(), cause, `it cannot ${name}`);
  await t.resolves(patch(host, labels({ [LABEL]: 'true' })), 'it can add its label');
  await t.resolves(account.remove(host, { dryRun: ['All'] }), 'and delete a host-network pod');
  await t.resolves(account.create(pod('default', 'new'), DRY), 'and create one as a dry run');
  await t.resolves(api.remove(plain), 'others are not confined');
});

t.test('install.yaml is a Kustomize base, and kubectl upgrades and uninstalls', async (t) => {
  const published = await bundles();
  mkdirSync(plane.file('overlay'));
  const resources = [relative(plane.file('overlay'), join(ROOT, 'deploy'))];
  plane.file(
    'overlay/kustomization.yaml',
    JSON.stringify({ resources, images: [{ name: 'hostdrift', newName: 'example.com/hostdrift' }] }),
  );
  await api.remove(ref('Service', 'hostdrift', 'hostdrift'));
  await plane.kubectl(['apply', '-k', plane.file('overlay')]);
  const { spec } = await api.get(ref('Deployment', 'hostdrift', 'hostdrift'));
  t.match(spec.template.spec.containers[0].image, /^example.com\/hostdrift:/);
  t.same(await bundles(), published, 'an upgrade keeps the caBundle');
  await plane.kubectl(['delete', '--wait=false', '-f', INSTALL_YAML]);
  await leavesNoTrace(t);
});
