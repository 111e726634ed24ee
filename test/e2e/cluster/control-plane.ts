import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { tool } from '../../support/tools.ts';
import { until } from '../../support/until.ts';
import { CONTROL_IP, KUBERNETES_SERVICE_IP, SERVICE_RANGE } from './addresses.ts';
import { apiAt } from './api.ts';

const NAME_SERVER = fileURLToPath(new URL('name-server.js', import.meta.url));

const flags = (values) => Object.entries(values).map(([name, value]) => `--${name}=${value}`);

export async function startControlPlane(machine, { folder, credentials }) {
  const { certificate, kubeconfigs, signingKey, tokens } = credentials;
  const serve = async (name, values) => machine.daemon(name, await tool(name), ...flags(values));

  await machine.run('ip', 'link', 'set', 'lo', 'up');
  // There is no kube-proxy, so the API server holds its Service's address and port itself.
  for (const ip of [CONTROL_IP, KUBERNETES_SERVICE_IP])
    await machine.run('ip', 'address', 'add', ip, 'dev', 'lo');
  const nameServer = await machine.daemon('name-server', process.execPath, NAME_SERVER, CONTROL_IP);

  await serve('etcd', { 'data-dir': join(folder, 'etcd') });
  await serve('kube-apiserver', {
    'etcd-servers': 'http://127.0.0.1:2379',
    'advertise-address': CONTROL_IP,
    'secure-port': 443,
    'cert-dir': dirname(certificate),
    'token-auth-file': tokens,
    'authorization-mode': 'Node,RBAC',
    'enable-admission-plugins': 'NodeRestriction',
    'service-cluster-ip-range': SERVICE_RANGE,
    // Webhooks are then called at their endpoints, which need no kube-proxy either.
    'enable-aggregator-routing': true,
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': signingKey,
    'service-account-signing-key-file': signingKey,
  });

  // The one that came with the API server, as another on PATH may be too old for it.
  const env = { ...process.env, TEST_BIN_DIR: dirname(await tool('kube-apiserver')) };
  const client = [
    await tool('kubectl', { env }),
    ...flags({ kubeconfig: kubeconfigs.admin, 'cache-dir': join(folder, 'kubectl') }),
  ];
  const kubectl = (...args) => machine.run(...client, ...args);
  await until('the API server', () => kubectl('get', '--raw=/readyz'), { seconds: 120, everyMs: 500 });

  const socket = join(folder, 'api.sock');
  await machine.daemon('kubectl-proxy', ...client, 'proxy', `--unix-socket=${socket}`);
  const api = apiAt(socket);

  const alone = { 'leader-elect': false, 'secure-port': 0 };
  await serve('kube-scheduler', { ...alone, kubeconfig: kubeconfigs.scheduler });
  await serve('kube-controller-manager', {
    ...alone,
    kubeconfig: kubeconfigs.controllers,
    'root-ca-file': certificate,
    'use-service-account-credentials': true,
    // The default is created on the host.
    'flex-volume-plugin-dir': join(folder, 'flex'),
  });
  await until('the controllers', () => api.get('/api/v1/namespaces/default/serviceaccounts/default'));

  const dns = { stall: () => nameServer.signal('USR2'), resume: () => nameServer.signal('HUP') };
  return { api, kubectl, dns };
}
