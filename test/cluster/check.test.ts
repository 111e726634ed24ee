import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { delimiter } from 'node:path';
import t from 'tap';
import { render } from '../support/chart.ts';
import { ref } from '../support/client.ts';
import { hostdrift, install, setSwitch, startServer } from '../support/hostdrift.ts';
import { freePort } from '../support/http.ts';
import { budget, ipStatus, LABEL, pod, uidsOf, workload } from '../support/objects.ts';
import { until } from '../support/until.ts';
import { clusterFor } from './setup.ts';

const { plane, api, site } = await clusterFor(t, { installed: false, readyAfterMs: 300 });
const check = (args = [], env = {}) =>
  hostdrift(['check', ...args], { env: { KUBECONFIG: plane.kubeconfig, ...env } });

async function accountThatMay(name, rules) {
  await api.create(ref('ServiceAccount', 'default', name));
  await api.create({
    ...ref('ClusterRole', undefined, name),
    rules: rules.map((rule) => ({ apiGroups: [''], ...rule })),
  });
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name };
  await api.create({
    ...ref('ClusterRoleBinding', undefined, name),
    roleRef,
    subjects: [{ kind: 'ServiceAccount', namespace: 'default', name }],
  });
  return plane.writeKubeconfig({ token: await plane.tokenFor('default', name) });
}

const NONE = { code: 0, stdout: 'No stale pods.\n', stderr: '' };

t.test('it works with what works for kubectl', async (t) => {
  t.jobs = 2;
  const { token, file } = plane;
  const json = (name, config) => file(name, JSON.stringify(config));
  const cluster = { server: plane.url, 'certificate-authority': 'apiserver.crt' };
  const context = { name: 'test', context: { cluster: 'test', user: 'test' } };
  mkdirSync(file('bin'));
  const plugin = `#!/bin/sh\ncase "$KUBERNETES_EXEC_INFO" in *authentication.k8s.io/v1*) ;; *) exit 1 ;; esac
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$TOKEN'"}}'`;
  writeFileSync(file('bin/plugin'), plugin, { mode: 0o755 });
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1',
    command: './bin/plugin',
    interactiveMode: 'Never',
    env: [{ name: 'TOKEN', value: token }],
  };
  file('token.txt', `${token}\n`);

  let tunnels = 0;
  const proxy = createServer().on('connect', (_request, socket) => {
    tunnels++;
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    const upstream = connect(plane.port, '127.0.0.1').on('error', () => {});
    socket
      .on('error', () => {})
      .pipe(upstream)
      .pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
  const proxyURL = `http://127.0.0.1:${proxy.address().port}`;
  const behindProxy = { server: 'https://cluster.invalid', 'tls-server-name': 'kubernetes' };

  const yaml = `current-context: test\ncontexts:\n- name: test\n  context: {cluster: test, user: test}\nclusters:\n- name: test\n  cluster: ${JSON.stringify(cluster)}\nusers:\n- name: test\n  user: {token: ${token}}\n`;
  const rows = {
    'several files, of which the first to name something wins': {
      KUBECONFIG: [
        file('missing'),
        file('empty', ''),
        json('first', {
          'current-context': 'test',
          contexts: [context],
          users: [{ name: 'test', user: { token } }],
        }),
        json('second', {
          'current-context': 'other',
          contexts: [{ name: 'incomplete', context: { cluster: '' } }],
          clusters: [{ name: 'test', cluster }],
          users: [{ name: 'test', user: { token: 'wrong' } }],
        }),
      ].join(delimiter),
    },
    'a BOM and CRLF': { KUBECONFIG: file('windows', `\ufeff${yaml.replaceAll('\n', '\r\n')}`) },
    'an exec plugin beside the file': { KUBECONFIG: plane.writeKubeconfig({ exec }) },
    'a token file': { KUBECONFIG: plane.writeKubeconfig({ tokenFile: 'token.txt' }) },
    impersonation: {
      KUBECONFIG: plane.writeKubeconfig({ token, as: 'someone', 'as-groups': ['system:masters'] }),
    },
    'proxy-url': { KUBECONFIG: plane.writeKubeconfig({ token }, { ...behindProxy, 'proxy-url': proxyURL }) },
    HTTPS_PROXY: {
      KUBECONFIG: plane.writeKubeconfig({ token }, behindProxy),
      HTTPS_PROXY: proxyURL,
      https_proxy: proxyURL,
    },
  };
  for (const [name, env] of Object.entries(rows)) t.same(await check([], env), NONE, name);
  const lister = await accountThatMay('lister', [{ resources: ['pods', 'nodes'], verbs: ['list'] }]);
  t.match(
    await check([], { KUBECONFIG: lister }),
    {
      code: 0,
      stdout:
        /^No stale pods.\n\nNot looked at.*Namespaces.*PodDisruptionBudgets.*Lease.*stored state.*switch/,
    },
    'with only the right to list, it says what it could not look at',
  );
  t.ok(tunnels >= 2);
});

t.test('when it cannot tell, it says why in one line and exits 2', async (t) => {
  const { token } = plane;
  const rows = [
    [plane.writeKubeconfig({ token }, { server: `https://127.0.0.1:${await freePort()}` }), /ECONNREFUSED/],
    [plane.writeKubeconfig({ exec: { command: 'echo', args: ['SECRET'] } }), /its plugin printed no JSON/],
    [plane.writeKubeconfig({ token: 'wrong' }), /does not accept these credentials/],
    [plane.writeKubeconfig({ token }, { 'certificate-authority': undefined }), /self-signed certificate/],
    [
      plane.writeKubeconfig({ exec: { command: 'no-such-plugin' } }),
      /no credentials for user "test".*no-such-plugin/,
    ],
    [
      await accountThatMay('half', [{ resources: ['pods'], verbs: ['list'] }]),
      /cannot list nodes: permission denied/,
    ],
  ];
  for (const [KUBECONFIG, cause] of rows) {
    const result = await check([], { KUBECONFIG });
    t.match(result, { code: 2, stdout: /^$/, stderr: /^hostdrift: .*\n$/ });
    t.match(result.stderr, cause);
  }
});

const vip = await site('vip');

t.test('without an install, it reports unlabelled pods that hold a virtual IP', async (t) => {
  const [agent] = await vip.deploy('DaemonSet', 'agent');
  const annotations = { 'kubernetes.io/config.mirror': 'x' };
  const mirror = await api.create(pod('vip', 'mirror', { nodeName: vip.nodes[0] }, { annotations }));
  await vip.healthy(2);
  for (const object of [agent, mirror])
    await api.patch(object, { status: ipStatus('10.0.0.100') }, '/status');
  const before = await vip.pods();

  const { code, stdout } = await check(['-o', 'JSON']);
  const place = { namespace: 'vip', node: 'vip-0', podIPs: ['10.0.0.100'], nodeIPs: [vip.ip(0)] };
  const { detail } = JSON.parse(stdout).pods[1];
  t.equal(code, 1);
  t.match(detail, /on vip-0: systemctl restart kubelet && crictl stop .*io.kubernetes.pod.uid=x/);
  t.strictSame(JSON.parse(stdout), {
    pods: [
      { ...place, name: agent.metadata.name, action: 'evict', reason: 'stale' },
      { ...place, name: 'mirror', action: 'hold', reason: 'static-pod', detail },
    ],
    overdue: [],
    excluded: 0,
  });
  t.match(await check(), {
    code: 1,
    stdout:
      /^NAMESPACE .*\nvip +agent-.* evict +stale\nvip +mirror .* hold +static-pod\n\nstatic-pod: .*Restart the kubelet/,
  });
  t.match(await check(['--exclude-namespaces', ' Default, VIP ']), {
    code: 0,
    stdout: /^No stale pods.\n\nLeft out .*: 2 stale pods/,
  });
  t.same(await check([], { HOSTDRIFT_NO_BACKFILL: 'True' }), NONE);
  t.match(await check(['--fix', '--recovery=dry-run', '--settle=0']), {
    code: 1,
    stdout: /agent-.* evict[^]*dry-run/,
  });
  t.same(await vip.pods(), before, 'and changes nothing');
});

t.test('--preview and --node', async (t) => {
  const { deploy, nodes, namespace, pods, ip } = await site('preview', 2);
  await deploy('DaemonSet', 'agent');
  await deploy('Deployment', 'osd', { replicas: 2 });
  const guard = await api.create(budget(namespace, 'osd', { maxUnavailable: 0 }));
  const before = await pods();
  const { code, stdout } = await check(['--preview', '--node', nodes[0].toUpperCase(), '-o', 'json']);
  t.equal(code, 0);
  t.match(JSON.parse(stdout).pods, {
    length: 2,
    0: { name: /^agent/, node: nodes[0], nodeIPs: [ip(0)], action: 'evict' },
    1: {
      name: /^osd/,
      action: 'hold',
      reason: 'budget',
      detail: /PodDisruptionBudget osd .*kubectl -n preview delete pod osd-/,
    },
  });
  t.same(await pods(), before, 'it changes nothing');
  t.same(await check(['--node', nodes[0]]), NONE, "other nodes' stale pods are left out");
  t.match(await check(['--fix', '--node', nodes[0]]), { code: 0, stdout: NONE.stdout });
  const setReady = (status) =>
    api.patch(
      ref('Node', undefined, nodes[1]),
      { status: { conditions: [{ type: 'Ready', status }] } },
      '/status',
    );
  await setReady('Unknown');
  t.match(await check(['--node', nodes[1]]), {
    code: 0,
    stdout: /Not judged, as their Node is silent.*: 2 pods/,
  });
  await setReady('True');
  t.match(await check(['--node', 'nowhere']), { code: 2, stderr: /there is no node nowhere/ });
  t.match(await check(['--preview', '--fix']), { code: 2, stderr: /cannot be used with/ });

  await deploy('ReplicaSet', 'many', { replicas: 50 });
  t.match(
    (await check(['--preview'])).stdout,
    /NAMESPACE +WORKLOAD +PODS +ACTION +REASON\n[^]*preview +ReplicaSet\/many +50 +evict +stale\n/,
  );
  await api.remove(guard);
});

t.test('--fix', async (t) => {
  t.match(await check(['--fix', '--namespace=vip']), { code: 2, stderr: /it selects no pods/ });
  const reader = await accountThatMay('reader', [
    { resources: ['pods', 'nodes', 'namespaces', 'configmaps'], verbs: ['get', 'list', 'watch'] },
  ]);
  const refused = await check(['--fix', '--settle=0', '--log-level=silent'], { KUBECONFIG: reader });
  t.match(refused, {
    code: 2,
    stderr:
      /^Going by this command's flags alone.*\nhostdrift: cannot create pods\/eviction: permission denied.*\n$/,
  });

  const { deploy, readdress, healthy, namespace } = await site('fix', 3);
  await deploy('DaemonSet', 'agent');
  await deploy('Deployment', 'relay', { replicas: 3 });
  await api.create(budget(namespace, 'relay', { maxUnavailable: 1 }));
  await readdress();
  const { code, stdout, stderr } = await check(['--fix', '--settle=1s', '-o', 'json']);
  t.match(
    [code, JSON.parse(stdout).pods],
    [1, { length: 1, 0: { name: 'mirror' } }],
    'it exits by what is left',
  );
  t.equal(stderr.match(/Evicted it/g).length, 7, 'and shows its progress');
  t.notOk((await healthy(6)).some(({ metadata }) => metadata.labels[LABEL]));

  await api.remove(ref('Pod', 'vip', 'mirror'), { gracePeriodSeconds: 0 });
  await vip.readdress();
  t.match(await check(['--fix', '--settle=0']), { code: 0, stdout: NONE.stdout });
});

t.test('--fix gives up on a budget of zero', async (t) => {
  const { deploy, readdress, healthy, namespace } = await site('guarded', 2);
  await deploy('Deployment', 'osd', { replicas: 2 });
  await api.create(budget(namespace, 'osd', { maxUnavailable: 0 }));
  await readdress();
  t.match(await check(['--fix', '--settle=0']), { code: 1, stdout: /osd-.* hold +budget/ });
  await readdress(0);
  t.ok(await healthy(2));
});

t.test("--fix leaves hostdrift's own pod for last, and a cordon costs it nothing", async (t) => {
  const { deploy, readdress, healthy, nodes, namespace } = await site('home');
  await setSwitch(plane, 'enabled', namespace);
  await deploy('Deployment', 'a-hostdrift', { labels: { 'app.kubernetes.io/name': 'hostdrift' } });
  await deploy('DaemonSet', 'z-agent');
  const cordon = (unschedulable) => api.patch(ref('Node', undefined, nodes[0]), { spec: { unschedulable } });
  const fix = () => check(['--fix', '--settle=0', '--namespace', namespace]);
  await readdress();
  t.match(await fix(), { code: 0, stderr: /z-agent.*Evicted[^]*a-hostdrift.*Evicted/ });
  const { stdout } = await hostdrift(['history', '--namespace', namespace, '--kubeconfig', plane.kubeconfig]);
  t.match(stdout, /z-agent.* after \d+s\n.*a-hostdrift.* after \d+s\n$/, 'and stores what it did');
  await cordon(true);
  await readdress(2);
  t.match(await fix(), { code: 1, stdout: /a-hostdrift.* hold +not-replaceable/ });
  await cordon(false);
  t.match(await fix(), { code: 0 });
  await healthy(2);
});

t.test('it says why hostdrift has no pod that runs', async (t) => {
  const namespace = await plane.namespace('refused');
  const kubectl = (...args) => plane.kubectl(['-n', namespace, ...args]);
  const enforce = (level) =>
    kubectl('label', '--overwrite', 'namespace', namespace, `pod-security.kubernetes.io/enforce=${level}`);
  const says = (pattern) =>
    until(`check to say ${pattern}`, async () =>
      pattern.test((await check(['--namespace', namespace])).stdout),
    );
  const containers = [{ name: 'hostdrift', image: 'example', ports: [{ containerPort: 9743 }] }];
  const full = await site('full');
  await full.deploy('DaemonSet', 'squatter', { pods: { containers } });
  await enforce('baseline');
  const pods = { containers, nodeSelector: { site: 'full' } };
  await api.create(
    workload('Deployment', namespace, 'hostdrift', {
      pods,
      labels: { 'app.kubernetes.io/name': 'hostdrift' },
    }),
  );
  t.ok(
    await says(
      /not running: .*violates PodSecurity.*kubectl label --overwrite namespace refused pod-security.kubernetes.io\/enforce=privileged/,
    ),
  );
  await enforce('privileged');
  await kubectl('rollout', 'restart', 'deployment/hostdrift');
  t.ok(await says(/not running: .*free ports.*port and healthPort/));
});

t.test('with an install', async (t) => {
  await install(
    plane,
    await render({
      createNamespace: true,
      recovery: 'dry-run',
      extraEnv: [{ name: 'HOSTDRIFT_HOLD', value: 'app=agent' }],
    }),
  );
  t.match(await check(), { code: 0, stdout: /does NOT reach the webhook/ });
  const server = await startServer(plane, { args: ['--recovery=disabled'] });
  t.teardown(() => server.stop());
  t.match(await check(), { code: 0, stdout: /The API server reaches the webhook/ });
  t.match(await check(['--fix', '--namespace=vip']), {
    code: 2,
    stderr: /own namespace, which is hostdrift/,
  });

  await vip.deploy('DaemonSet', 'other');
  const before = uidsOf(await vip.healthy(2));
  await vip.readdress(2);
  t.match(
    await check(['--fix', '--settle=0']),
    { code: 1, stdout: /Recovery is set to dry-run/ },
    "--fix takes the server's flags",
  );
  await setSwitch(plane, 'disabled');
  t.match(await check(['--fix', '--settle=0', '--recovery=enabled']), {
    code: 1,
    stdout: /Recovery is set to disabled/,
  });
  t.same(await vip.uids(), before, '--fix obeys the switch');
  await setSwitch(plane, 'enabled');
  t.match(
    await check(['--fix', '--settle=0', '--recovery=enabled']),
    { code: 1, stdout: /REASON\nvip +agent-.* hold +opted-out\n\n/ },
    "and the server's --hold",
  );
  await until('the other pod to be replaced', () => vip.healthy(1, 'other'));
});
