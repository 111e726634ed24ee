// The servers that hostdrift is compared with.
import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort, request } from '../../support/http.ts';
import { mustRun, start } from '../../support/processes.ts';
import { ROOT } from '../../support/tools.ts';
import { until } from '../../support/until.ts';
import { progress } from '../report.ts';
import { loopbackCertificate } from '../reviews.ts';
import peprManifest from './pepr/package.json' with { type: 'json' };

const besideThis = (name) => fileURLToPath(new URL(name, import.meta.url));

/** Pepr binds its routes only once it has read its store. */
const PEPR_STORES = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'peprstores.pepr.dev' },
  spec: {
    group: 'pepr.dev',
    scope: 'Namespaced',
    names: { kind: 'PeprStore', plural: 'peprstores' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

async function startPeer(plane, script, settings) {
  const [{ ca, serving }, port] = await Promise.all([loopbackCertificate(), freePort()]);
  const env = {
    PORT: port,
    SSL_CERT_PATH: plane.file(`${port}.crt`, serving.cert),
    SSL_KEY_PATH: plane.file(`${port}.key`, serving.key),
    ...settings,
  };
  const child = start(process.execPath, [script], { env, stdio: ['ignore', 'ignore', 'inherit'] });
  return { child, ca: ca.cert, origin: `https://127.0.0.1:${port}` };
}

export async function startBare(plane) {
  const { origin, ...peer } = await startPeer(plane, besideThis('bare.js'));
  const empty = { method: 'POST', body: '{"request": {}}', ca: peer.ca };
  await until('the bare parser to start', () => request(origin, empty));
  return { ...peer, name: 'Bare parser', url: origin, labels: false };
}

/** Once for each version of the module. Pepr's 360 packages stay out of the project's own. */
async function buildPepr() {
  const source = besideThis('pepr');
  const hash = createHash('sha256');
  for (const file of readdirSync(source)) hash.update(readFileSync(join(source, file)));
  const cwd = join(ROOT, '.cache', `pepr-${hash.digest('hex').slice(0, 8)}`);
  const script = join(cwd, `dist/pepr-${peprManifest.pepr.uuid}.js`);
  if (existsSync(script)) return script;
  progress('Installing and building Pepr');
  cpSync(source, cwd, { recursive: true });
  await mustRun('npm', ['install', '--prefix', cwd, '--ignore-scripts', '--no-audit', '--loglevel=error'], {
    cwd,
  });
  await mustRun(join(cwd, 'node_modules/.bin/pepr'), ['build'], { cwd });
  return script;
}

export async function startPepr(plane) {
  const script = await buildPepr();
  await plane.namespace('pepr-system');
  await plane.kubectl(['apply', '-f', '-'], { input: JSON.stringify(PEPR_STORES) });
  await plane.kubectl(['wait', '--for=condition=Established', `crd/${PEPR_STORES.metadata.name}`]);
  // As in the Deployment that `pepr build` writes.
  const settings = { LOG_LEVEL: 'info', PEPR_WATCH_MODE: 'false', PEPR_PRETTY_LOG: 'false' };
  const { origin, ...peer } = await startPeer(plane, script, {
    ...settings,
    KUBECONFIG: plane.kubeconfig,
    PEPR_API_PATH: 'bench',
  });
  await until(
    'Pepr to start',
    async () => (await request(`${origin}/healthz`, { ca: peer.ca })).status === 200,
  );
  return {
    ...peer,
    name: `Pepr ${peprManifest.dependencies.pepr}`,
    url: `${origin}/mutate/bench`,
    labels: true,
  };
}
