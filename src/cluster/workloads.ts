// The watcher's side of the API server.
import type { V1ConfigMap, V1DaemonSet, V1Node, V1Pod, V1PodDisruptionBudget } from '@kubernetes/client-node';
import { LABEL } from '../names.ts';
import { allowance } from '../policy/pacing.ts';
import type { Removal } from '../policy/recovery.ts';
import { type SwitchData, switchDataOf } from '../policy/rules.ts';
import type { ControllerObject } from '../policy/shortage.ts';
import { isOwnedBy, type PodView, REPLACING_KINDS } from '../policy/views.ts';
import { ApiError, hasCode, ignoring } from './errors.ts';
import { follow, list, only, type Sink, type Source } from './follow.ts';
import { read } from './objects.ts';
import { budgetsRef, controllerRef, HOST_NETWORK_PODS, NODES, podRef, switchRef } from './refs.ts';

export type Outcome =
  | { result: 'removed' | 'skipped' }
  /** It was not made the canary, as its controller lacks a pod already. */
  | { result: 'short' }
  | { result: 'budget'; detail: string }
  /** `unknown`: it failed in a way that leaves open whether the pod goes. */
  | { result: 'failed' | 'unknown'; error: unknown };

export interface Sinks {
  nodes: Sink<V1Node>;
  pods: Sink<V1Pod>;
  switch: Sink<V1ConfigMap>;
}

export interface Cluster {
  follow(sinks: Sinks): void;
  readPod(pod: PodView): Promise<V1Pod | undefined>;
  readNode(name: string): Promise<V1Node | undefined>;
  readSwitch(): Promise<SwitchData>;
  /** Nothing for a custom kind, or where it may not be read. */
  readController(pod: PodView): Promise<ControllerObject | undefined>;
  readAllowance(pod: PodView, labels: Record<string, string>): Promise<number>;
  remove(pod: PodView, how: Removal): Promise<Outcome>;
  /** Resolves to false where the pod has changed or gone since it was seen. */
  label(pod: PodView): Promise<boolean>;
}

function outcomeOf(error: unknown, how: Removal): Outcome {
  // One budget refuses with 429, two with 500. Only the text tells those from throttling and faults.
  if (how === 'evict' && error instanceof ApiError && /disruption ?budget/i.test(error.detail)) {
    return { result: 'budget', detail: error.detail };
  }
  if (hasCode(error, 404, 409)) return { result: 'skipped' };
  const timedOut =
    hasCode(error, 0, 502, 504) || (error instanceof ApiError && error.detail.includes('etcdserver'));
  return { result: timedOut ? 'unknown' : 'failed', error };
}

export function workloads(source: Source, ownNamespace: string): Cluster {
  const { api } = source;

  async function readController(pod: PodView): Promise<ControllerObject | undefined> {
    if (!pod.controller || !isOwnedBy(pod, ...REPLACING_KINDS)) return undefined;
    return read<ControllerObject>(api, controllerRef(pod.namespace, pod.controller));
  }

  return {
    follow(sinks) {
      void follow(source, NODES, sinks.nodes);
      void follow(source, HOST_NETWORK_PODS, sinks.pods);
      void follow(source, only(switchRef(ownNamespace)), sinks.switch);
    },
    readPod: (pod) => read(api, podRef(pod)),
    readNode: (name) => read(api, { name, ...NODES }),
    readSwitch: async () => switchDataOf(await read<V1ConfigMap>(api, switchRef(ownNamespace))),
    readController: (pod) => readController(pod).catch(ignoring(403)),

    async readAllowance(pod, labels) {
      const budgets: V1PodDisruptionBudget[] = [];
      const [daemonSet] = await Promise.all([
        isOwnedBy(pod, 'DaemonSet') ? (readController(pod) as Promise<V1DaemonSet | undefined>) : undefined,
        list<V1PodDisruptionBudget>(source, budgetsRef(pod.namespace), (budget) => budgets.push(budget)),
      ]);
      return allowance(labels, daemonSet, budgets);
    },

    remove(pod, how) {
      // A StatefulSet reuses names. No grace period is sent, so the pod's own holds.
      const deleteOptions = { preconditions: { uid: pod.uid } };
      const eviction = {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name: pod.name },
        deleteOptions,
      };
      const sent =
        how === 'delete'
          ? api.call('delete', podRef(pod), { body: deleteOptions })
          : api.call('create', { ...podRef(pod), subresource: 'eviction' }, { body: eviction });
      return sent.then(
        () => ({ result: 'removed' }),
        (error: unknown) => outcomeOf(error, how),
      );
    },

    async label(pod) {
      // The version keeps this from overwriting an opt-out that was set a moment ago.
      const body = { metadata: { resourceVersion: pod.resourceVersion, labels: { [LABEL]: 'true' } } };
      return !!(await api.call<V1Pod>('patch', podRef(pod), { body }).catch(ignoring(404, 409)));
    },
  };
}
