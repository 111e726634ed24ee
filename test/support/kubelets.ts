// Stands in for the scheduler and the kubelets. As on a real node, a pod takes its IP once and keeps it.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { systemClock } from '../../src/clock.ts';
import { Api } from '../../src/cluster/api.ts';
import { follow } from '../../src/cluster/follow.ts';
import { fromFiles } from '../../src/cluster/kubeconfig.ts';
import { QUICK_PAGING } from '../../src/cluster/paging.ts';
import { pathOf, ref } from './client.ts';
import { containerStatus, ipStatus, node, nodeAddresses, readyStatus } from './objects.ts';

/** For the product's endless loops, which must not keep a test's process alive. */
export const sourceFor = (kubeconfig) => ({
  api: new Api(fromFiles([kubeconfig], undefined)),
  paging: QUICK_PAGING,
  clock: {
    ...systemClock,
    after(ms, call) {
      const timer = setTimeout(call, ms).unref();
      return () => clearTimeout(timer);
    },
  },
});

export function startKubelets(plane, { readyAfterMs = 0, onPod = () => {} } = {}) {
  /** By name. A test may set `dead`, so that pods never finish terminating, or `podIP`, a wrong one to hand out. */
  const nodes = new Map();
  const placed = new Map();
  const handled = new Set();
  let podNetworkIPs = 0;

  async function schedule(pod) {
    const { nodeSelector = {}, affinity } = pod.spec;
    const [term] =
      affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
    const owner = pod.metadata.ownerReferences?.[0].uid;
    const load = (name) => [...placed.values()].filter((at) => at.owner === owner && at.name === name).length;
    const [name] =
      term?.matchFields?.[0].values ??
      [...nodes.keys()]
        .filter((name) =>
          Object.entries(nodeSelector).every(([key, value]) => nodes.get(name).labels[key] === value),
        )
        .sort((a, b) => load(a) - load(b));
    if (!name) return;
    placed.set(pod.metadata.uid, { owner, name });
    await plane.api.call('POST', `${pathOf(pod)}/binding`, {
      metadata: { name: pod.metadata.name },
      target: { name },
    });
  }

  async function run(pod, { ip, podIP = ip }) {
    const own = pod.spec.hostNetwork ? podIP : `192.168.${++podNetworkIPs >> 8}.${podNetworkIPs & 255}`;
    const containerStatuses = pod.spec.containers.map(({ name }) =>
      containerStatus(`test://${randomUUID()}`, name),
    );
    const report = (status) =>
      plane.api.patch(pod, { metadata: { uid: pod.metadata.uid }, status }, '/status');
    await report({
      phase: 'Running',
      hostIP: ip,
      ...ipStatus(own),
      containerStatuses,
      ...readyStatus(!readyAfterMs),
    });
    if (readyAfterMs) await sleep(readyAfterMs).then(() => report(readyStatus(true)));
  }

  function once(step, pod, action) {
    if (handled.has(step + pod.metadata.uid)) return;
    handled.add(step + pod.metadata.uid);
    // The pod may be gone by now, or the test may have taken the API server away.
    action().catch(() => handled.delete(step + pod.metadata.uid));
  }

  function put(listed) {
    const pod = { ...listed, kind: 'Pod' };
    const { uid, namespace, deletionTimestamp } = pod.metadata;
    const host = nodes.get(pod.spec.nodeName);
    // The server under test runs outside the cluster, in place of this pod.
    if (namespace === 'hostdrift') return;
    onPod(pod);
    if (deletionTimestamp) {
      placed.delete(uid);
      if (!host?.dead)
        once('end', pod, () => plane.api.remove(pod, { gracePeriodSeconds: 0, preconditions: { uid } }));
    } else if (!pod.spec.nodeName) once('schedule', pod, () => schedule(pod));
    else if (host && !pod.status.podIP) once('run', pod, () => run(pod, host));
  }

  const drop = (uid) => placed.delete(uid);
  void follow(sourceFor(plane.kubeconfig), { resource: 'pods' }, { key: 'uid', put, drop });

  return {
    nodes,
    async addNode(name, ip, options) {
      const object = node(name, ip, options);
      nodes.set(name, { ip, labels: object.metadata.labels });
      return plane.api.create(object);
    },
    setIP(name, ip) {
      nodes.get(name).ip = ip;
      return plane.api.patch(
        ref('Node', undefined, name),
        { status: { addresses: nodeAddresses(ip) } },
        '/status',
      );
    },
  };
}
