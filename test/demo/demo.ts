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

const WITHDRAWN_IMAGE = 'example:withdrawn';
const isStuck = ({ status }) => !!status.containerStatuses?.[0].state.waiting;

const heading = (text) => console.log(`\n== ${text}`);
const say = (text) => console.log(`${process.uptime().toFixed(1).padStart(6)} s  ${text}`);

function narrator() {
  const announced = new Set();
  return (pod) => {
    const { uid, namespace, name, labels = {} } = pod.metadata;
    if (!(isReady(pod) || isStuck(pod)) || announced.has(uid + isReady(pod))) return;
    announced.add(uid + isReady(pod));
    if (isStuck(pod)) return say(`Pod ${namespace}/${name} cannot start: ImagePullBackOff.`);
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
    // The server runs outside the cluster, in place of its pod.
    const placed = (await plane.api.list('Pod')).filter(
      ({ spec, metadata }) => spec.nodeName && metadata.namespace !== 'hostdrift',
    );
    const pods = placed.map(({ metadata }) => metadata.resourceVersion).join();
    if (pods !== last.pods || !last.since) last = { pods, since: Date.now() };
    return placed.every((pod) => isReady(pod) || isStuck(pod)) && Date.now() - last.since > 2000;
  });
}

async function show(plane, command) {
  const { stdout, stderr, code } = await hostdrift([command, '--kubeconfig', plane.kubeconfig]);
  console.log(`${stdout}${stderr}(exit code ${code})`);
}

async function demo(manifest) {
  const objects = objectsIn(readFileSync(manifest, 'utf8'));
  heading('Starting a real control plane. The kubelets are simulated.');
  const plane = await startPlane();
  let withdrawn = false;
  const isAffected = ({ spec }) => spec.containers[0].image === WITHDRAWN_IMAGE;
  const troubleOf = (pod) => (withdrawn && isAffected(pod) ? 'ImagePullBackOff' : undefined);
  const kubelets = startKubelets(plane, { readyAfterMs: 1500, onPod: narrator(), troubleOf });
  for (const { name, before } of NODES) await kubelets.addNode(name, before);

  heading('Applying deploy/install.yaml, and running `hostdrift serve` under its account');
  await install(plane);
  const server = await startServer(plane);
  server.lines.on('line', (line) => say(`hostdrift: ${JSON.parse(line).msg}`));

  heading('Deploying the workloads');
  await supplyWhatItNeeds(plane, objects);
  await plane.kubectl(['apply', '-f', manifest]);
  await podsAtRest(plane);

  withdrawn = kubelets.pods().some(isAffected);
  heading(
    `Every node gets a new IP${withdrawn ? `, and the image ${WITHDRAWN_IMAGE} cannot be pulled` : ''}`,
  );
  for (const { name, before, after } of NODES) {
    say(`${name}: ${before} -> ${after}`);
    await kubelets.setIP(name, after);
  }
  await podsAtRest(plane);
  heading('hostdrift check, while the addresses settle');
  await show(plane, 'check');

  heading('Recovery');
  const count = (labels) => server.metric('stale_pods', labels);
  async function finished() {
    const unfinished =
      (await count({ action: 'wait' })) +
      (await count({ reason: 'stale' })) +
      (await count({ reason: 'budget' }));
    return (
      unfinished === kubelets.pods().filter((pod) => withdrawn && isAffected(pod) && !isStuck(pod)).length
    );
  }
  const recovery = () =>
    until('recovery', async () => (await finished()) && (await podsAtRest(plane)) && finished()).catch(() =>
      say('Some pods are still stale after a minute.'),
    );
  await recovery();

  if (withdrawn) {
    heading('hostdrift check: one replacement cannot start, so its siblings stay');
    await show(plane, 'check');
    heading('The image is back');
    withdrawn = false;
    kubelets.sync();
    await recovery();
  }

  heading('hostdrift check, afterwards');
  await show(plane, 'check');
  heading('hostdrift history');
  // It stores the last of it as it stops.
  await server.stop('SIGINT');
  await show(plane, 'history');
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
