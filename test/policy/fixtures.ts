import { nodeView, podView } from '../../src/policy/views.ts';
import { ipStatus, LABEL, podSpec, readyStatus } from '../support/objects.ts';

export const ownedBy = (kind, apiVersion = 'apps/v1', name = 'owner') => [
  { apiVersion, kind, name, uid: name, controller: true },
];

/** A Ready, labelled pod of a DaemonSet, unless told otherwise. */
export function aPod({ ips = ['10.0.0.5'], ready = true, metadata, spec, status } = {}) {
  return podView({
    metadata: {
      namespace: 'default',
      name: 'a',
      labels: { [LABEL]: 'true' },
      ownerReferences: ownedBy('DaemonSet'),
      ...metadata,
    },
    spec: podSpec(spec),
    status: { ...ipStatus(...ips), ...readyStatus(ready), ...status },
  });
}

export function aNode({ internal = [], external = [], other = [], metadata, spec, conditions }) {
  const typed = (type, list) => list.map((address) => ({ type, address }));
  const addresses = [
    ...typed('Hostname', other),
    ...typed('ExternalIP', external),
    ...typed('InternalIP', internal),
  ];
  return nodeView({ metadata: { name: 'node', ...metadata }, spec, status: { addresses, conditions } });
}
