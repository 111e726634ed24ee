import t from 'tap';
import { isShort } from '../../src/policy/shortage.ts';

const scheduled = (current, desired) => ({
  currentNumberScheduled: current,
  desiredNumberScheduled: desired,
});
const failed = (reason) => ({ conditions: [{ type: 'ReplicaFailure', status: 'True', reason }] });

for (const [name, kind, status, short] of [
  ['on every node', 'DaemonSet', scheduled(4, 4), false],
  ['missing from a node', 'DaemonSet', scheduled(3, 4), true],
  ['not yet seen by its controller', 'DaemonSet', undefined, false],
  ['that fails to create', 'ReplicaSet', failed('FailedCreate'), true],
  ['that fails to delete', 'ReplicaSet', failed('FailedDelete'), false],
  ['that is only scaling up', 'ReplicaSet', { replicas: 1 }, false],
  ['that fails to create', 'ReplicationController', failed('FailedCreate'), true],
  ['with all of its pods', 'StatefulSet', { replicas: 3, readyReplicas: 3 }, false],
  ['that lacks one though the others are Ready', 'StatefulSet', { replicas: 2, readyReplicas: 2 }, true],
  ['that waits for a pod to be Ready', 'StatefulSet', { replicas: 2, readyReplicas: 1 }, false],
  ['not yet seen by its controller', 'StatefulSet', { replicas: 0 }, false],
]) {
  t.equal(isShort({ kind, spec: { replicas: 3 }, status }), short, `a ${kind} ${name}`);
}
