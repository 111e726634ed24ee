// The certificate keeper's side of the API server.
import type { V1MutatingWebhookConfiguration, V1Secret } from '@kubernetes/client-node';
import type { Api, Ref } from './api.ts';
import { follow, only, type Source } from './follow.ts';
import { read, write } from './objects.ts';
import { secretRef, webhooksRef } from './refs.ts';

export interface TrustStore {
  onChange(changed: () => void): void;
  readSecret(): Promise<V1Secret | undefined>;
  writeSecret(stored: V1Secret | undefined, data: Record<string, string>): Promise<V1Secret>;
  /** Resolves to whether anything had to change. */
  publish(caBundle: string): Promise<boolean>;
}

const CONFIGURATIONS = [webhooksRef('mutating'), webhooksRef('validating')];

async function publishIn(api: Api, ref: Ref, namespace: string, caBundle: string): Promise<boolean> {
  const stored = await read<V1MutatingWebhookConfiguration>(api, ref);
  const webhooks = (stored?.webhooks ?? [])
    // A webhook that calls a Service in another namespace belongs to the hostdrift that runs there.
    .filter(({ clientConfig: { service } }) => !service || service.namespace === namespace)
    .filter(({ clientConfig }) => clientConfig.caBundle !== caBundle)
    .map(({ name }) => ({ name, clientConfig: { caBundle } }));
  if (webhooks.length === 0) return false;
  const metadata = { resourceVersion: stored?.metadata?.resourceVersion };
  await api.call('patch', ref, { body: { metadata, webhooks } });
  return true;
}

export function trustStore(source: Source, namespace: string): TrustStore {
  const { api } = source;
  const secret = secretRef(namespace);
  return {
    onChange(changed) {
      for (const ref of [secret, ...CONFIGURATIONS]) {
        void follow(source, only(ref), { key: 'name', put: changed, drop: changed });
      }
    },
    readSecret: () => read(api, secret),
    writeSecret: (stored, data) => write(api, secret, stored, { data: { ...stored?.data, ...data } }),
    async publish(caBundle) {
      const changes = await Promise.all(
        CONFIGURATIONS.map((ref) => publishIn(api, ref, namespace, caBundle)),
      );
      return changes.includes(true);
    },
  };
}
