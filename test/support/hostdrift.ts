// Runs the built command against a test control plane, under the shipped manifests and RBAC.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { INSTALL_YAML } from './chart.ts';
import { ref } from './client.ts';
import { freePort, request, sumMetric } from './http.ts';
import { LABEL, pod } from './objects.ts';
import { run, start } from './processes.ts';
import { ROOT } from './tools.ts';
import { until } from './until.ts';

export const COMMAND = join(ROOT, 'dist/hostdrift.cjs');
const DOCKERFILE = readFileSync(join(ROOT, 'Dockerfile'), 'utf8');
/** How the image starts Node, as options for `spawnServer`. */
export const AS_IN_IMAGE = {
  nodeArgs: JSON.parse(/^ENTRYPOINT (.*)/m.exec(DOCKERFILE)[1]).slice(1, -1),
  env: Object.fromEntries([...DOCKERFILE.matchAll(/^ENV (\w+)=(.*)/gm)].map((match) => match.slice(1))),
};
export const WEBHOOKS = ['Mutating', 'Validating'].map((type) =>
  ref(`${type}WebhookConfiguration`, undefined, 'hostdrift'),
);
export const SWITCH = ref('ConfigMap', 'hostdrift', 'hostdrift');
export const STATE = ref('ConfigMap', 'hostdrift', 'hostdrift-state');

export const hostdrift = (args, options) => run(process.execPath, [COMMAND, ...args], options);

/** Sends the webhooks' calls to a port of this machine. */
export async function routeWebhooksTo(plane, port) {
  const spec = {
    type: 'ExternalName',
    externalName: 'localhost',
    clusterIP: null,
    clusterIPs: null,
    ipFamilies: null,
    ipFamilyPolicy: null,
  };
  await plane.api.patch(ref('Service', 'hostdrift', 'hostdrift'), { spec });
  for (const configuration of WEBHOOKS) {
    await until('the webhooks to be routed', async () => {
      const stored = await plane.api.get(configuration);
      for (const { clientConfig } of stored.webhooks) clientConfig.service.port = port;
      return plane.api.replace(stored);
    });
  }
  plane.webhookPort = port;
}

/** Applies deploy/install.yaml, or another rendering of the chart. */
export async function install(plane, yaml) {
  await plane.kubectl(['apply', '-f', yaml ? '-' : INSTALL_YAML], { input: yaml });
  await routeWebhooksTo(plane, plane.webhookPort ?? (await freePort()));
  await plane.namespace('default');
  plane.accountToken = await plane.tokenFor('hostdrift', 'hostdrift');
  plane.accountKubeconfig = plane.writeKubeconfig({ token: plane.accountToken });
}

/** By a dry run, which backfill cannot answer for. */
export async function webhookLabels(plane) {
  const created = await plane.api.create(pod('default', 'probe'), '?dryRun=All');
  return created.metadata.labels?.[LABEL] === 'true';
}

/** Starts `hostdrift serve`, and waits for nothing. */
export async function spawnServer(plane, { args = [], env, nodeArgs = [], ...options } = {}) {
  const { kubeconfig = plane.accountKubeconfig, port = plane.webhookPort } = options;
  const healthPort = await freePort();
  const flags = [
    '--kubeconfig',
    kubeconfig,
    '--host=127.0.0.1',
    `--port=${port}`,
    `--health-port=${healthPort}`,
  ];
  const child = start(process.execPath, [...nodeArgs, COMMAND, 'serve', ...flags, ...args], {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const logs = [];
  const lines = createInterface({ input: child.stdout }).on('line', (line) => logs.push(JSON.parse(line)));
  const get = (path) => request(`http://127.0.0.1:${healthPort}${path}`);
  const server = {
    child,
    port,
    logs,
    lines,
    get,
    stop: child.stop,
    metric: async (name, labels) => sumMetric((await get('/metrics')).text, `hostdrift_${name}`, labels),
    logged: (pattern, options) =>
      until(`the log to say ${pattern}`, () => logs.find(({ msg }) => pattern.test(msg)), options),
    ready: (options) => until('/readyz', async () => (await get('/readyz')).status === 200, options),
  };
  return server;
}

/** Starts the only replica, and resolves when it labels pods and watches as the leader. */
export async function startServer(plane, options = {}) {
  // The same identity each time, as for a restarted container, which takes its Lease back at once.
  const env = { POD_NAME: 'hostdrift', POD_UID: 'only', ...options.env };
  const server = await spawnServer(plane, { ...options, env });
  await server.logged(/^Watching/);
  await server.logged(/^This replica leads/);
  await until('the webhook to label', () => webhookLabels(plane));
  return server;
}

export async function setSwitch(plane, recovery, namespace = 'hostdrift') {
  const object = { ...ref('ConfigMap', namespace, 'hostdrift'), data: { recovery } };
  await ((await plane.api.get(object)) ? plane.api.replace : plane.api.create)(object);
}
