import { install } from '../support/hostdrift.ts';
import { freePort } from '../support/http.ts';
import { startKubelets } from '../support/kubelets.ts';
import { isReady, pod, uidsOf, workload } from '../support/objects.ts';
import { startPlane } from '../support/plane.ts';
import { until } from '../support/until.ts';

/** A control plane that ends with the test, with hostdrift's manifests applied unless told otherwise. */
export async function clusterFor(t, { installed = true, readyAfterMs, onPod, ...options } = {}) {
  const plane = await startPlane(options);
  t.teardown(() => plane.stop());
  if (installed) await install(plane);
  await plane.namespace('default');
  const kubelets = startKubelets(plane, { readyAfterMs, onPod });
  let sites = 0;

  /** A namespace with nodes of its own, so that tests can share a control plane. */
  async function site(name, nodeCount = 1) {
    const namespace = await plane.namespace(name);
    const net = ++sites;
    const nodes = Array.from({ length: nodeCount }, (_, n) => `${name}-${n}`);
    const ip = (n, generation = 0) => `10.${net}.${generation}.${n + 1}`;
    await Promise.all(nodes.map((node, n) => kubelets.addNode(node, ip(n), { labels: { site: name } })));
    const pods = (app) => plane.api.list('Pod', namespace, app ? `?labelSelector=app=${app}` : '');
    const isCurrent = (pod) =>
      isReady(pod) &&
      !pod.metadata.deletionTimestamp &&
      pod.status.podIP === kubelets.nodes.get(pod.spec.nodeName).ip;

    /** Resolves to the pods, once there are this many and all are Ready with their node's IP. */
    const healthy = (count, app, options) =>
      until(
        `${count} healthy pods in ${name}`,
        async () => {
          const found = await pods(app);
          return found.length === count && found.every(isCurrent) && found;
        },
        options,
      );

    const events = async (reason, where = namespace) =>
      (await plane.api.list('Event', where)).filter((event) => event.reason === reason);
    return {
      namespace,
      nodes,
      ip,
      pods,
      healthy,
      events,
      uids: async (app) => uidsOf(await pods(app)),
      readdress: (generation = 1) =>
        Promise.all(nodes.map((node, n) => kubelets.setIP(node, ip(n, generation)))),
      event: (reason, pattern = /./) =>
        until(
          `a ${reason} Event saying ${pattern}`,
          async () => (await events(reason)).find(({ message }) => pattern.test(message)),
          { seconds: 90, everyMs: 500 },
        ),
      async deploy(kind, app, { pods: spec, ...options } = {}) {
        await plane.api.create(
          workload(kind, namespace, app, { ...options, pods: { nodeSelector: { site: name }, ...spec } }),
        );
        return healthy(kind === 'DaemonSet' ? nodeCount : (options.replicas ?? 1), app);
      },
    };
  }
  return { plane, api: plane.api, kubelets, site };
}

/** hostdrift's deletes and evictions that went through, from the API server's audit log. */
export const removalsIn = (plane, namespace) =>
  plane
    .audit()
    .filter(({ verb, objectRef }) => verb === 'delete' || objectRef?.subresource === 'eviction')
    .filter(({ objectRef, responseStatus }) => objectRef.namespace === namespace && responseStatus.code < 300)
    .map(({ verb, objectRef, requestReceivedTimestamp }) => ({
      how: verb === 'delete' ? 'delete' : 'evict',
      name: objectRef.name,
      at: Date.parse(requestReceivedTimestamp),
    }))
    .sort((a, b) => a.at - b.at);

/** Has the API server call a webhook that is not there, and refuse what it cannot ask about. */
export async function failClosed(api, namespace, operation, objectSelector) {
  const webhook = {
    name: 'policy.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url: `https://127.0.0.1:${await freePort()}` },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    objectSelector,
    rules: [{ operations: [operation], apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] }],
  };
  return api.create({
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: namespace },
    webhooks: [webhook],
  });
}

export const dryRunPod = (api, namespace) => api.create(pod(namespace, 'probe'), '?dryRun=All');

export const untilRefused = (api, namespace, cause = /./) =>
  until('new pods to be refused', () =>
    dryRunPod(api, namespace).then(
      () => false,
      ({ message }) => cause.test(message),
    ),
  );

export async function refuseNewPods(api, namespace) {
  const policy = await failClosed(api, namespace, 'CREATE');
  await untilRefused(api, namespace);
  return policy;
}
