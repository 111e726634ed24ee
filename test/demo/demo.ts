// npm run demo [-- manifest.yaml]
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { causeOf } from '../../src/cause.ts';
import { objectsIn } from '../support/chart.ts';
import { ref } from '../support/client.ts';
import { hostdrift, install, startServer } from '../support/hostdrift.ts';
import { startKubelets } from '../support/kubelets.ts';
import { isReady, LABEL } from '../support/objects.ts';
import { startPlane } from '../support/plane.ts';
import { until } from '../support/until.ts';

const NODES = [1, 2, 3].map((n) => ({ name: `node-${n}`, before: `10.0.0.${n}`, after: `10.0.9.${n}` }));

const heading = (text) => console.log(`\n== ${text}`);
const say = (text) => console.log(`${process.uptime().toFixed(1).padStart(6)} s  ${text}`);

function narrator() {
  const announced = new Set();
  return (pod) => {
    const { uid, namespace, name, labels = {} } = pod.metadata;
    if (!isReady(pod) || announced.has(uid)) return;
    announced.add(uid);
    const kind = !pod.spec.hostNetwork
      ? 'pod network'
      : labels[LABEL] === 'true'
        ? 'labelled'
        : 'not labelled';
    say(`Pod ${namespace}/${name} is Ready on ${pod.spec.nodeName} with IP ${pod.status.podIP} (${kind}).`);
  };
}

/** A manifest may count on a namespace or an account that is made elsewhere. */
async function supplyWhatItNeeds(plane, objects) {
  for (const { metadata, spec } of objects) {
    const namespace = await plane.namespace(metadata?.namespace ?? 'default');
    const name = (spec?.template?.spec ?? spec)?.serviceAccountName;
    const account = ref('ServiceAccount', namespace, name);
    if (name && !(await plane.api.get(account))) await plane.api.create(account);
  }
}

/** Resolves when the same pods have been Ready for two seconds. */
function podsAtRest(plane) {
  let last = { pods: '', since: 0 };
  return until('the pods to be Ready', async () => {
    const placed = (await plane.api.list('Pod')).filter(({ spec }) => spec.nodeName);
    const pods = placed.map(({ metadata }) => metadata.resourceVersion).join();
    if (pods !== last.pods || !last.since) last = { pods, since: Date.now() };
    return placed.every(isReady) && Date.now() - last.since > 2000;
  });
}

async function check(plane) {
  const { stdout, stderr, code } = await hostdrift(['check', '--kubeconfig', plane.kubeconfig]);
  console.log(`${stdout}${stderr}(exit code ${code})`);
}

async function demo(manifest) {
  const objects = objectsIn(readFileSync(manifest, 'utf8'));
  heading(
    'Starting a real etcd, API server and controller manager. The scheduler and kubelets are simulated.',
  );
  const plane = await startPlane();
  const kubelets = startKubelets(plane, { readyAfterMs: 1500, onPod: narrator() });
  for (const { name, before } of NODES) await kubelets.addNode(name, before);

  heading('Applying deploy/install.yaml, and running `hostdrift serve` under its account');
  await install(plane);
  const server = await startServer(plane);
  server.lines.on('line', (line) => say(`hostdrift: ${JSON.parse(line).msg}`));

  heading('Deploying the workloads');
  await supplyWhatItNeeds(plane, objects);
  await plane.kubectl(['apply', '-f', manifest]);
  await podsAtRest(plane);

  heading('Every node gets a new IP');
  for (const { name, before, after } of NODES) {
    say(`${name}: ${before} -> ${after}`);
    await kubelets.setIP(name, after);
  }
  await podsAtRest(plane);
  heading('hostdrift check, while the addresses settle');
  await check(plane);

  heading('Recovery');
  const unfinished = [{ action: 'wait' }, { reason: 'stale' }, { reason: 'budget' }];
  const finished = async () =>
    !(await Promise.all(unfinished.map((labels) => server.metric('stale_pods', labels)))).some(Boolean);
  await until('recovery', async () => (await finished()) && (await podsAtRest(plane)) && finished()).catch(
    () => say('Some pods are still stale after a minute.'),
  );

  heading('hostdrift check, afterwards');
  await check(plane);
  for (const { metadata, endpoints } of await plane.api.list('EndpointSlice')) {
    const addresses = endpoints?.flatMap(({ addresses }) => addresses).sort();
    if (addresses?.length)
      console.log(`EndpointSlice ${metadata.namespace}/${metadata.name}: ${addresses.join(', ')}`);
  }
}

// npm runs scripts in the package's folder, and keeps the user's in INIT_CWD.
const [given] = process.argv.slice(2);
const manifest = given
  ? resolve(process.env.INIT_CWD ?? '', given)
  : fileURLToPath(new URL('workloads.yaml', import.meta.url));
await demo(manifest).catch((error) => {
  console.error(`demo: ${causeOf(error)}`);
  process.exitCode = 1;
});
process.exit();
