// What `serve` needs to answer reviews with no cluster behind it.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCA, createServing } from '../../src/tls/certificates.ts';
import { freePort } from '../support/http.ts';
import { scratchFolder } from '../support/processes.ts';

export function writeKeyPair(folder, { cert, key }) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'tls.crt'), cert);
  writeFileSync(join(folder, 'tls.key'), key);
  return folder;
}

export async function offline() {
  const folder = scratchFolder();
  const ca = await createCA(Date.now());
  const serving = await createServing(ca, 'hostdrift', Date.now());
  const kubeconfig = join(folder, 'kubeconfig');
  const config = {
    'current-context': 'none',
    contexts: [{ name: 'none', context: { cluster: 'none' } }],
    clusters: [{ name: 'none', cluster: { server: `https://127.0.0.1:${await freePort()}` } }],
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
  return { folder, ca, serving, kubeconfig, certDir: writeKeyPair(join(folder, 'certs'), serving) };
}
