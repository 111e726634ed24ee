import t from 'tap';
import { CASES, labelOf } from '../admission/labelling-table.ts';
import { CASES as NOTES } from '../admission/validation-table.ts';
import { render } from '../support/chart.ts';
import { apiVersionOf, pathOf, ref } from '../support/client.ts';
import { install, startServer } from '../support/hostdrift.ts';
import { sumMetric } from '../support/http.ts';
import { LABEL, node, pod, podSpec, workload } from '../support/objects.ts';
import { ACCOUNT } from '../support/plane.ts';
import { until } from '../support/until.ts';
import { clusterFor } from './setup.ts';

const { plane, api } = await clusterFor(t, { installed: false, controllers: false });
for (const { stored } of [...CASES, ...NOTES]) if (stored) await api.create(stored);
await install(plane);
let server = await startServer(plane, { args: ['--no-backfill'] });
t.teardown(() => server.stop());

/** Sends an object as a dry run. Resolves to the answer, and the number of reviews that it caused. */
async function send(webhook, object, isUpdate) {
  const reviews = () => server.metric('review_duration_seconds_count', { webhook });
  const before = await reviews();
  const stored = isUpdate && (await api.get(object));
  // A pod's spec is fixed, and holds more than was sent.
  const spec = stored && object.kind === 'Pod' ? stored.spec : object.spec;
  const path = pathOf(isUpdate ? object : ref(object.kind, object.metadata.namespace));
  const body = { apiVersion: apiVersionOf(object.kind), ...object, spec };
  const { status, headers, text } = await api.raw(isUpdate ? 'PUT' : 'POST', `${path}?dryRun=All`, body);
  return {
    status,
    warning: headers.warning ?? '',
    answer: JSON.parse(text),
    calls: (await reviews()) - before,
  };
}

t.test('the match conditions and the code agree with the labelling table', async (t) => {
  for (const { name, stored, sent, label, changes } of CASES) {
    const { status, answer, calls } = await send('mutate', sent, !!stored);
    t.strictSame(status < 300 ? [labelOf(answer), calls] : answer.message, [label, Number(changes)], name);
  }
});

t.test('and with the validation table', async (t) => {
  for (const { name, stored, sent, denial, warning = /^$/, quiet } of NOTES) {
    const result = await send('validate', sent, !!stored);
    const expected = { calls: quiet ? 0 : 1, warning: quiet ? /^$/ : warning, denial: denial ?? /^$/ };
    t.match({ ...result, denial: result.status < 300 ? '' : result.answer.message }, expected, name);
  }
});

t.test(
  "the API server's metrics show no call for what needs nothing, and no condition that failed",
  async (t) => {
    const calls = async () =>
      sumMetric(await plane.metrics(), 'apiserver_admission_webhook_admission_duration_seconds_count');
    const before = await calls();
    const labels = { [LABEL]: 'true' };
    await api.create(pod('default', 'plain', { hostNetwork: false }));
    await api.create(pod('default', 'labelled', {}, { labels }));
    await api.create(workload('Deployment', 'default', 'plain', { pods: { hostNetwork: false } }));
    await api.create(workload('DaemonSet', 'default', 'labelled', { labels }));
    await api.create(pod('hostdrift', 'own-namespace', { serviceAccountName: 'hostdrift' }));
    t.equal(await calls(), before);
    await plane.namespace('kube-system');
    t.equal(labelOf(await api.create(pod('kube-system', 'needs-it'))), 'true', 'kube-system is covered');
    t.equal(await calls(), before + 1);
    t.equal(
      sumMetric(await plane.metrics(), 'apiserver_admission_match_condition_evaluation_errors_total'),
      0,
    );
  },
);

t.test('a review of several MiB, with a __proto__ key, is answered', async (t) => {
  // Each `<` grows to six bytes in the review.
  const containers = [
    { name: 'main', image: 'example', env: [{ name: 'LARGE', value: '<'.repeat(1_300_000) }] },
  ];
  const annotations = { a: '{"__proto__": 1}' };
  const volumes = [
    { name: 'v', csi: { driver: 'example.com', volumeAttributes: JSON.parse('{"__proto__": "x"}') } },
  ];
  const object = {
    kind: 'PodTemplate',
    metadata: { namespace: 'default', name: 'large', annotations },
    template: { spec: podSpec({ containers, volumes }) },
  };
  t.equal(labelOf(await api.create(object, '?dryRun=All')), 'true');
});

t.test('100 node heartbeats cause no call', async (t) => {
  const beating = await api.create(node('beating', '10.0.0.1'));
  await api.create(pod('default', 'on-beating', { nodeName: 'beating' }));
  const from = plane.audit().length;
  for (let n = 0; n < 100; n++) {
    const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date(n * 1000) }];
    await api.patch(beating, { status: { conditions } }, '/status');
  }
  // The watch is in order, so by this line it has dealt with every heartbeat.
  await api.remove(beating);
  await server.logged(/Node beating was deleted/);
  const calls = plane
    .audit()
    .slice(from)
    .filter(({ user }) => user.username === ACCOUNT);
  const onATimer = ({ verb, objectRef }) => verb === 'watch' || objectRef.resource === 'leases';
  t.same(
    calls.filter((call) => !onATimer(call)),
    [],
  );
});

t.test('with hostdrift killed deploys go on, and their pods get the label once it is back', async (t) => {
  await server.stop();
  await plane.namespace('meanwhile');
  const created = await api.create(pod('meanwhile', 'unlabelled'));
  const optedOut = await api.create(pod('meanwhile', 'opted-out', {}, { labels: { [LABEL]: 'false' } }));
  const plain = await api.create(pod('meanwhile', 'plain', { hostNetwork: false }));
  await api.create(
    workload('DaemonSet', 'meanwhile', 'agent', { annotations: { 'hostdrift/recovery': 'nevr' } }),
  );
  const last = await api.create(pod('meanwhile', 'z-last'));
  t.equal(labelOf(created), undefined);

  server = await startServer(plane);
  await until('backfill', async () => labelOf(await api.get(last)));
  const after = await api.get(created);
  t.same([labelOf(after), after.spec, after.metadata.uid], ['true', created.spec, created.metadata.uid]);
  t.same([await api.get(optedOut), await api.get(plain)], [optedOut, plain]);
});

t.test('stamp: pods leaves templates alone, and admission.excludeNamespaces a namespace', async (t) => {
  await install(
    plane,
    await render({ createNamespace: true, stamp: 'pods', admission: { excludeNamespaces: ['kube-system'] } }),
  );
  const label = async (object) => labelOf(await api.create(object, '?dryRun=All'));
  await until('the new configuration', async () => !(await label(pod('kube-system', 'a'))));
  t.same(
    [await label(workload('DaemonSet', 'default', 'a')), await label(pod('default', 'a'))],
    [undefined, 'true'],
  );
});
