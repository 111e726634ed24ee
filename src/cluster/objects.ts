import type { KubernetesObject } from '@kubernetes/client-node';
import type { Api, Call, Ref } from './api.ts';
import { ignoring } from './errors.ts';

/** From the API server's storage, not from a cache. */
export const read = <T>(api: Api, ref: Ref, call?: Call): Promise<T | undefined> =>
  api.call<T>('get', ref, call).catch(ignoring(404));

/** Creates an object, or replaces the version that was read. It fails with 409 if another writer was first. */
export function write<T extends KubernetesObject>(
  api: Api,
  ref: Ref,
  stored: T | undefined,
  fields: object,
  call?: Call,
): Promise<T> {
  const body = { metadata: { name: ref.name }, ...stored, ...fields };
  return api.call<T>(stored ? 'update' : 'create', stored ? ref : { ...ref, name: undefined }, {
    ...call,
    body,
  });
}
