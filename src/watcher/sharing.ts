// Views are most of what hostdrift keeps, so equal parts of them are kept once.
import { isDeepStrictEqual } from 'node:util';
import QuickLRU from 'quick-lru';
import type { Share } from '../policy/views.ts';

/** The names and addresses of the largest cluster's nodes, and room for its workloads. */
const VALUES_SHARED = 12_000;

/** Returns a function that gives the same copy for equal values, such as the controller of a workload's pods. */
export function sharing(): Share {
  const copies = new QuickLRU<string, unknown>({ maxSize: VALUES_SHARED });
  return <T>(value: T): T => {
    const key = JSON.stringify(value);
    if (!copies.has(key)) copies.set(key, value);
    return copies.get(key) as T;
  };
}

/** Writes only what has changed. Long-lived copies that come and go leave holes that the heap does not reuse. */
export function updateInPlace<T extends object>(kept: T, next: T): void {
  for (const key in next) if (!isDeepStrictEqual(kept[key], next[key])) kept[key] = next[key];
}
