import type { KubernetesObject } from '@kubernetes/client-node';
import { setImmediate } from 'node:timers/promises';
import type { Api, Call, Ref } from './api.ts';
import { ignoring } from './errors.ts';

/** From the API server's storage, not from a cache. */
export const read = <T>(api: Api, ref: Ref, call?: Call): Promise<T | undefined> =>
  api.call<T>('get', ref, call).catch(ignoring(404));

export type Reader = <T>(ref: Ref) => Promise<T | undefined>;

/** As `read`, with one call for all who ask at once. It leaves after the last has asked, so none gets an older answer. */
export function sharedReader(api: Api): Reader {
  const unsent = new Map<string, Promise<unknown>>();
  async function send(key: string, ref: Ref): Promise<unknown> {
    await setImmediate();
    unsent.delete(key);
    return read(api, ref);
  }
  return <T>(ref: Ref) => {
    const key = JSON.stringify(ref);
    if (!unsent.has(key)) unsent.set(key, send(key, ref));
    return unsent.get(key) as Promise<T | undefined>;
  };
}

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
