// One real node with a workload on it, and the ways to move it to another address.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { INSTALL_YAML, objectsIn } from '../support/chart.ts';
import { ref } from '../support/client.ts';
import { COMMAND, STATE } from '../support/hostdrift.ts';
import { until } from '../support/until.ts';
import { nodeIP } from './cluster/addresses.ts';
import { startCluster } from './cluster/cluster.ts';
import { buildImages, SHELL_IMAGE } from './image/build.ts';
import { observer } from './observe.ts';

const WORKLOAD_YAML = fileURLToPath(new URL('workload.yaml', import.meta.url));

export const servingAt = (ip) => ({ status: ip, endpoints: ip, ready: true, terminating: false });

export function buildShippedImages() {
  const deployment = objectsIn(readFileSync(INSTALL_YAML, 'utf8')).find(({ kind }) => kind === 'Deployment');
  return buildImages(deployment.spec.template.spec.containers[0].image);
}

export async function startSite(images, onEnd) {
  const cluster = await startCluster({ sandboxImage: SHELL_IMAGE, onEnd });
  const { api, node, dns, plane } = cluster;
  const see = observer(cluster);
  let moves = 0;
  const currentIP = () => nodeIP(moves);
  const nextIP = () => nodeIP(++moves);
  await node.boot(currentIP());
  for (const archive of Object.values(images)) await node.importImage(archive);
  await cluster.kubectl('apply', '--filename', WORKLOAD_YAML);

  return {
    cluster,
    see,
    currentIP,
    nextIP,
    hostdrift: (...args) =>
      cluster.control.run(process.execPath, COMMAND, ...args, '--kubeconfig', plane.kubeconfig),
    nodeReportsItsIP: () =>
      until('the Node to report its IP', async () => (await see.reportedIP()) === currentIP(), {
        seconds: 120,
        everyMs: 20,
      }),

    /**
     * Pods keep the old address only if they start before the Node shows the new one. The kubelet looks up its own
     * name before it reports an address, so stalling DNS until these pods run decides that race the same way each time.
     */
    async reboot(pods) {
      const before = await Promise.all(pods.map((look) => until('one pod', look)));
      await node.cutPower();
      if (pods.length > 0) await dns.stall();
      await node.boot(nextIP());
      const allRestarted = async () =>
        (await Promise.all(pods.map((look) => look()))).every(
          ({ container }, index) => container && container !== before[index].container,
        );
      // On a busy machine a kubelet may need its own name before it starts any pod. Its next start rarely does.
      await until(
        'the pods to run again',
        () => until('them', allRestarted, { seconds: 12 }).catch(node.restartKubelet).then(allRestarted),
        { seconds: 120 },
      );
      await dns.resume();
    },

    /** Each removal doubles the next wait for six hours, and every scenario is meant as a first incident. */
    async forgetRemovals() {
      const scale = (replicas) =>
        api.patch(ref('Deployment', 'hostdrift', 'hostdrift'), { spec: { replicas } });
      await scale(0);
      await until('hostdrift to stop', async () => (await api.list('Pod', 'hostdrift')).length === 0);
      await api.remove(STATE);
      await scale(1);
      await until(
        'hostdrift to start',
        async () => (await api.get(STATE)) && (await see.hostdrift()).endpoints,
      );
    },
  };
}
