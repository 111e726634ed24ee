import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import which from 'which';
import { serveCommand } from '../../src/flags.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import { CHART, INSTALL_YAML, objectsIn, policyIn, render, renderInstall } from '../support/chart.ts';
import { run, scratchFolder } from '../support/processes.ts';
import { ROOT, tool } from '../support/tools.ts';

const NEEDS_PROMTOOL = { skip: !which.sync('promtool', { nothrow: true }) && 'promtool is not on PATH' };

async function rendered(values, namespace) {
  const objects = objectsIn(await render(values, namespace));
  const byKind = Object.fromEntries(objects.map((object) => [object.kind, object]));
  const pod = byKind.Deployment.spec.template.spec;
  return { ...byKind, objects, pod, container: pod.containers[0] };
}

function flagsOf(args) {
  const command = serveCommand().exitOverride();
  command.parseOptions(args);
  return command.opts();
}

t.test('deploy/install.yaml is the chart, rendered', async (t) => {
  const shipped = readFileSync(INSTALL_YAML, 'utf8');
  t.equal(shipped, await renderInstall(), 'run `npm run manifests` if it is not');
  t.notMatch(
    shipped,
    /caBundle:|kind: (Secret|ConfigMap)\n/,
    'it holds nothing that GitOps would fight over',
  );
  t.equal(shipped.match(/admissions.enforcer\/disabled: "true"/g).length, 2);
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  t.match(objectsIn(readFileSync(join(CHART, 'Chart.yaml'), 'utf8')), [{ version, appVersion: version }]);
  t.match(await run(await tool('helm'), ['lint', '--strict', '--kube-version=1.30.0', CHART]), { code: 0 });
});

t.test("the chart's defaults are the command's, and every flag has a value", async (t) => {
  t.strictSame(flagsOf((await rendered({})).container.args), flagsOf([]));
  const flags = {
    recovery: 'dry-run',
    hold: ['a=b', 'example.com/c='],
    first: ['d=e'],
    excludeNamespaces: ['f', 'g'],
    backfill: false,
    preflight: false,
    maxDeletesPerSecond: 0.5,
    pacing: 'workload',
    logLevel: 'debug',
    host: '::',
    port: 10743,
    healthPort: 10744,
  };
  const { container, Service } = await rendered({
    ...flags,
    settle: '1m30s',
    certificates: { source: 'cert-manager' },
  });
  const parsed = flagsOf(container.args);
  t.strictSame(parsed, { ...flags, settle: 90_000, certDir: container.volumeMounts[0].mountPath });
  const unset = serveCommand()
    .options.map((option) => option.attributeName())
    .filter((name) => !(name in parsed));
  t.same(unset, ['kubeconfig', 'context', 'namespace'], 'but for those that the pod itself answers');
  const port = (name) => container.ports.find((entry) => entry.name === name).containerPort;
  const targets = [
    Service.spec.ports[0].targetPort,
    container.livenessProbe.httpGet.port,
    container.readinessProbe.httpGet.port,
  ];
  t.same(targets.map(port), [10743, 10744, 10744]);
});

t.test('typos are refused', async (t) => {
  const rows = [
    [{ replica: 2 }, /replica/],
    [{ image: { repo: 'x' } }, /repo/],
    [{ recovery: 'dryrun' }, /recovery/],
    [{ settle: 15 }, /settle/],
    [{ hold: ['app'] }, /hold/],
    [{ stamp: 'pod' }, /stamp/],
    [{ port: 9744 }, /must differ/],
    [{ settle: '48h' }, /settle must be at most 24h/],
    [{ certificates: { source: 'provided' } }, /is required/],
  ];
  for (const [values, cause] of rows) await t.rejects(render(values), cause, JSON.stringify(values));
});

t.test('the MutatingAdmissionPolicy takes the latest version that is served', async (t) => {
  const rows = [
    [{}, [], []],
    [{}, ['v1beta1'], ['v1beta1', 'v1beta1']],
    [{}, ['v1', 'v1beta1'], ['v1', 'v1']],
    [{ stamp: 'pods' }, ['v1'], []],
    [{ admission: { mutatingPolicy: false } }, ['v1'], []],
  ];
  for (const [values, served, picked] of rows) {
    const versions = objectsIn(await render(values, undefined, served.map(policyIn)))
      .filter(({ kind }) => kind.startsWith('MutatingAdmissionPolicy'))
      .map(({ apiVersion }) => apiVersion.split('/')[1]);
    t.same(versions, picked, JSON.stringify([values, served]));
  }
});

t.test("someone else's priority class takes the place of the chart's", async (t) => {
  const priorityClassName = 'system-cluster-critical';
  const { pod, PriorityClass, ResourceQuota } = await rendered({ priorityClassName, priorityQuota: true });
  t.same(
    [pod.priorityClassName, PriorityClass, ResourceQuota.spec.scopeSelector.matchExpressions[0].values],
    [priorityClassName, undefined, [priorityClassName]],
  );
});

t.test('values reach the objects', async (t) => {
  const digest = `sha256:${'a'.repeat(64)}`;
  const set = await rendered(
    {
      image: { repository: 'example.com/h', digest },
      replicas: 2,
      apiServer: { host: '10.0.0.1' },
      podMonitor: { enabled: true, labels: { release: 'p' } },
      certificates: { source: 'cert-manager' },
    },
    'other',
  );
  t.match(set, {
    container: { image: `example.com/h@${digest}` },
    pod: {
      topologySpreadConstraints: [{ maxSkew: 1 }],
      volumes: [{ secret: { secretName: set.Certificate.spec.secretName } }],
    },
    PodDisruptionBudget: { spec: { maxUnavailable: 1 } },
    PodMonitor: { metadata: { labels: { release: 'p' } } },
    Certificate: {
      spec: { dnsNames: ['hostdrift.other.svc'], issuerRef: { name: set.Issuer.metadata.name } },
    },
    MutatingWebhookConfiguration: {
      metadata: { annotations: { 'cert-manager.io/inject-ca-from': 'other/hostdrift' } },
    },
  });
  t.same(
    set.container.env.slice(2).map(({ value }) => value),
    ['10.0.0.1', '6443'],
  );
  t.notMatch(
    JSON.stringify([set.Role, set.ClusterRole]),
    /secrets|webhookconfigurations/,
    "others' certificates need no such rights",
  );
});

t.test('the alerts fire when they should', NEEDS_PROMTOOL, async (t) => {
  const cwd = scratchFolder();
  const { PrometheusRule } = await rendered({ alerts: { enabled: true } });
  const series = {
    'hostdrift_stale_pods{action="hold",reason="budget"}': ['0', '1'],
    'hostdrift_stale_pods{action="wait",reason="settling"}': ['0', '1'],
    'hostdrift_watch_silence_seconds{resource="pods"}': ['30', '200'],
    hostdrift_leader: ['1', '0'],
    hostdrift_overdue_replacements: ['0', '1'],
    hostdrift_flapping_nodes: ['0', '1'],
    'hostdrift_certificate_expiry_timestamp_seconds{certificate="ca"}': ['2000000', '500000'],
  };
  const { rules } = PrometheusRule.spec.groups[0];
  const tests = [0, 1].map((unwell) => ({
    interval: '1m',
    input_series: Object.entries(series).map(([series, values]) => ({
      series,
      values: `${values[unwell]}+0x30`,
    })),
    promql_expr_test: rules.map(({ alert }) => ({
      expr: `count(ALERTS{alertname="${alert}",alertstate="firing"})`,
      eval_time: '20m',
      exp_samples: unwell ? [{ labels: '{}', value: 1 }] : [],
    })),
  }));
  writeFileSync(join(cwd, 'rules.yaml'), JSON.stringify(PrometheusRule.spec));
  writeFileSync(join(cwd, 'tests.yaml'), JSON.stringify({ rule_files: ['rules.yaml'], tests }));
  t.equal(rules.length, 7);
  t.match(await run('promtool', ['check', 'rules', 'rules.yaml'], { cwd }), { code: 0 });
  t.match(await run('promtool', ['test', 'rules', 'tests.yaml'], { cwd }), { code: 0 });
});

t.test('the dashboard', async (t) => {
  const { ConfigMap } = await rendered({ dashboard: { enabled: true } });
  t.match(ConfigMap.metadata.labels, { grafana_dashboard: '1' });
  const queries = JSON.parse(ConfigMap.data['hostdrift.json']).panels.flatMap(({ targets }) =>
    targets.map(({ expr }) => expr),
  );
  const series = new Metrics().registry
    .getMetricsAsArray()
    .map(({ name, type }) => (type === 'histogram' ? `${name}_bucket` : name));
  const named = queries.flatMap((query) => query.match(/hostdrift_\w+/g) ?? query);
  t.same(
    named.filter((name) => !series.includes(name)),
    [],
    'names only metrics that exist',
  );

  await t.test('its queries parse', NEEDS_PROMTOOL, async (t) => {
    const cwd = scratchFolder();
    const rules = queries.map((expr, n) => ({ record: `query_${n}`, expr }));
    writeFileSync(join(cwd, 'rules.yaml'), JSON.stringify({ groups: [{ name: 'dashboard', rules }] }));
    t.match(await run('promtool', ['check', 'rules', 'rules.yaml'], { cwd }), {
      code: 0,
      stdout: /13 rules found/,
    });
  });
});
