// Has the API server write the reviews, by pointing a webhook at a server that keeps what it is sent.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { createCA, createServing } from '../../src/tls/certificates.ts';
import { LABEL } from '../support/objects.ts';
import { until } from '../support/until.ts';
import { agentPod, agentSet, NAMESPACE } from './objects.ts';

/** Comes to a review of about 200 KB, which holds the object twice. */
const LARGE = { containers: 8, variables: 76 };

const recordingWebhook = (port, ca) => ({
  kind: 'MutatingWebhookConfiguration',
  metadata: { name: 'recorder' },
  webhooks: [
    {
      name: 'recorder.hostdrift.internal',
      clientConfig: { url: `https://127.0.0.1:${port}`, caBundle: btoa(ca.cert) },
      rules: [
        { operations: ['*'], apiGroups: ['*'], apiVersions: ['v1'], resources: ['pods', 'daemonsets'] },
      ],
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
    },
  ],
});

export async function loopbackCertificate() {
  const ca = await createCA(Date.now());
  return { ca, serving: await createServing(ca, 'hostdrift', Date.now()) };
}

/** Resolves to the files of two reviews that both need the label: a new pod, and a DaemonSet applied again. */
export async function captureReviews(plane) {
  await plane.namespace(NAMESPACE);
  const stored = await plane.api.create(agentSet('large', LARGE, { [LABEL]: 'true' }));
  const { ca, serving } = await loopbackCertificate();
  const bodies = {};
  const recorder = createServer(serving, async (incoming, reply) => {
    const body = await text(incoming);
    const { apiVersion, kind, request } = JSON.parse(body);
    bodies[request.kind.kind] = body;
    reply.end(JSON.stringify({ apiVersion, kind, response: { uid: request.uid, allowed: true } }));
  });
  await once(recorder.listen(0, '127.0.0.1'), 'listening');
  const webhook = await plane.api.create(recordingWebhook(recorder.address().port, ca));

  await until('the API server to send reviews', async () => {
    await plane.api.create(agentPod(stored, 'node-0'), '?dryRun=All');
    await plane.api.replace(agentSet('large', LARGE), '?dryRun=All');
    return bodies.Pod && bodies.DaemonSet;
  });
  await plane.api.remove(webhook);
  await until('the recorder to be left out', async () => {
    const before = bodies.Pod;
    await plane.api.create(agentPod(stored, 'node-0'), '?dryRun=All');
    return bodies.Pod === before;
  });
  recorder.close();
  return ['Pod', 'DaemonSet'].map((kind) => plane.file(`${kind}-review.json`, bodies[kind]));
}
