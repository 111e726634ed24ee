// List, then watch, for as long as the process runs. The library's informer keeps whole objects, and stops
// for good when the API server goes away.
import type { KubernetesObject } from '@kubernetes/client-node';
import { type Clock, sleep } from '../clock.ts';
import { backoff, SECOND } from '../durations.ts';
import type { Api, Ref } from './api.ts';
import { hasCode, pauseAfter } from './errors.ts';
import type { Paging } from './paging.ts';

/** The server ends each watch after this long, so one that overruns is on a dead connection. */
const WATCH_SECONDS = 30;
const WATCH_LENGTH = WATCH_SECONDS * SECOND;
/** How late a watch may end, or the next one begin. */
const SLACK = 10 * SECOND;
/** As many as client-go makes. */
const THROTTLED_TRIES = 10;

export interface Collection extends Ref {
  fieldSelector?: string;
}

/** RBAC lets a client list and watch one named object, if it asks for it this way. */
export const only = ({ name = '', ...ref }: Ref): Collection => ({
  ...ref,
  fieldSelector: `metadata.name=${name}`,
});

export interface Sink<T> {
  /** What `drop` is given. By name, an object that a namesake has replaced during a gap is not dropped. */
  key: 'uid' | 'name';
  put(object: T): void;
  drop(key: string): void;
  /** The sink has been given everything that exists. */
  listed?(): void;
}

export interface Source {
  api: Api;
  clock: Clock;
  paging: Paging;
  onAlive?(resource: string): void;
  onFailure?(error: unknown): void;
}

/** Pods are dated by the API server, so they are judged by its time. */
export const serverClock = ({ api, clock }: Source): Clock => ({ ...clock, now: api.time.now });

interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

/** Returns the version to watch from. */
export async function list<T extends KubernetesObject>(
  { api, clock, paging }: Source,
  collection: Collection,
  put: (object: T) => void,
): Promise<string> {
  const query = { fieldSelector: collection.fieldSelector ?? '', limit: String(paging.size), continue: '' };

  // A function of its own, or each page would stay in memory while the next one is read.
  async function readPage(): Promise<Page<T>['metadata']> {
    const { items, metadata } = await api.call<Page<T>>('list', collection, { query, deadline: 30 * SECOND });
    for (const object of items) put(object);
    return metadata;
  }

  for (let throttled = 0; ;) {
    try {
      const page = await readPage();
      if (!page.continue) return page.resourceVersion;
      query.continue = page.continue;
      throttled = 0;
      await paging.turn();
    } catch (error) {
      if (!hasCode(error, 429) || ++throttled === THROTTLED_TRIES) throw error;
      await sleep(clock, pauseAfter(error, SECOND));
    }
  }
}

/**
 * A version is good only while the API server has been there without a break. During one, etcd may have been restored:
 * the server then takes a version of the lost history without complaint, and stays silent until its own revision gets
 * there, or skips what differs if it is past it. So a watch resumes only straight after a list, or after a watch that
 * ran its full length. That is timed by the wall clock, which counts the time that a VM was suspended.
 */
export async function follow<T extends KubernetesObject>(
  source: Source,
  collection: Collection,
  sink: Sink<T>,
): Promise<never> {
  const { api, clock } = source;
  /** What the sink holds, and how many lists had begun when each was last seen. */
  const lastSeen = new Map<string, number>();
  const keyOf = (object: T): string => object.metadata?.[sink.key] ?? '';
  let lists = 0;
  let resourceVersion = '';
  let resumableUntil = -Infinity;

  function put(object: T): void {
    lastSeen.set(keyOf(object), lists);
    sink.put(object);
  }

  function drop(key: string): void {
    lastSeen.delete(key);
    sink.drop(key);
  }

  async function relist(): Promise<void> {
    lists++;
    resourceVersion = await list(source, collection, put);
    for (const [key, seen] of lastSeen) if (seen < lists) drop(key);
    resumableUntil = clock.wall() + SLACK;
    sink.listed?.();
  }

  async function watch(): Promise<void> {
    const dueToEnd = clock.wall() + WATCH_LENGTH;
    const query = {
      watch: 'true',
      fieldSelector: collection.fieldSelector ?? '',
      resourceVersion,
      allowWatchBookmarks: 'true',
      timeoutSeconds: String(WATCH_SECONDS),
    };
    await api.watch<T>(collection, { query, deadline: WATCH_LENGTH + SLACK }, (event) => {
      source.onAlive?.(collection.resource);
      if (event?.type === 'DELETED') drop(keyOf(event.object));
      if (event?.type === 'ADDED' || event?.type === 'MODIFIED') put(event.object);
      resourceVersion = event?.object.metadata?.resourceVersion ?? resourceVersion;
    });
    // A server that shuts down ends its watches early, and as cleanly as on time.
    resumableUntil = clock.wall() < dueToEnd - SECOND ? -Infinity : dueToEnd + SLACK;
  }

  // Silence is counted from here, so that a watch that never opens shows too.
  source.onAlive?.(collection.resource);
  for (let failures = 0; ;) {
    const started = clock.now();
    let failure: unknown;
    try {
      if (clock.wall() > resumableUntil) await relist();
      await watch();
    } catch (error) {
      failure = error;
      // A server that throttles is there, and a list would add to its load.
      if (!hasCode(error, 429)) resumableUntil = -Infinity;
      if (!hasCode(error, 410)) source.onFailure?.(error);
    }
    if (clock.now() - started > WATCH_LENGTH / 2) failures = 0;
    // A server that ends every watch at once must not cause a hot loop either.
    if (failure || clock.wall() > resumableUntil)
      await sleep(clock, pauseAfter(failure, backoff(++failures)));
  }
}
