// Every object that hostdrift touches, to be read beside deploy/chart/templates/rbac.yaml.
import { CA_SECRET, NAME, STATE } from '../names.ts';
import type { Controller } from '../policy/views.ts';
import type { Ref } from './api.ts';
import type { Collection } from './follow.ts';

export const NODES: Collection = { resource: 'nodes' };
export const NAMESPACES: Collection = { resource: 'namespaces' };
export const BUDGETS: Collection = { group: 'policy/v1', resource: 'poddisruptionbudgets' };
export const HOST_NETWORK_PODS: Collection = { resource: 'pods', fieldSelector: 'spec.hostNetwork=true' };

export const podRef = ({ namespace, name }: { namespace: string; name: string }): Ref => ({
  resource: 'pods',
  namespace,
  name,
});

export const deploymentRef = (namespace: string): Ref => ({
  group: 'apps/v1',
  resource: 'deployments',
  namespace,
  name: NAME,
});

/** For the built-in kinds that replace pods. */
export const controllerRef = (namespace: string, { apiVersion, kind, name }: Controller): Ref => ({
  group: apiVersion === 'v1' ? undefined : apiVersion,
  resource: `${kind.toLowerCase()}s`,
  namespace,
  name,
});

export const eventsRef = (namespace: string): Ref => ({ resource: 'events', namespace });
export const switchRef = (namespace: string): Ref => ({ resource: 'configmaps', namespace, name: NAME });
export const stateRef = (namespace: string): Ref => ({ resource: 'configmaps', namespace, name: STATE });
export const secretRef = (namespace: string): Ref => ({ resource: 'secrets', namespace, name: CA_SECRET });

export const leaseRef = (namespace: string): Ref => ({
  group: 'coordination.k8s.io/v1',
  resource: 'leases',
  namespace,
  name: NAME,
});

export const webhooksRef = (type: 'mutating' | 'validating'): Ref => ({
  group: 'admissionregistration.k8s.io/v1',
  resource: `${type}webhookconfigurations`,
  name: NAME,
});
