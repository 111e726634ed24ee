// What a user of the cluster can see.
import { ref } from '../support/client.ts';
import { NODE_NAME } from './cluster/addresses.ts';

const LABEL = 'operator.tigera.io/hostNetworked';

export function observer({ api, fetch }) {
  async function reportedIP() {
    const { status } = await api.get(ref('Node', undefined, NODE_NAME));
    return status.addresses.find(({ type }) => type === 'InternalIP').address;
  }

  /** The one pod in a namespace, with the addresses that its Service advertises as ready. */
  async function onlyPod(namespace, service = namespace) {
    const items = await api.list('Pod', namespace);
    if (items.length !== 1) throw new Error(`${items.length} pods in ${namespace}`);
    const [{ metadata, status }] = items;
    const slices = await api.list(
      'EndpointSlice',
      namespace,
      `?labelSelector=kubernetes.io/service-name=${service}`,
    );
    const endpoints = slices.flatMap((slice) => slice.endpoints ?? []);
    const container = status.containerStatuses?.[0];
    return {
      name: metadata.name,
      terminating: Boolean(metadata.deletionTimestamp),
      ready: status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True'),
      container: container?.state.running && container.containerID,
      hostIP: status.hostIP,
      status: status.podIPs?.map(({ ip }) => ip).join(),
      endpoints: endpoints.flatMap(({ conditions, addresses }) => (conditions.ready ? addresses : [])).join(),
    };
  }

  const workloadPod = () => onlyPod('default', 'agent');

  /** `at` is where the node really is, whatever Kubernetes believes. */
  async function workload(at) {
    const pod = await workloadPod();
    return { ...pod, env: (await fetch(`http://${at}:8080/`)).trim() };
  }

  /** A dry run stores nothing, so only the webhook can have added the label. */
  async function labelsNewPods() {
    const { metadata } = await api.call('POST', '/api/v1/namespaces/default/pods?dryRun=All', {
      metadata: { name: 'probe' },
      spec: { hostNetwork: true, containers: [{ name: 'probe', image: 'none' }] },
    });
    return metadata.labels?.[LABEL] === 'true';
  }

  /** What hostdrift has said on the Node about recovering this pod. */
  async function recoveriesOf({ name }) {
    const items = await api.list(
      'Event',
      undefined,
      '?fieldSelector=reason=StalePodRecovered,involvedObject.kind=Node',
    );
    return items.map(({ message }) => message).filter((message) => message.includes(name));
  }

  return {
    reportedIP,
    onlyPod,
    workloadPod,
    workload,
    hostdrift: () => onlyPod('hostdrift'),
    labelsNewPods,
    recoveriesOf,
  };
}
