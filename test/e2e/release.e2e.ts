// Makes a release, and uses it with the commands of docs/release.md and docs/install.md.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import which from 'which';
import { ref } from '../support/client.ts';
import { ROOT } from '../support/tools.ts';
import { until } from '../support/until.ts';
import { nodeIP } from './cluster/addresses.ts';
import { startCluster } from './cluster/cluster.ts';
import { SHELL_IMAGE } from './image/build.ts';
import { observer } from './observe.ts';
import { buildPrevious, PREVIOUS } from './release/previous.ts';
import { REGISTRY_HOST } from './release/registry.ts';
import { MIRRORED_BASE, equipWorkstation, OTHER_ARCH, OWN_ARCH } from './release/workstation.ts';
import { obstacle } from './requirements.ts';

const whyNot = await obstacle();
if (whyNot) throw new Error(`cannot run a kubelet here: ${whyNot}`);
// CONTRIBUTING.md says where these come from.
for (const program of ['docker-registry', 'cosign', 'syft']) await which(program);

const readJSON = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));
const { version } = readJSON(ROOT, 'package.json');
const REGISTRY = `${REGISTRY_HOST}/some-team`;
const [IMAGE, CHART] = [`${REGISTRY}/hostdrift`, `${REGISTRY}/charts/hostdrift`];

let stopCluster;
t.setTimeout(1800_000);
t.teardown(() => stopCluster?.());

const [cluster, previous] = await Promise.all([
  startCluster({ sandboxImage: SHELL_IMAGE, onEnd: (stop) => (stopCluster = stop) }),
  buildPrevious(),
]);
const { api } = cluster;
const see = observer(cluster);
const { folder, buildah, shellArchive, sh, trySh } = await equipWorkstation(cluster);
const out = join(folder, 'release');
const release = `npm run release -- https://${REGISTRY_HOST}/Some-Team/ --key ${folder}/cosign.key --base-image ${MIRRORED_BASE} --out ${out}`;

/** Each builds on what the last one left, so none runs after a failure. */
async function step(name, body) {
  if (!t.passing()) return;
  await t.test(name, { timeout: 600_000 }, body);
  if (!t.passing()) t.comment(cluster.lastLogLines());
}

let released;
await step('a release', async (t) => {
  await sh(`cosign login ${REGISTRY_HOST} --username test --password test`);
  await sh('cosign generate-key-pair; cosign generate-key-pair --output-key-prefix=other', folder);
  const { code, stdout, stderr } = await trySh(`COSIGN_PASSWORD=wrong ${release}`);
  t.match({ code, stderr }, { code: 1, stderr: /decryption failed/ }, 'stops at a wrong password');
  t.notMatch(stdout, /\+ buildah/, 'before it publishes anything');

  const said = await sh(release);
  t.match(said, `helm install hostdrift oci://${CHART} `, 'says how to install it');
  released = said.match(/^ +(\S+@sha256:\w+)$/m)[1];
});

await step('its signatures and checksums', async (t) => {
  const flags = (key) => `--key ${key} --insecure-ignore-tlog`;
  const verifications = {
    image: (key) => `cosign verify ${flags(key)} ${IMAGE}:${version}`,
    chart: (key) => `cosign verify ${flags(key)} ${CHART}:${version}`,
    checksums: (key) => `cosign verify-blob ${flags(key)} --bundle SHA256SUMS.sigstore.json SHA256SUMS`,
  };
  for (const [name, line] of Object.entries(verifications)) {
    await t.resolves(sh(line('cosign.pub'), out), `${name}: signed by the key`);
    await t.rejects(sh(line('../other.pub'), out), `${name}: not by another`);
  }
  t.same(
    (await sh('sha256sum --check SHA256SUMS', out)).match(/^\S+(?=: OK)/gm).sort(),
    readdirSync(out)
      .filter((file) => !/^(SHA256SUMS|cosign\.pub)/.test(file))
      .sort(),
    'every file has its checksum',
  );
});

await step('its contents', async (t) => {
  t.equal(await sh('node hostdrift.cjs --version', out), `${version}\n`, 'the one-file command runs');
  await t.resolves(
    sh(`tar -xzOf hostdrift-${version}.tgz package/dist/hostdrift.cjs | cmp - hostdrift.cjs`, out),
    'the tarball holds it',
  );

  const locked = readJSON(ROOT, 'package-lock.json').packages;
  const purlOf = (name) => `pkg:npm/${name.replace('@', '%40')}@${locked[`node_modules/${name}`].version}`;
  for (const arch of [OWN_ARCH, OTHER_ARCH]) {
    const container = (await buildah('from', '--pull-always', `--platform=linux/${arch}`, released)).trim();
    const root = (await buildah('mount', container)).trim();
    await t.resolves(sh(`cmp hostdrift.cjs ${root}/app/hostdrift.cjs`, out), `${arch}: so does the image`);
    t.equal(existsSync(join(root, OTHER_ARCH)), arch === OTHER_ARCH, `${arch}: on its own base`);

    const purls = readJSON(out, `sbom-${arch}.cdx.json`).components.map(({ purl }) => purl);
    const names = ['fastify', 'find-my-way', '@kubernetes/client-node', 'node-forge'];
    t.same(
      names.filter((name) => !purls.includes(purlOf(name))),
      [],
      `${arch}: the SBOM has the bundled libraries`,
    );
    t.notOk(purls.includes(purlOf('tap')), `${arch}: and not the tests'`);
    t.equal(
      purls.some((purl) => purl?.startsWith('pkg:generic/node@')),
      arch === OWN_ARCH,
      `${arch}: and what its base has`,
    );
  }
});

/** Any restart or replacement changes this. */
const workloads = async () =>
  (await api.list('Pod', 'default')).map(({ metadata, status }) => [
    metadata.uid,
    metadata.deletionTimestamp,
    status.containerStatuses?.map(({ containerID }) => containerID),
  ]);
let untouched;

async function expectWorking(t, image) {
  await until(
    `${image} to lead`,
    async () => {
      const [pod, ...others] = await api.list('Pod', 'hostdrift');
      const { spec } = await api.get(ref('Lease', 'hostdrift', 'hostdrift'));
      return (
        !others.length &&
        pod.spec.containers[0].image === image &&
        spec.holderIdentity.includes(pod.metadata.uid)
      );
    },
    { seconds: 120 },
  );
  await until('the webhook to label a new pod', see.labelsNewPods);
  t.pass(`${image} leads and labels`);
  await t.resolves(sh('node hostdrift.cjs check', out), 'it has no pod to remove');
  t.same(await workloads(), untouched, 'no workload has restarted');
}

async function uninstall() {
  await sh('helm uninstall hostdrift --namespace hostdrift; kubectl delete namespace hostdrift');
}

await step('one command installs it, and the node pulls the image', async (t) => {
  await cluster.node.boot(nodeIP(0));
  await cluster.node.importImage(shellArchive);
  await cluster.kubectl('apply', '--filename', fileURLToPath(new URL('workload.yaml', import.meta.url)));
  await until('the workloads', async () => {
    const pods = await api.list('Pod', 'default');
    return pods.length > 0 && pods.every(({ status }) => status.phase === 'Running');
  });
  untouched = await workloads();

  await sh(`helm install hostdrift oci://${CHART} --namespace hostdrift --create-namespace`);
  await expectWorking(t, released);
  await uninstall();
});

await step(`an upgrade from ${PREVIOUS}, and a rollback`, async (t) => {
  const old = `${IMAGE}:${PREVIOUS}`;
  await previous.pushImage(buildah, old);
  await sh(
    `helm install hostdrift ${previous.chart} --namespace hostdrift --create-namespace --set image.repository=${IMAGE}`,
  );
  await expectWorking(t, old);
  await sh(`helm upgrade hostdrift oci://${CHART} --namespace hostdrift --reset-then-reuse-values`);
  await expectWorking(t, released);
  await sh('helm rollback hostdrift --namespace hostdrift');
  await expectWorking(t, old);
  await uninstall();
});

await step('install.yaml needs no editing', async (t) => {
  await sh('kubectl apply -f install.yaml', out);
  await expectWorking(t, released);
});
