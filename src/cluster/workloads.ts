// The watcher's side of the API server.
import type { V1ConfigMap, V1Namespace, V1Node, V1Pod } from '@kubernetes/client-node';
import { SECOND } from '../durations.ts';
import { LABEL } from '../names.ts';
import type { Budget } from '../policy/budgets.ts';
import { type ControllerObject, isOwnedBy, REPLACING_KINDS, replacementFor } from '../policy/controllers.ts';
import type { Removal } from '../policy/removals.ts';
import { type SwitchData, switchDataOf } from '../policy/rules.ts';
import type { PodView } from '../policy/views.ts';
import { ApiError, hasCode, ignoring } from './errors.ts';
import { type Collection, follow, only, type Sink, type Source } from './follow.ts';
import { read, type Reader, sharedReader } from './objects.ts';
import { BUDGETS, controllerRef, HOST_NETWORK_PODS, NAMESPACES, NODES, podRef, switchRef } from './refs.ts';
import { type StateStore, stateStore } from './state.ts';

export interface Sinks {
  nodes: Sink<V1Node>;
  pods: Sink<V1Pod>;
  namespaces: Sink<V1Namespace>;
  budgets: Sink<Budget>;
}

export const COLLECTIONS: Record<keyof Sinks, Collection> = {
  nodes: NODES,
  pods: HOST_NETWORK_PODS,
  namespaces: NAMESPACES,
  budgets: BUDGETS,
};

export interface Cluster extends StateStore {
  follow(sinks: Sinks & { switch: Sink<V1ConfigMap> }): void;
  readPod(pod: Pick<PodView, 'namespace' | 'name'>): Promise<V1Pod | undefined>;
  readNode(name: string): Promise<V1Node | undefined>;
  readNamespace(name: string): Promise<V1Namespace | undefined>;
  readSwitch(): Promise<SwitchData>;
  /** Null where it is gone or being deleted. Undefined for a custom kind, and where it may not be read. */
  readController(
    pod: Pick<PodView, 'namespace' | 'controller'>,
  ): Promise<ControllerObject | null | undefined>;
  /** Resolves to the API server's reason for refusing a replacement, if it has one. */
  preflight(pod: PodView, controller: ControllerObject): Promise<string | undefined>;
  /** Resolves to false where the pod has changed or gone since it was read. */
  remove(pod: PodView, action: Removal['action']): Promise<boolean>;
  /** Resolves to false where the pod has changed or gone since it was seen. */
  label(pod: PodView): Promise<boolean>;
}

/** Longer than a webhook may take, so that the refusal can name it. */
const PREFLIGHT_DEADLINE = 35 * SECOND;

/** Admission refuses with 403 too, and only the text tells that from a missing right. */
const isForbiddenByRBAC = (error: unknown): error is ApiError =>
  hasCode(error, 403) && /is forbidden: User ".*" cannot /.test(error.detail);

/** One budget refuses with 429, two with 500. Only the text tells those from throttling and faults. */
export const isBudgetRefusal = (error: unknown): boolean =>
  error instanceof ApiError && error.resource === 'pods/eviction' && /disruption ?budget/i.test(error.detail);

/** Whether a call that failed may have taken effect all the same. */
export const isInDoubt = (error: unknown): boolean =>
  hasCode(error, 0, 502, 504) || (error instanceof ApiError && error.detail.includes('etcdserver'));

export const readSwitch = async (reader: Reader, namespace: string): Promise<SwitchData> =>
  switchDataOf(await reader<V1ConfigMap>(switchRef(namespace)));

/** `onForbidden` hears of each guard that is left out for lack of a right. */
export function workloads(
  source: Source,
  ownNamespace: string,
  onForbidden: (error: ApiError) => void,
): Cluster {
  const { api } = source;
  // A node's pods go together, and each further call would first have to open a connection.
  const readShared = sharedReader(api);
  function unlessForbidden(error: unknown): undefined {
    if (!isForbiddenByRBAC(error)) throw error;
    onForbidden(error);
  }

  return {
    ...stateStore(api, ownNamespace),
    follow(sinks) {
      for (const [name, collection] of Object.entries({
        ...COLLECTIONS,
        switch: only(switchRef(ownNamespace)),
      })) {
        void follow(source, collection, sinks[name as keyof typeof sinks] as Sink<object>);
      }
    },
    readPod: (pod) => read(api, podRef(pod)),
    readNode: (name) => readShared({ ...NODES, name }),
    readNamespace: (name) => readShared({ ...NAMESPACES, name }),
    readSwitch: () => readSwitch(readShared, ownNamespace),

    async readController(pod) {
      if (!pod.controller || !isOwnedBy(pod, ...REPLACING_KINDS)) return undefined;
      const { uid } = pod.controller;
      return read<ControllerObject>(api, controllerRef(pod.namespace, pod.controller)).then(
        (found) => (found?.metadata?.uid === uid && !found.metadata.deletionTimestamp ? found : null),
        unlessForbidden,
      );
    },

    async preflight(pod, controller) {
      const call = {
        query: { dryRun: 'All' },
        body: replacementFor(pod, controller),
        deadline: PREFLIGHT_DEADLINE,
      };
      try {
        await api.call('create', { resource: 'pods', namespace: pod.namespace }, call).catch(unlessForbidden);
        return undefined;
      } catch (error) {
        if (!(error instanceof ApiError) || [0, 401, 409, 429].includes(error.code)) throw error;
        // The old pod still counts, and quota is checked last. Each try has another name, which says nothing.
        return error.detail.includes('exceeded quota')
          ? undefined
          : error.detail.replace(/^pods ".*?" is /, '');
      }
    },

    async remove(pod, action) {
      // A StatefulSet reuses names, and a pod may just have turned Ready. No grace period is sent, so its own holds.
      const deleteOptions = { preconditions: { uid: pod.uid, resourceVersion: pod.resourceVersion } };
      const eviction = {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name: pod.name },
        deleteOptions,
      };
      const sent =
        action === 'delete'
          ? api.call('delete', podRef(pod), { body: deleteOptions })
          : api.call('create', { ...podRef(pod), subresource: 'eviction' }, { body: eviction });
      return !!(await sent.catch(ignoring(404, 409)));
    },

    async label(pod) {
      // The version keeps this from overwriting an opt-out that was set a moment ago.
      const body = { metadata: { resourceVersion: pod.resourceVersion, labels: { [LABEL]: 'true' } } };
      return !!(await api.call<V1Pod>('patch', podRef(pod), { body }).catch(ignoring(404, 409)));
    },
  };
}
