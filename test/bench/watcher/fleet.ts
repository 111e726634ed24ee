// Fills the cluster, and stands in for the DaemonSet controller and the kubelets: the real controller
// would take the cores that the API server and hostdrift need.
import pLimit from 'p-limit';
import { ref } from '../../support/client.ts';
import { nodeAddresses, pod } from '../../support/objects.ts';
import {
  agentPod,
  agentSet,
  NAMESPACE,
  nodeConditions,
  rebootedStatus,
  runningStatus,
  workerNode,
} from '../objects.ts';
import { range } from '../statistics.ts';

const DAEMON_SETS = ['cni', 'proxy', 'metrics', 'logs'];
export const PODS_PER_NODE = DAEMON_SETS.length;

const CONCURRENCY = 16;

export function forAll(items, action) {
  const limit = pLimit(CONCURRENCY);
  return Promise.all(items.map((item) => limit(action, item)));
}

const ipOf = ({ index, lease }) => `10.${lease}.${index >> 8}.${index & 255}`;

/** Pod-network pods, whose keys sort last in etcd: there they add the most to each page of a list. */
export async function addOtherPods(plane, count) {
  const namespace = await plane.namespace('web');
  await forAll(range(count), async (index) => {
    await plane.api.create(pod(namespace, `web-${index}`, { hostNetwork: false }));
  });
}

export async function fillCluster(plane, nodeCount) {
  const nodes = range(nodeCount).map((index) => ({
    index,
    name: `worker-${index}.eu-west-1.compute.internal`,
    lease: 0,
    pods: new Set(),
  }));
  const pods = new Map();
  const setStatus = (object, status) => plane.api.patch(object, { status }, '/status');
  const podRef = (name) => ref('Pod', NAMESPACE, name);
  const nodeRef = ({ name }) => ref('Node', undefined, name);

  async function createPod(owner, node) {
    const { name } = (await plane.api.create(agentPod(owner, node.name))).metadata;
    pods.set(name, { owner, node });
    node.pods.add(name);
    await setStatus(podRef(name), runningStatus(ipOf(node)));
  }

  function replace(name) {
    const { owner, node } = pods.get(name);
    pods.delete(name);
    node.pods.delete(name);
    return createPod(owner, node);
  }

  function changeIP(node) {
    node.lease++;
    return setStatus(nodeRef(node), { addresses: nodeAddresses(ipOf(node)) });
  }

  await plane.namespace(NAMESPACE);
  const status = { observedGeneration: 1, desiredNumberScheduled: nodeCount };
  const owners = await forAll(DAEMON_SETS, async (name) =>
    setStatus(await plane.api.create(agentSet(name)), status),
  );
  await forAll(nodes, async (node) => {
    await plane.api.create(workerNode(node.name, ipOf(node)));
    for (const owner of owners) await createPod(owner, node);
  });
  const sizeOf = async (object) => JSON.stringify(await plane.api.get(object)).length;

  return {
    nodes,
    nodeBytes: await sizeOf(nodeRef(nodes[0])),
    podBytes: await sizeOf(podRef([...nodes[0].pods][0])),
    changeIP,
    heartbeat: (node) => setStatus(nodeRef(node), { conditions: nodeConditions() }),

    /** Its pods start again and are not Ready yet, and then it has a new IP. Resolves to their names. */
    async reboot(node) {
      const names = [...node.pods];
      await Promise.all(names.map((name) => setStatus(podRef(name), rebootedStatus(ipOf(node)))));
      await changeIP(node);
      return names;
    },

    async churn({ pods: [oldest] }) {
      await plane.api.remove(podRef(oldest));
      await replace(oldest);
    },

    /** Replaces each pod that the server logs as removed, which is far cheaper than a watch. */
    replaceRemovedBy(server) {
      const replacements = [];
      const heed = ({ reason, mode, pod }) => {
        if (reason === 'stale' && mode === 'enabled') replacements.push(replace(pod));
      };
      // In a small cluster, the first deletes come before the server is ready.
      server.logs.forEach(heed);
      server.lines.on('line', (line) => heed(JSON.parse(line)));
      return replacements;
    },
  };
}
