// One call to the API server: its path, its deadline and its errors.
import type { V1Status } from '@kubernetes/client-node';
import { setImmediate } from 'node:timers/promises';
import split from 'split2';
import type { Dispatcher } from 'undici';
import { causeOf } from '../cause.ts';
import { SECOND } from '../durations.ts';
import { NAME } from '../names.ts';
import { Connection, type Lane, type Session } from './connection.ts';
import { ApiError } from './errors.ts';
import type { Target } from './kubeconfig.ts';
import { ServerTime } from './time.ts';

export interface Ref {
  /** With its version; absent for the core group. */
  group?: string;
  resource: string;
  namespace?: string;
  name?: string;
  subresource?: string;
}

const METHODS = {
  get: 'GET',
  list: 'GET',
  watch: 'GET',
  create: 'POST',
  update: 'PUT',
  patch: 'PATCH',
  delete: 'DELETE',
};
type Verb = keyof typeof METHODS;

export interface Call {
  query?: Record<string, string>;
  body?: object;
  /** For all of it: credentials, connection and the whole answer. */
  deadline?: number;
  lane?: Lane;
  /** Leaves all but the object's metadata out of the answer. */
  metadataOnly?: boolean;
}

const DEADLINE = 10 * SECOND;
/** A connection keeps a TLS buffer as large as the largest body that it has sent, so it is closed after one past this. */
const LARGE_BODY = 128 * 1024;

type Body = Dispatcher.ResponseData['body'];

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

function pathOf({ group, resource, namespace, name, subresource }: Ref, query?: Call['query']): string {
  const segments = [...(namespace ? ['namespaces', namespace] : []), resource, name, subresource];
  const path = segments.flatMap((segment) => (segment ? encodeURIComponent(segment) : [])).join('/');
  return `${group ? `/apis/${group}` : '/api/v1'}/${path}${query ? `?${new URLSearchParams(query).toString()}` : ''}`;
}

const resourceOf = ({ resource, subresource }: Ref): string =>
  subresource ? `${resource}/${subresource}` : resource;

function parse(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    // The parser's own message quotes the text, which can hold secrets.
    throw new Error('the answer is not JSON');
  }
}

/** A throttled call, or one that a proxy refused, gets plain text for an answer. */
async function statusOf({ statusCode, headers, body }: Dispatcher.ResponseData): Promise<V1Status> {
  const text = await body.text();
  const isJson = text.startsWith('{') && headers['content-type']?.includes('json');
  const status = isJson ? (parse(text) as V1Status) : { message: text || undefined };
  const retryAfterSeconds = Number(headers['retry-after']) || status.details?.retryAfterSeconds;
  return { ...status, code: statusCode, details: { ...status.details, retryAfterSeconds } };
}

export class Api {
  readonly time = new ServerTime();
  readonly #connection: Connection;
  readonly #server: URL;
  readonly #onError: ((error: ApiError) => void) | undefined;

  constructor(target: Target, onError?: (error: ApiError) => void) {
    this.#connection = new Connection(target);
    this.#server = new URL(target.cluster.server);
    this.#onError = onError;
  }

  /** With no deadline, as a plugin may wait for a person to sign in. */
  async signIn(): Promise<void> {
    await this.#connection.session();
  }

  /** Sends the request at most once. */
  call<T>(verb: Exclude<Verb, 'watch'>, ref: Ref, call: Call = {}): Promise<T> {
    return this.#exchange(verb, ref, call, async (body) => parse(await body.text()) as T);
  }

  /** Resolves when the server ends the watch. `onEvent` gets nothing once, when the watch opens. */
  watch<T>(ref: Ref, call: Call, onEvent: (event?: WatchEvent<T>) => void): Promise<void> {
    return this.#exchange('watch', ref, call, async (body) => {
      const lines = body.pipe(split());
      body.on('error', (error) => lines.destroy(error));
      onEvent();
      for await (const line of lines) {
        const event = parse(line as string) as WatchEvent<T> | { type: 'ERROR'; object: V1Status };
        if (event.type === 'ERROR') throw new ApiError('watch', ref.resource, event.object);
        onEvent(event);
      }
    });
  }

  async #send(
    { pools, headers }: Session,
    verb: Verb,
    ref: Ref,
    { query, body, lane = 'shared', metadataOnly }: Call,
    signal: AbortSignal,
  ): Promise<Body> {
    const json = body && JSON.stringify(body);
    const sentAt = this.time.now();
    const response = await pools[lane].request({
      method: METHODS[verb],
      path: this.#server.pathname.replace(/\/$/, '') + pathOf(ref, query),
      headers: {
        ...headers,
        'user-agent': NAME,
        accept: `application/json${metadataOnly ? ';as=PartialObjectMetadata;g=meta.k8s.io;v=v1' : ''}`,
        'content-type': verb === 'patch' ? 'application/strategic-merge-patch+json' : 'application/json',
      },
      body: json,
      // A watch may stay open for long, but opens as soon as any call is answered.
      headersTimeout: verb === 'watch' ? DEADLINE : 0,
      // Left unset, undici would close the connection after any DELETE with a body.
      reset: (json?.length ?? 0) > LARGE_BODY,
      signal,
    });
    this.time.correct(sentAt, response.headers.date?.toString());
    if (response.statusCode < 300) return response.body;
    throw new ApiError(verb, resourceOf(ref), await statusOf(response));
  }

  async #exchange<T>(verb: Verb, ref: Ref, call: Call, read: (body: Body) => Promise<T>): Promise<T> {
    const { deadline = DEADLINE } = call;
    const controller = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    // A signal alone would end neither the wait for a plugin nor the wait for a connection.
    const late = new Promise<never>((_resolve, reject) => {
      timer = setTimeout(() => reject(new Error(`no answer within ${deadline / SECOND} s`)), deadline);
    });
    let session: Session | undefined;
    try {
      session = await Promise.race([this.#connection.session(), late]);
      return await Promise.race([this.#send(session, verb, ref, call, controller.signal).then(read), late]);
    } catch (thrown) {
      controller.abort();
      const message = `${this.#server.host}: ${causeOf(thrown)}`;
      const error = thrown instanceof ApiError ? thrown : new ApiError(verb, resourceOf(ref), { message });
      // A refused token may have a successor on disk.
      if (!session || error.code === 401) this.#connection.forgetCredentials();
      this.#onError?.(error);
      throw error;
    } finally {
      clearTimeout(timer);
      // undici frees a connection one turn after the answer. The next call would open another until then.
      await setImmediate();
    }
  }
}
