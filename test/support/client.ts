// A plain client for the tests' own calls. It is not the product's, so that the two cannot share a fault.
import { Agent } from 'node:https';
import { request } from './http.ts';

const GROUPS = {
  'apps/v1': ['Deployment', 'DaemonSet', 'ReplicaSet', 'StatefulSet', 'ControllerRevision'],
  'batch/v1': ['Job', 'CronJob'],
  'policy/v1': ['PodDisruptionBudget'],
  'discovery.k8s.io/v1': ['EndpointSlice'],
  'coordination.k8s.io/v1': ['Lease'],
  'rbac.authorization.k8s.io/v1': ['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'],
  'admissionregistration.k8s.io/v1': [
    'MutatingWebhookConfiguration',
    'ValidatingWebhookConfiguration',
    'ValidatingAdmissionPolicy',
    'ValidatingAdmissionPolicyBinding',
  ],
};

export const apiVersionOf = (kind) =>
  Object.keys(GROUPS).find((group) => GROUPS[group].includes(kind)) ?? 'v1';

/** Names an object, or a collection where the name is left out. */
export const ref = (kind, namespace, name) => ({ kind, metadata: { namespace, name } });

export function pathOf({ kind, metadata: { namespace, name } }) {
  const prefix = apiVersionOf(kind) === 'v1' ? '/api/v1' : `/apis/${apiVersionOf(kind)}`;
  const resource = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
  return [prefix, namespace && `namespaces/${namespace}`, resource, name].filter(Boolean).join('/');
}

/** The API server closes a connection after 90 idle seconds, and a call that leaves just then would fail. */
export const KEEP_ALIVE = { keepAlive: true, timeout: 30_000 };

export function client({ url, ca, socketPath }, token) {
  const agent = new Agent({ ...KEEP_ALIVE, ca, maxSockets: 32 });
  const raw = (method, path, body, type = 'application/json') =>
    request(url + path, {
      method,
      agent,
      socketPath,
      body: body && JSON.stringify(body),
      headers: { authorization: `Bearer ${token}`, 'content-type': type, 'user-agent': 'tests' },
    });

  async function call(method, path, body, type) {
    const { status, text } = await raw(method, path, body, type);
    if (status >= 300) throw Object.assign(new Error(`${method} ${path}: ${status} ${text}`), { status });
    const answer = JSON.parse(text);
    // The items of a list lack their kind, which `pathOf` needs.
    for (const item of answer.items ?? []) item.kind = answer.kind.replace(/List$/, '');
    return answer;
  }

  const typed = (object) => ({ apiVersion: apiVersionOf(object.kind), ...object });
  const absent = (error) => {
    if (error.status !== 404) throw error;
  };
  return {
    raw,
    call,
    get: (object) => call('GET', pathOf(object)).catch(absent),
    list: async (kind, namespace, query = '') =>
      (await call('GET', pathOf(ref(kind, namespace)) + query)).items,
    create: (object, query = '') =>
      call('POST', pathOf(ref(object.kind, object.metadata.namespace)) + query, typed(object)),
    replace: (object, query = '') => call('PUT', pathOf(object) + query, typed(object)),
    patch: (object, patch, suffix = '') =>
      call('PATCH', pathOf(object) + suffix, patch, 'application/merge-patch+json'),
    remove: (object, options) => call('DELETE', pathOf(object), options).catch(absent),
  };
}
