// The same steps on three copies of a workload: one that hostdrift never sees, one older than the install,
// and one newer. They must restart the same pods.
import t from 'tap';
import { render } from '../support/chart.ts';
import { apiVersionOf } from '../support/client.ts';
import { install, startServer } from '../support/hostdrift.ts';
import { isReady, LABEL, uidsOf, workload } from '../support/objects.ts';
import { until } from '../support/until.ts';
import { clusterFor } from './setup.ts';

const KINDS = ['Deployment', 'DaemonSet', 'StatefulSet'];
const { plane, api, site } = await clusterFor(t, { installed: false });
await site('nodes', 2);
for (const namespace of ['control', 'older', 'newer']) await plane.namespace(namespace);

function manifests(namespace, image) {
  const pods = { containers: [{ name: 'main', image }] };
  const items = KINDS.map((kind) => ({
    apiVersion: apiVersionOf(kind),
    ...workload(kind, namespace, kind.toLowerCase(), { pods }),
  }));
  // Kubernetes 1.30 requires it.
  items.at(-1).spec.serviceName = 'none';
  return JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
}
const send = (namespace, image, ...args) =>
  plane.kubectl([...args, '-f', '-'], { input: manifests(namespace, image) });

function rolledOut(namespace) {
  const isDone = ({ metadata, spec, status }) =>
    status.observedGeneration === metadata.generation &&
    (status.updatedReplicas ?? status.updatedNumberScheduled) === (spec.replicas ?? 2) &&
    status.currentRevision === status.updateRevision;
  return until(`the rollouts in ${namespace}`, async () => {
    const workloads = (await Promise.all(KINDS.map((kind) => api.list(kind, namespace)))).flat();
    const pods = await api.list('Pod', namespace);
    const wanted = workloads.reduce((sum, { spec }) => sum + (spec.replicas ?? 2), 0);
    const atRest =
      pods.length === wanted && pods.every((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
    return workloads.every(isDone) && atRest && pods;
  });
}

const names = KINDS.map((kind) => `${kind}/${kind}`.toLowerCase());
const undo = (namespace) => plane.kubectl(['-n', namespace, 'rollout', 'undo', ...names]);
const STEPS = {
  're-apply': (namespace) => send(namespace, 'one', 'apply'),
  replace: (namespace) => send(namespace, 'one', 'replace', '--save-config'),
  scale: (namespace) => plane.kubectl(['-n', namespace, 'scale', '--replicas=2', names[0], names[2]]),
  'a new image': (namespace) => send(namespace, 'two', 'apply'),
  undo,
  // Undoing a paused rollout is where a template that gained the label would replace every pod.
  'a new image that never rolls out': async (namespace) => {
    await api.patch(workload('DaemonSet', namespace, 'daemonset'), {
      spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null } },
    });
    await plane.kubectl(['-n', namespace, 'set', 'image', names[1], 'main=three']);
    await until(
      'a third revision',
      async () =>
        (await api.list('ControllerRevision', namespace, '?labelSelector=app=daemonset')).length === 3,
    );
    await plane.kubectl(['-n', namespace, 'rollout', 'undo', names[1]]);
    await api.patch(workload('DaemonSet', namespace, 'daemonset'), {
      spec: { updateStrategy: { type: 'RollingUpdate' } },
    });
  },
  'server-side apply': (namespace) => send(namespace, 'one', 'apply', '--server-side', '--force-conflicts'),
};

async function effectOf(step, namespace) {
  const before = await rolledOut(namespace);
  await step(namespace);
  const after = uidsOf(await rolledOut(namespace));
  const restarted = before
    .filter(({ metadata }) => !after.includes(metadata.uid))
    .map(({ metadata }) => metadata.labels.app);
  const [replicaSets, revisions] = await Promise.all(
    ['ReplicaSet', 'ControllerRevision'].map(async (kind) => (await api.list(kind, namespace)).length),
  );
  return { restarted: restarted.sort(), replicaSets, revisions };
}

t.test('hostdrift restarts no pod and adds no revision', async (t) => {
  for (const namespace of ['control', 'older']) await send(namespace, 'one', 'apply');
  const older = uidsOf(await rolledOut('older'));
  await install(
    plane,
    await render({ createNamespace: true, admission: { excludeNamespaces: ['control'] } }),
  );
  const server = await startServer(plane, { args: ['--exclude-namespaces=control'] });
  t.teardown(() => server.stop());
  await send('newer', 'one', 'apply');

  const allLabelled = async (namespace) =>
    (await rolledOut(namespace)).every(({ metadata }) => metadata.labels[LABEL] === 'true');
  await until('backfill', () => allLabelled('older'));
  t.same(uidsOf(await rolledOut('older')), older, 'the install restarts nothing');

  for (const [name, step] of Object.entries(STEPS)) {
    const [control, ...others] = await Promise.all(
      ['control', 'older', 'newer'].map((namespace) => effectOf(step, namespace)),
    );
    t.same(others, [control, control], `${name}: ${JSON.stringify(control)}`);
  }
  t.same(await Promise.all(['control', 'older', 'newer'].map(allLabelled)), [false, true, true]);
});
