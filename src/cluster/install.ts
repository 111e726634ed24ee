// What `check` can learn about an installed hostdrift. All of it is optional, as the user may not read it.
import type {
  V1Container,
  V1Deployment,
  V1MutatingWebhookConfiguration,
  V1Pod,
  V1PodList,
} from '@kubernetes/client-node';
import { LABEL, NAME, NAME_LABEL } from '../names.ts';
import type { Api } from './api.ts';
import { ApiError, ignoring } from './errors.ts';
import { read } from './objects.ts';
import { deploymentRef, webhooksRef } from './refs.ts';

export interface Webhook {
  namespace: string | undefined;
  /** Namespaces that it is not called for. */
  skips: string[];
}

export async function findWebhook(api: Api): Promise<Webhook | undefined> {
  const found = await read<V1MutatingWebhookConfiguration>(api, webhooksRef('mutating')).catch(ignoring(403));
  const webhook = found?.webhooks?.[0];
  if (!webhook) return undefined;
  const exclusions = webhook.namespaceSelector?.matchExpressions?.filter(
    ({ operator }) => operator === 'NotIn',
  );
  return {
    namespace: webhook.clientConfig.service?.namespace,
    skips: exclusions?.flatMap(({ values = [] }) => values) ?? [],
  };
}

export interface Server {
  container: V1Container | undefined;
  /** Why it has no pod that runs, in Kubernetes' words. */
  trouble: string | undefined;
}

/** Rejects with 403 where it cannot be known whether there is one. */
export async function findServer(api: Api, namespace: string): Promise<Server | undefined> {
  const found = await read<V1Deployment>(api, deploymentRef(namespace));
  if (!found) return undefined;
  const container = found.spec?.template.spec?.containers.find(({ name }) => name === NAME);
  if (found.status?.readyReplicas) return { container, trouble: undefined };
  const query = { labelSelector: `${NAME_LABEL}=${NAME}` };
  const pods = await api
    .call<V1PodList>('list', { resource: 'pods', namespace }, { query })
    .catch(ignoring(403));
  const troubles = [
    found.status?.conditions?.find(({ type }) => type === 'ReplicaFailure')?.message,
    ...(pods?.items ?? []).flatMap(({ status }) => [
      status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False')?.message,
      status?.containerStatuses?.[0]?.state?.waiting?.reason,
    ]),
  ];
  return { container, trouble: troubles.find(Boolean) };
}

/** The webhook fails open, so only a dry run shows whether the API server gets through. A string says why not tried. */
export async function probeWebhook(api: Api, { skips }: Webhook): Promise<boolean | string> {
  const spec = { hostNetwork: true, containers: [{ name: 'probe', image: 'probe' }] };
  const call = { query: { dryRun: 'All' }, body: { metadata: { generateName: `${NAME}-probe-` }, spec } };
  let obstacle = 'it leaves out both default and kube-system';
  // Where Pod Security forbids hostNetwork, kube-system is usually exempt.
  for (const namespace of ['default', 'kube-system'].filter((name) => !skips.includes(name))) {
    try {
      const pod = await api.call<V1Pod>('create', { resource: 'pods', namespace }, call);
      return pod.metadata?.labels?.[LABEL] === 'true';
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      obstacle = `a dry run failed: ${error.detail}`;
    }
  }
  return obstacle;
}
