// A registry on the control machine. It serves TLS, so that no tool needs a flag that users would not pass.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mustRun } from '../../support/processes.ts';
import { until } from '../../support/until.ts';
import { CONTROL_IP } from '../cluster/addresses.ts';

const PORT = 5000;
export const REGISTRY_HOST = `${CONTROL_IP}:${PORT}`;

/** Returns the path of its certificate. */
export async function startRegistry(machine, folder) {
  const [certificate, key, config] = ['crt', 'key', 'yaml'].map((type) => join(folder, `registry.${type}`));
  const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=registry -addext subjectAltName=IP:${CONTROL_IP}`;
  await mustRun('openssl', [...request.split(' '), '-out', certificate, '-keyout', key]);
  const settings = {
    version: '0.1',
    log: { level: 'warn', accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: join(folder, 'registry') } },
    http: { addr: REGISTRY_HOST, tls: { certificate, key } },
  };
  writeFileSync(config, JSON.stringify(settings));
  await machine.daemon('registry', 'docker-registry', 'serve', config);
  await until('the registry', async () => (await machine.run('ss', '-Hltn', `sport = ${PORT}`)).trim());
  return certificate;
}
