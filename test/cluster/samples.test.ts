// Real projects' manifests, which are not part of this one: TEST_SAMPLES_DIR names the folder that holds them.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { objectsIn } from '../support/chart.ts';
import { ref } from '../support/client.ts';
import { hostdrift, install, startServer } from '../support/hostdrift.ts';
import { isReady, LABEL, uidsOf, workload } from '../support/objects.ts';
import { ROOT } from '../support/tools.ts';
import { until } from '../support/until.ts';
import { clusterFor, removalsIn } from './setup.ts';

const SAMPLES = process.env.TEST_SAMPLES_DIR ?? join(ROOT, '../shared/samples');
const CALICO = join(SAMPLES, 'calico-typha.yaml');
const skip = !existsSync(CALICO) && 'TEST_SAMPLES_DIR does not hold the manifests of Calico and others';
const NODES = [1, 2, 3];

async function calicoOn(t, options) {
  const cluster = await clusterFor(t, { installed: false, ...options });
  const { plane, api, kubelets } = cluster;
  for (const n of NODES) await kubelets.addNode(`node-${n}`, `10.0.0.${n}`);
  await plane.kubectl(['apply', '-f', CALICO]);
  await api.patch(ref('Deployment', 'kube-system', 'calico-typha'), { spec: { replicas: 3 } });
  const pods = (count, net) =>
    until(
      `${count} Ready pods in ${net}`,
      async () => {
        const found = await api.list('Pod', 'kube-system');
        const right = (pod) => isReady(pod) && (!pod.spec.hostNetwork || pod.status.podIP.startsWith(net));
        return found.length === count && found.every(right) && found;
      },
      { seconds: 90 },
    );
  const readdress = () =>
    Promise.all(
      [...kubelets.nodes].map(([name, { ip }]) => kubelets.setIP(name, ip.replace('10.0.0', '10.0.9'))),
    );
  return { ...cluster, pods, readdress };
}

t.jobs = 2;

t.test('Calico, with default settings', { skip }, async (t) => {
  const typhas = new Map();
  let fewestReady = Infinity;
  const onPod = (pod) => {
    if (!pod.metadata.name.startsWith('calico-typha')) return;
    typhas.set(pod.metadata.uid, isReady(pod) && !pod.metadata.deletionTimestamp);
    fewestReady = Math.min(fewestReady, [...typhas.values()].filter(Boolean).length);
  };
  const { plane, api, pods, readdress } = await calicoOn(t, { readyAfterMs: 2000, onPod });
  const before = await pods(7, '10.0.0.');
  const files = readdirSync(SAMPLES).filter((name) => name.endsWith('.yaml'));
  const workloads = files
    .flatMap((name) => objectsIn(readFileSync(join(SAMPLES, name), 'utf8')))
    .filter(({ spec }) => spec?.template);
  for (const { metadata } of workloads) await plane.namespace(metadata.namespace);
  const storedAs = async (object) => {
    const { metadata, spec } = await api.create(
      { ...object, metadata: { ...object.metadata, name: 'copy' } },
      '?dryRun=All',
    );
    return { labels: metadata.labels, annotations: metadata.annotations, spec };
  };
  const plain = await Promise.all(workloads.map(storedAs));

  await install(plane);
  const server = await startServer(plane);
  t.teardown(() => server.stop());
  await until(
    'backfill',
    async () => (await api.list('Pod', 'kube-system', `?labelSelector=${LABEL}=true`)).length === 6,
  );
  t.same(uidsOf(await pods(7, '10.0.0.')), uidsOf(before), 'the install restarts nothing');

  fewestReady = Infinity;
  const changedAt = Date.now();
  await readdress();
  await until('check to see six stale pods', async () => {
    const { stdout } = await hostdrift(['check', '-o', 'json', '--kubeconfig', plane.kubeconfig]);
    return JSON.parse(stdout).pods.filter(({ action }) => action === 'evict').length === 6;
  });
  const after = uidsOf(await pods(7, '10.0.9.'));
  const endpoints = async () =>
    (await api.list('EndpointSlice', 'kube-system'))
      .flatMap((slice) => slice.endpoints)
      .flatMap(({ addresses }) => addresses)
      .sort()
      .join();
  await until("Typha's endpoints", async () => (await endpoints()) === '10.0.9.1,10.0.9.2,10.0.9.3');
  for (const { how, name, at } of removalsIn(plane, 'kube-system'))
    t.comment(`${((at - changedAt) / 1000).toFixed(1)} s: ${how} ${name}`);
  t.comment(
    `${((Date.now() - changedAt) / 1000).toFixed(1)} s: Typha's EndpointSlice holds ${await endpoints()}`,
  );
  const replaced = before.filter(({ metadata }) => !after.includes(metadata.uid));
  t.same(
    uidsOf(replaced),
    uidsOf(before.filter(({ spec }) => spec.hostNetwork)),
    'exactly the host-network pods are replaced',
  );
  t.equal(removalsIn(plane, 'kube-system').length, 6);
  t.equal(fewestReady, 2, "Typha's budget is respected");

  for (const [n, object] of workloads.entries()) {
    const { spec } = plain[n];
    if (spec.template.spec.hostNetwork) spec.template.metadata.labels[LABEL] = 'true';
    t.strictSame(
      await storedAs(object),
      plain[n],
      `${object.metadata.name} changes in nothing but the label`,
    );
  }
  for (const name of files)
    t.equal((await plane.tryKubectl(['apply', '-f', join(SAMPLES, name)])).code, 0, `${name} applies`);
});

t.test('Calico and a Windows DaemonSet, paced, with Typha first', { skip }, async (t) => {
  const { plane, api, kubelets, pods, readdress } = await calicoOn(t);
  const windows = { 'kubernetes.io/os': 'windows' };
  for (const n of [4, 5]) await kubelets.addNode(`node-${n}`, `10.0.0.${n}`, { labels: windows });
  await api.create(
    workload('DaemonSet', 'kube-system', 'windows', {
      pods: { nodeSelector: windows, securityContext: { windowsOptions: { hostProcess: true } } },
    }),
  );
  await pods(9, '10.0.0.');
  await install(plane);
  const server = await startServer(plane, {
    args: ['--pacing', 'workload', '--first', 'k8s-app=calico-typha', '--settle=1s'],
  });
  t.teardown(() => server.stop());

  await readdress();
  await pods(9, '10.0.9.');
  const removals = removalsIn(plane, 'kube-system');
  const roundsOf = (prefix) =>
    removals
      .filter(({ name }) => name.startsWith(prefix))
      .map(({ at }) => Math.round((at - removals[0].at) / 10_000));
  t.same(['calico-typha', 'calico-node', 'windows'].map(roundsOf), [
    [0, 1, 2],
    [3, 4, 5],
    [3, 4],
  ]);
});
