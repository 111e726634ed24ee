// Real controllers and the real scheduler, over simulated kubelets that take their time.
import { install } from '../../support/hostdrift.ts';
import { startKubelets } from '../../support/kubelets.ts';
import { budget, isReady, workload } from '../../support/objects.ts';
import { startPlane } from '../../support/plane.ts';
import { until } from '../../support/until.ts';
import { agentSet, NAMESPACE } from '../objects.ts';
import { range } from '../statistics.ts';
import { forAll } from '../watcher/fleet.ts';

export const [STOP_SECONDS, START_SECONDS] = [2, 3];

const onHostPort = (name, replicas) =>
  workload('Deployment', NAMESPACE, name, {
    replicas,
    pods: { containers: [{ name, image: 'example', ports: [{ containerPort: 5473 }] }] },
  });

/** Each gives the objects, and the number of their pods. */
export const plain = (nodes) => ({
  objects: [workload('DaemonSet', NAMESPACE, 'agent'), onHostPort('relay', Math.min(nodes, 3))],
  pods: nodes + Math.min(nodes, 3),
});

/** In the shape of Calico's manifest: an agent on each node, and three Typhas on a host port under a budget. */
export function calico(nodes) {
  const agents = agentSet('calico-node');
  agents.spec.template.spec.terminationGracePeriodSeconds = 30;
  return {
    objects: [
      agents,
      onHostPort('calico-typha', 3),
      budget(NAMESPACE, 'calico-typha', { maxUnavailable: 1 }),
    ],
    pods: nodes + 3,
  };
}

export const singles = (count) => () => ({
  objects: range(count).map((n) => workload('ReplicaSet', NAMESPACE, `single-${n}`)),
  pods: count,
});

export async function startCluster(nodeCount, workloads) {
  const plane = await startPlane();
  await install(plane);
  const cluster = { plane, ...workloads(nodeCount) };
  const kubelets = startKubelets(plane, {
    stopMs: STOP_SECONDS * 1000,
    readyAfterMs: START_SECONDS * 1000,
    troubleOf: () => cluster.trouble,
  });
  const names = range(nodeCount).map((n) => `node-${n}`);
  let lease = 0;
  const ipOf = (name, n = names.indexOf(name)) => `10.${lease}.${n >> 8}.${n & 255}`;
  const ready = () =>
    kubelets
      .pods()
      .filter(
        (pod) => pod.metadata.namespace === NAMESPACE && isReady(pod) && !pod.metadata.deletionTimestamp,
      );
  const isCurrent = ({ spec, status }) => status.podIP === kubelets.nodes.get(spec.nodeName).ip;

  Object.assign(cluster, {
    sync: kubelets.sync,
    lost: () => cluster.pods - ready().length,
    stale: () => ready().filter((pod) => !isCurrent(pod)).length,
    healthy: () =>
      until(
        'all pods to be Ready on the right address',
        () => ready().filter(isCurrent).length === cluster.pods,
        { seconds: 300, everyMs: 20 },
      ),
    /** Every node at once. Resolves to the time of the first Node's change. */
    async reboot() {
      await forAll(names, kubelets.restartPods);
      const changedAt = Date.now();
      lease++;
      await forAll(names, (name) => kubelets.setIP(name, ipOf(name)));
      return changedAt;
    },
  });
  await forAll(names, (name) => kubelets.addNode(name, ipOf(name)));
  await forAll(cluster.objects, (object) => plane.api.create(object));
  await cluster.healthy();
  return cluster;
}
