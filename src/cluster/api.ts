// One call to the API server: its path, its deadline and its errors.
import type { V1Status } from '@kubernetes/client-node';
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import split from 'split2';
import { causeOf } from '../cause.ts';
import { SECOND } from '../durations.ts';
import { NAME } from '../names.ts';
import { Connection, type ConnectionOptions, PROBE_AFTER } from './connection.ts';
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
}

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

function pathOf({ group, resource, namespace, name, subresource }: Ref, query?: Call['query']): string {
  const segments = [...(namespace ? ['namespaces', namespace] : []), resource, name, subresource];
  const path = segments.flatMap((segment) => (segment ? encodeURIComponent(segment) : [])).join('/');
  return `${group ? `/apis/${group}` : '/api/v1'}/${path}${query ? `?${new URLSearchParams(query).toString()}` : ''}`;
}

/** The listener for errors stays, as a request that is destroyed later emits one too. */
const responseTo = (request: ClientRequest): Promise<IncomingMessage> =>
  new Promise((resolve, reject) => request.on('response', resolve).on('error', reject));

/** `text` of node:stream/consumers makes a long list cost a fifth more CPU. */
const textOf = async (response: IncomingMessage): Promise<string> =>
  (await response.setEncoding('utf8').toArray()).join('');

function parse(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    // The parser's own message quotes the text, which can hold secrets.
    throw new Error('the answer is not JSON');
  }
}

/** A throttled call, or one that a proxy refused, gets plain text for an answer. */
async function statusOf(response: IncomingMessage): Promise<V1Status> {
  const body = await textOf(response);
  const isJson = response.headers['content-type']?.includes('json');
  const status = isJson ? (parse(body) as V1Status) : { message: body || undefined };
  const retryAfterSeconds = Number(response.headers['retry-after']) || undefined;
  return { ...status, code: response.statusCode, details: { ...status.details, retryAfterSeconds } };
}

export class Api {
  readonly time = new ServerTime();
  readonly #connection: Connection;
  readonly #server: string;
  readonly #onError: ((error: ApiError) => void) | undefined;

  constructor(target: Target, onError?: (error: ApiError) => void) {
    this.#connection = new Connection(target);
    this.#server = new URL(target.cluster.server).host;
    this.#onError = onError;
  }

  /** With no deadline, as a plugin may wait for a person to sign in. */
  async signIn(): Promise<void> {
    await this.#connection.options();
  }

  call<T>(verb: Exclude<Verb, 'watch'>, ref: Ref, call: Call = {}): Promise<T> {
    return this.#exchange(verb, ref, call, async (response) => parse(await textOf(response)) as T);
  }

  /** Resolves when the server ends the watch. `onEvent` gets nothing once, when the watch opens. */
  watch<T>(ref: Ref, call: Call, onEvent: (event?: WatchEvent<T>) => void): Promise<void> {
    return this.#exchange('watch', ref, call, async (response) => {
      response.socket.setKeepAlive(true, PROBE_AFTER);
      onEvent();
      const lines = response.pipe(split());
      response.on('error', (error) => lines.destroy(error));
      for await (const line of lines) {
        const event = parse(line as string) as WatchEvent<T> | { type: 'ERROR'; object: V1Status };
        if (event.type === 'ERROR') throw new ApiError('watch', ref.resource, event.object);
        onEvent(event);
      }
    });
  }

  #send(options: ConnectionOptions, verb: Verb, ref: Ref, { query, body }: Call): ClientRequest {
    const payload = Buffer.from(body ? JSON.stringify(body) : '');
    // No spread comes first: on Node 20, each key added after it would make a new hidden class at every call.
    const headers = {
      'user-agent': NAME,
      accept: 'application/json',
      'content-type': verb === 'patch' ? 'application/strategic-merge-patch+json' : 'application/json',
      // Node sends a DELETE's body with no length at all unless it is told one.
      'content-length': payload.length,
      ...options.headers,
    };
    const path = options.path + pathOf(ref, query);
    return (options.protocol === 'http:' ? http : https)
      .request({ method: METHODS[verb], ...options, path, headers })
      .end(payload);
  }

  async #exchange<T>(
    verb: Verb,
    ref: Ref,
    call: Call,
    read: (response: IncomingMessage) => Promise<T>,
  ): Promise<T> {
    const { deadline = 10 * SECOND } = call;
    const resource = ref.subresource ? `${ref.resource}/${ref.subresource}` : ref.resource;
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_resolve, reject) => {
      timer = setTimeout(() => reject(new Error(`no answer within ${deadline / SECOND} s`)), deadline);
    });
    // No AbortSignal: on Node 20, each keeps its call's data in memory until the next full collection.
    let request: ClientRequest | undefined;
    try {
      request = this.#send(await Promise.race([this.#connection.options(), late]), verb, ref, call);
      const sentAt = this.time.now();
      const answer = responseTo(request).then(async (response) => {
        this.time.correct(sentAt, response.headers.date);
        if ((response.statusCode ?? 0) < 300) return read(response);
        throw new ApiError(verb, resource, await statusOf(response));
      });
      return await Promise.race([answer, late]);
    } catch (thrown) {
      const answered = thrown instanceof ApiError;
      const error = answered
        ? thrown
        : new ApiError(verb, resource, { message: `${this.#server}: ${causeOf(thrown)}` });
      if (!answered || verb === 'watch') request?.destroy();
      // Where one connection has died the idle ones have too, and a refused token may have a successor on disk.
      if (error.code === 0 || error.code === 401) this.#connection.reset();
      this.#onError?.(error);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }
}
