// Stands in for the kubelets. As on a real node, a pod takes its IP once and keeps it.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { systemClock } from '../../src/clock.ts';
import { Api } from '../../src/cluster/api.ts';
import { follow } from '../../src/cluster/follow.ts';
import { fromFiles } from '../../src/cluster/kubeconfig.ts';
import { QUICK_PAGING } from '../../src/cluster/paging.ts';
import { pathOf, ref } from './client.ts';
import { containerStatus, ipStatus, node, nodeAddresses } from './objects.ts';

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

const condition = (type, met) => ({
  type,
  status: met ? 'True' : 'False',
  lastTransitionTime: new Date().toISOString(),
});

export function startKubelets(
  plane,
  { stopMs = 0, readyAfterMs = 0, onPod = () => {}, troubleOf = () => {} } = {},
) {
  /**
   * By name. A test may set `dead`, so that pods never finish terminating; `podIP`, a wrong one to hand out; or
   * `trouble`, which keeps pods from starting: `NotReady`, or why their containers wait. Then it calls `sync`.
   */
  const nodes = new Map();
  const pods = new Map();
  let podNetworkIPs = 0;

  // A strategic patch keeps the scheduler's condition, as a kubelet does.
  const patchStatus = (object, patch) =>
    plane.api.call('PATCH', `${pathOf(object)}/status`, patch, 'application/strategic-merge-patch+json');
  const report = (pod, status) => patchStatus(pod, { metadata: { uid: pod.metadata.uid }, status });
  const containersOf = (pod, more) =>
    pod.spec.containers.map(({ name }) => ({
      ...containerStatus(`test://${randomUUID()}`, name, new Date().toISOString()),
      ...more,
    }));
  const ipOf = (pod, { ip, podIP = ip }) =>
    pod.spec.hostNetwork ? podIP : `192.168.${++podNetworkIPs >> 8}.${podNetworkIPs & 255}`;

  function start(pod, host, reason, ready) {
    return report(pod, {
      phase: reason ? 'Pending' : 'Running',
      hostIP: host.ip,
      ...ipStatus(ipOf(pod, host)),
      containerStatuses: containersOf(pod, reason && { state: { waiting: { reason } } }),
      conditions: [condition('PodReadyToStartContainers', true), condition('Ready', ready)],
    });
  }

  function syncPod(known) {
    const { pod, done } = known;
    const { uid, namespace, deletionTimestamp } = pod.metadata;
    const host = nodes.get(pod.spec.nodeName);
    const trouble = host?.trouble ?? troubleOf(pod);
    function once(step, action) {
      if (done.has(step)) return;
      done.add(step);
      // The pod may be gone by now, or the test may have taken the API server away.
      action().catch(() => done.delete(step));
    }

    if (deletionTimestamp) {
      const remove = () => plane.api.remove(pod, { gracePeriodSeconds: 0, preconditions: { uid } });
      if (!host?.dead) once('stop', () => sleep(stopMs).then(remove));
    } else if (!host || namespace === 'hostdrift') {
      // The server under test runs outside the cluster, in place of that pod.
    } else if (pod.status.phase === 'Pending') {
      const reason = trouble === 'NotReady' ? undefined : trouble;
      const ready = !trouble && !readyAfterMs;
      if (ready && !done.has('run')) done.add('ready');
      // The watch may still show as Pending a pod that runs, which later trouble must not stop.
      if (!done.has('run')) once(reason ?? 'run', () => start(pod, host, reason, ready));
    } else if (!trouble) {
      once('ready', () =>
        sleep(readyAfterMs).then(() => report(pod, { conditions: [condition('Ready', true)] })),
      );
    }
  }

  function put(listed) {
    const pod = { ...listed, kind: 'Pod' };
    const known = { done: new Set(), ...pods.get(pod.metadata.uid), pod };
    pods.set(pod.metadata.uid, known);
    if (pod.metadata.namespace !== 'hostdrift') onPod(pod);
    syncPod(known);
  }

  const drop = (uid) => pods.delete(uid);
  void follow(sourceFor(plane.kubeconfig), { resource: 'pods' }, { key: 'uid', put, drop });

  function setIP(name, ip) {
    nodes.get(name).ip = ip;
    const addresses = [...nodeAddresses(ip), { $patch: 'replace' }];
    const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date().toISOString() }];
    return patchStatus(ref('Node', undefined, name), { status: { addresses, conditions } });
  }

  return {
    nodes,
    /** All pods, as last seen. */
    pods: () => [...pods.values()].map(({ pod }) => pod),
    sync: () => pods.forEach(syncPod),
    async addNode(name, ip, options) {
      nodes.set(name, { ip });
      return plane.api.create(node(name, ip, options));
    },
    setIP,
    /** What a reboot does before the Node shows a new address: its pods start again, in new sandboxes. */
    restartPods: (name) =>
      Promise.all(
        [...pods.values()]
          .filter(({ pod }) => pod.spec.nodeName === name && pod.status.phase === 'Running')
          .map(({ pod }) =>
            report(pod, {
              containerStatuses: containersOf(pod, { restartCount: 1 }),
              conditions: [condition('PodReadyToStartContainers', true)],
            }),
          ),
      ),
  };
}
