// The control machine: its addresses, a name server, and the control plane as a real kubelet needs it.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startPlane } from '../../support/plane.ts';
import { CONTROL_IP, KUBERNETES_SERVICE_IP, NODE_NAME } from './addresses.ts';

export async function equipControl(machine, { folder, logs }) {
  const script = (name, ...args) =>
    machine.daemon(name, process.execPath, fileURLToPath(new URL(`${name}.js`, import.meta.url)), ...args);

  await machine.run('ip', 'link', 'set', 'lo', 'up');
  // There is no kube-proxy, so the API server holds its Service's address and port itself.
  const port = 443;
  for (const ip of [CONTROL_IP, KUBERNETES_SERVICE_IP])
    await machine.run('ip', 'address', 'add', ip, 'dev', 'lo');
  const nameServer = await script('name-server', CONTROL_IP);
  const socketPath = join(folder, 'api.sock');
  await script('relay', socketPath, String(port));

  const token = randomUUID();
  const plane = await startPlane({
    site: {
      address: CONTROL_IP,
      port,
      socketPath,
      logs,
      command: machine.command,
      tokens: [`${token},system:node:${NODE_NAME},kubelet,system:nodes`],
      // With aggregator routing, webhooks are called at their endpoints, which need no kube-proxy either.
      apiServerFlags: ['--enable-admission-plugins=NodeRestriction', '--enable-aggregator-routing'],
      controllerFlags: ['--use-service-account-credentials'],
    },
  });

  const dns = { stall: () => nameServer.signal('USR2'), resume: () => nameServer.signal('HUP') };
  return { plane, kubeletConfig: plane.writeKubeconfig({ token }), dns };
}
