import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CONTROL_IP, NODE_NAME } from './addresses.ts';

const ACCOUNTS = {
  admin: { user: 'admin', group: 'system:masters' },
  controllers: { user: 'system:kube-controller-manager' },
  scheduler: { user: 'system:kube-scheduler' },
  kubelet: { user: `system:node:${NODE_NAME}`, group: 'system:nodes' },
};

/** Returns the paths of what it wrote. The API server writes `certificate` itself, at its first start. */
export function writeCredentials(folder) {
  const write = (name, content) => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  const certificate = join(folder, 'apiserver.crt');
  const kubeconfigs = {};
  const rows = [];
  for (const [name, { user, group }] of Object.entries(ACCOUNTS)) {
    const token = randomUUID();
    rows.push([token, user, name, group].filter(Boolean).join());
    const kubeconfig = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        { name, cluster: { server: `https://${CONTROL_IP}`, 'certificate-authority': certificate } },
      ],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      'current-context': name,
    };
    kubeconfigs[name] = write(`${name}.kubeconfig`, JSON.stringify(kubeconfig));
  }
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const signingKey = write('signing.key', privateKey.export({ type: 'pkcs1', format: 'pem' }));
  return { certificate, kubeconfigs, signingKey, tokens: write('tokens.csv', rows.join('\n')) };
}
