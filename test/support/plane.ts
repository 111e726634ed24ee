// A real control plane: etcd, the API server, the controller manager and the scheduler.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { openSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { client, ref } from './client.ts';
import { freePort } from './http.ts';
import { mustRun, run, scratchFolder, start } from './processes.ts';
import { tool } from './tools.ts';
import { until } from './until.ts';

export const ACCOUNT = 'system:serviceaccount:hostdrift:hostdrift';

/** No kubelet sends heartbeats here, so the controller that would mind that is left out. */
const CONTROLLERS = [
  'daemonset',
  'deployment',
  'replicaset',
  'replicationcontroller',
  'statefulset',
  'job',
  'disruption',
  'endpointslice',
  'garbagecollector',
  'namespace',
  'serviceaccount',
  'resourcequota',
  'persistentvolume-binder',
];

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'Metadata', users: [ACCOUNT] },
    {
      level: 'Metadata',
      verbs: ['patch', 'update'],
      resources: [{ group: '', resources: ['nodes/status'] }],
    },
  ],
};

/** Where a plane runs unless it is told otherwise: on free loopback ports, for simulated kubelets. */
const loopback = async (folder) => ({
  address: '127.0.0.1',
  port: await freePort(),
  logs: folder,
  command: (program, args) => [program, args],
  apiServerFlags: ['--bind-address=127.0.0.1', '--disable-admission-plugins=TaintNodesByCondition'],
  controllerFlags: [`--controllers=${CONTROLLERS}`],
});

/** `site` has the fields of `loopback`, and may add a `socketPath` to the API server and more `tokens`. */
export async function startPlane({ controllers = true, apiServerFlags = [], site = undefined } = {}) {
  const folder = scratchFolder();
  site ??= await loopback(folder);
  const { address, port, socketPath, command, tokens = [] } = site;
  const logOf = (name) => join(site.logs, `${name}.log`);
  const file = (name, content) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  const running = new Map();
  async function launch(name, args) {
    const log = openSync(logOf(name), 'a');
    // Collecting less often leaves more of the cores to what is being tested.
    const env = { GOGC: '400', GOMEMLIMIT: '6GiB' };
    running.set(name, start(...command(await tool(name), args), { env, stdio: ['ignore', log, log] }));
  }
  const started = (name, condition) =>
    until(`${name} to start`, condition, { seconds: 120 }).catch((error) => {
      throw new Error(`${error.message}\n${readFileSync(logOf(name), 'utf8').slice(-2000)}`);
    });

  const [etcdURL, peerURL] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const tokenKey = file('tokens.key', privateKey.export({ type: 'sec1', format: 'pem' }));
  const tokenFile = file('tokens.csv', [`${token},admin,admin,system:masters`, ...tokens].join('\n'));
  // The one that came with the API server, as another on PATH may be too old for it.
  const env = { ...process.env, TEST_BIN_DIR: dirname(await tool('kube-apiserver')) };
  const kubectlPath = await tool('kubectl', { env });
  const kubectl = (args) =>
    command(kubectlPath, ['--kubeconfig', plane.kubeconfig, '--cache-dir', file('kubectl'), ...args]);

  const plane = {
    folder,
    file,
    port,
    token,
    socketPath,
    url: `https://${address}:${port}`,

    /** Its data is in `file('etcd')`. */
    startEtcd: () =>
      launch('etcd', [
        `--data-dir=${file('etcd')}`,
        `--listen-client-urls=${etcdURL}`,
        `--advertise-client-urls=${etcdURL}`,
        `--listen-peer-urls=${peerURL}`,
        '--unsafe-no-fsync',
      ]),
    stopEtcd: () => running.get('etcd').stop('SIGTERM'),

    async startApiServer() {
      await launch('kube-apiserver', [
        `--etcd-servers=${etcdURL}`,
        `--advertise-address=${address}`,
        '--endpoint-reconciler-type=none',
        `--secure-port=${port}`,
        `--cert-dir=${folder}`,
        `--token-auth-file=${tokenFile}`,
        '--authorization-mode=Node,RBAC',
        '--allow-privileged',
        '--service-cluster-ip-range=10.96.0.0/16',
        '--service-account-issuer=https://kubernetes.default.svc',
        `--service-account-key-file=${tokenKey}`,
        `--service-account-signing-key-file=${tokenKey}`,
        `--audit-policy-file=${file('audit.json', JSON.stringify(AUDIT_POLICY))}`,
        `--audit-log-path=${file('audit.log')}`,
        '--audit-log-maxsize=2000',
        ...site.apiServerFlags,
        ...apiServerFlags,
      ]);
      await started('kube-apiserver', async () => {
        plane.ca = readFileSync(file('apiserver.crt'), 'utf8');
        plane.api = client(plane, token);
        return (await plane.api.raw('GET', '/readyz')).status === 200;
      });
    },
    killApiServer: () => running.get('kube-apiserver').stop(),

    writeKubeconfig(user, cluster = {}) {
      const config = {
        'current-context': 'test',
        contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
        clusters: [
          {
            name: 'test',
            cluster: { server: plane.url, 'certificate-authority': file('apiserver.crt'), ...cluster },
          },
        ],
        users: [{ name: 'test', user }],
      };
      return file(
        `${randomUUID()}.kubeconfig`,
        JSON.stringify({ apiVersion: 'v1', kind: 'Config', ...config }),
      );
    },
    async tokenFor(namespace, account, spec = {}) {
      const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`;
      return (await plane.api.call('POST', path, { spec })).status.token;
    },

    kubectl: (args, options) => mustRun(...kubectl(args), options),
    tryKubectl: (args, options) => run(...kubectl(args), options),
    metrics: async () => (await plane.api.raw('GET', '/metrics')).text,
    /** hostdrift's calls, and everyone's writes to a Node's status. */
    audit: () =>
      readFileSync(file('audit.log'), 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),

    /** Resolves when pods can be created in it. */
    async namespace(name) {
      for (const object of [ref('Namespace', undefined, name), ref('ServiceAccount', name, 'default')]) {
        await plane.api.create(object).catch((error) => {
          if (error.status !== 409) throw error;
        });
      }
      return name;
    },
    stop: () => Promise.all([...running.values()].map((child) => child.stop())),
  };

  await plane.startEtcd();
  await plane.startApiServer();
  plane.kubeconfig = plane.writeKubeconfig({ token });
  if (controllers) {
    const shared = [
      `--kubeconfig=${plane.kubeconfig}`,
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=500',
      '--kube-api-burst=500',
    ];
    await launch('kube-scheduler', shared);
    await launch('kube-controller-manager', [
      ...shared,
      ...site.controllerFlags,
      `--root-ca-file=${file('apiserver.crt')}`,
      `--flex-volume-plugin-dir=${file('flex')}`,
    ]);
    await started('kube-controller-manager', () =>
      plane.api.get(ref('ServiceAccount', 'default', 'default')),
    );
  }
  return plane;
}
