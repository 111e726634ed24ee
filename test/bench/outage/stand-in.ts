// Our stand-in for a tool that deletes every stale pod as soon as it sees one, as Tigera's operator does for its own.
import { follow } from '../../../src/cluster/follow.ts';
import { HOST_NETWORK_PODS, NODES, podRef } from '../../../src/cluster/refs.ts';
import { sourceFor } from '../../support/kubelets.ts';

const source = sourceFor(process.argv[2]);
const [ips, pods] = [new Map(), new Map()];

function deleteIfStale({ metadata, spec, status }) {
  const ip = ips.get(spec.nodeName);
  if (!ip || !status.podIP || status.podIP === ip || metadata.deletionTimestamp) return;
  const body = { preconditions: { uid: metadata.uid } };
  source.api.call('delete', podRef(metadata), { body, deadline: 60_000 }).catch(() => {});
}

function putNode({ metadata: { name }, status }) {
  ips.set(name, status.addresses.find(({ type }) => type === 'InternalIP').address);
  for (const pod of pods.values()) if (pod.spec.nodeName === name) deleteIfStale(pod);
}

const listed = () => console.log('listed');
void follow(source, NODES, { key: 'name', put: putNode, drop: () => {}, listed });
void follow(source, HOST_NETWORK_PODS, {
  key: 'uid',
  put: (pod) => deleteIfStale(pods.set(pod.metadata.uid, pod).get(pod.metadata.uid)),
  drop: (uid) => pods.delete(uid),
  listed,
});
