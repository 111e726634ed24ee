import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import t from 'tap';
import { createCA, createServing } from '../../src/tls/certificates.ts';
import { CASES, labelOf } from '../admission/labelling-table.ts';
import { CASES as NOTES } from '../admission/validation-table.ts';
import { objectsIn, policyIn, render } from '../support/chart.ts';
import { apiVersionOf, pathOf, ref } from '../support/client.ts';
import { install, startServer } from '../support/hostdrift.ts';
import { sumMetric } from '../support/http.ts';
import { LABEL, node, pod, podSpec, workload } from '../support/objects.ts';
import { ACCOUNT } from '../support/plane.ts';
import { mustRun } from '../support/processes.ts';
import { tool } from '../support/tools.ts';
import { until } from '../support/until.ts';
import { listening } from './faulty-link.ts';
import { clusterFor } from './setup.ts';

const minor = Number(/\d+\.(\d+)/.exec(await mustRun(await tool('kube-apiserver'), ['--version']))[1]);
const policyVersion = minor >= 36 ? 'v1' : minor >= 34 ? 'v1beta1' : undefined;
const apiServerFlags =
  policyVersion === 'v1beta1'
    ? [
        '--feature-gates=MutatingAdmissionPolicy=true',
        '--runtime-config=admissionregistration.k8s.io/v1beta1=true',
      ]
    : [];
const { plane, api } = await clusterFor(t, { installed: false, controllers: false, apiServerFlags });
for (const { stored } of [...CASES, ...NOTES]) if (stored) await api.create(stored);
await install(plane);
let server = await startServer(plane, { args: ['--no-backfill'] });
t.teardown(() => server.stop());

async function dryRun(object, isUpdate) {
  const stored = isUpdate && (await api.get(object));
  // A pod's spec is fixed, and holds more than was sent.
  const spec = stored && object.kind === 'Pod' ? stored.spec : object.spec;
  const path = pathOf(isUpdate ? object : ref(object.kind, object.metadata.namespace));
  const body = { apiVersion: apiVersionOf(object.kind), ...object, spec };
  const { status, headers, text } = await api.raw(isUpdate ? 'PUT' : 'POST', `${path}?dryRun=All`, body);
  return { status, warning: headers.warning ?? '', answer: JSON.parse(text) };
}

/** Resolves to the answer to a dry run, and the number of reviews that it caused. */
async function send(webhook, object, isUpdate) {
  const reviews = () => server.metric('review_duration_seconds_count', { webhook });
  const before = await reviews();
  return { ...(await dryRun(object, isUpdate)), calls: (await reviews()) - before };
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

t.test('a later webhook', async (t) => {
  const ca = await createCA(Date.now());
  const PATCHES = {
    strips: [{ op: 'add', path: '/metadata/labels', value: {} }],
    'turns-on': [{ op: 'add', path: '/spec/hostNetwork', value: true }],
    'keeps-on': [{ op: 'add', path: '/spec/template/spec/hostNetwork', value: true }],
  };
  const webhook = createServer(await createServing(ca, 'other', Date.now()), async (incoming, outgoing) => {
    const { request, ...review } = await json(incoming);
    const patch = btoa(JSON.stringify(PATCHES[request.name]));
    outgoing.setHeader('content-type', 'application/json');
    outgoing.end(
      JSON.stringify({
        ...review,
        response: { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch },
      }),
    );
  });
  const later = await api.create({
    ...ref('MutatingWebhookConfiguration', undefined, 'later'),
    webhooks: [
      {
        name: 'later.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        failurePolicy: 'Ignore',
        clientConfig: { url: `https://${await listening(t, webhook)}`, caBundle: btoa(ca.cert) },
        rules: [
          {
            operations: ['CREATE', 'UPDATE'],
            apiGroups: ['*'],
            apiVersions: ['v1'],
            resources: ['pods', 'daemonsets'],
          },
        ],
        matchConditions: [
          { name: 'named', expression: `request.name in ${JSON.stringify(Object.keys(PATCHES))}` },
        ],
      },
    ],
  });
  t.teardown(() => api.remove(later));
  const turnedOn = await until('the webhook to load', async () => {
    const created = await api.create(pod('default', 'turns-on', { hostNetwork: false }), '?dryRun=All');
    return created.spec.hostNetwork && created;
  });
  const { answer, calls } = await send('mutate', pod('default', 'strips'));
  t.same([labelOf(answer), calls], ['true', 2], 'that drops the label has hostdrift called again');
  // The API server calls again only what it has called, and a pod-network pod causes no call.
  t.equal(labelOf(turnedOn), undefined, 'that turns hostNetwork on leaves the pod to backfill');
  const daemonSet = (hostNetwork) =>
    workload('DaemonSet', 'default', 'keeps-on', { labels: { [LABEL]: 'true' }, pods: { hostNetwork } });
  await api.create(daemonSet(true));
  const applied = await api.replace(daemonSet(false));
  t.same([labelOf(applied), applied.metadata.generation], ['true', 1], 'that keeps it on rolls no workload');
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

t.test(
  'with hostdrift killed, the policy puts the label back, and does nothing else',
  { skip: !policyVersion && 'this API server has no MutatingAdmissionPolicy' },
  async (t) => {
    const rendered = objectsIn(await render({}, undefined, [policyIn(policyVersion)]));
    const items = rendered.filter(({ kind }) => kind.startsWith('MutatingAdmissionPolicy'));
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    await server.stop();
    await plane.kubectl(['apply', '-f', '-'], { input });
    const outcomeOf = async ({ stored, sent }) => {
      const { status, answer } = await dryRun(sent, !!stored);
      return status < 300 ? labelOf(answer) : answer.message;
    };
    const isPutBack = ({ stored, changes, label }) =>
      stored && labelOf(stored) === 'true' && changes && label;
    await until('the policy to load', async () => (await outcomeOf(CASES.find(isPutBack))) === 'true');
    for (const row of CASES)
      t.equal(await outcomeOf(row), isPutBack(row) ? 'true' : labelOf(row.sent), row.name);

    const env = [1, 2].map((n) => ({ name: 'TWICE', value: `${n}` }));
    const own = (labels) =>
      workload('DaemonSet', 'default', 'operated', {
        labels,
        pods: { containers: [{ name: 'a', image: 'a', env }] },
      });
    const { metadata } = await api.create(own({ [LABEL]: 'true' }));
    t.equal(
      (await api.replace(own())).metadata.generation,
      metadata.generation,
      "an operator's write rolls nothing",
    );
    await plane.kubectl(['delete', '-f', '-'], { input });
  },
);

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
  for (const name of ['kube-system', 'hostdrift']) {
    const misspelt = { metadata: { annotations: { 'hostdrift/recovery': 'nevr' } } };
    await t.rejects(
      api.patch(ref('Namespace', undefined, name), misspelt),
      /unknown annotation/,
      `${name} itself is still validated`,
    );
  }
});
