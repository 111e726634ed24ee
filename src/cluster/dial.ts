// Opens connections to the API server, through a proxy or not, and past backends that never answer.
import type { Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { SocksClient } from 'socks';
import { buildConnector, Client } from 'undici';
import { SECOND } from '../durations.ts';
import { endpointOf } from './proxy.ts';

/** Idle time before the kernel probes a connection. */
const PROBE_AFTER = 5 * SECOND;
/** A backend that is alive has nearly always answered by then. */
const NEXT_ATTEMPT_AFTER = SECOND;
/** Go's limit for a handshake. */
const GIVE_UP_AFTER = 10 * SECOND;

export interface Route {
  server: URL;
  proxy: string | undefined;
  tls: Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized' | 'session'>;
}

export const connectorOf =
  (connect: () => Promise<Socket>): buildConnector.connector =>
  (_options, done) => {
    connect().then(
      (socket) => done(null, socket),
      (error: unknown) => done(error as Error, null),
    );
  };

/** Speaks TLS where the URL is https, over `httpSocket` if there is one. */
function open(url: URL, tls: Route['tls'], signal: AbortSignal, httpSocket?: Socket): Promise<Socket> {
  const { host, port } = endpointOf(url);
  const connect = buildConnector({ ...tls, signal, keepAliveInitialDelay: PROBE_AFTER });
  const options = {
    protocol: url.protocol,
    hostname: host,
    host: url.host,
    port: String(port),
    httpSocket,
    servername: tls.servername,
  };
  return new Promise((resolve, reject) =>
    connect(options, (...[error, socket]) => (error ? reject(error) : resolve(socket))),
  );
}

async function tunnel(proxy: URL, { server, tls }: Route, signal: AbortSignal): Promise<Socket> {
  const [userId, password] = [decodeURIComponent(proxy.username), decodeURIComponent(proxy.password)];
  const destination = endpointOf(server);
  // Go trusts the cluster's CA for an https proxy too.
  const socket = await open(proxy, { ...tls, servername: undefined, session: undefined }, signal);
  if (proxy.protocol.startsWith('socks')) {
    const socks = { ...endpointOf(proxy), type: 5 as const, userId, password };
    await SocksClient.createConnection({
      command: 'connect',
      proxy: socks,
      destination,
      existing_socket: socket,
    });
    return socket;
  }
  const host = `${server.hostname}:${destination.port}`;
  const headers = { host, 'proxy-authorization': userId ? basic(`${userId}:${password}`) : undefined };
  const client = new Client(proxy.origin, { connect: connectorOf(() => Promise.resolve(socket)) });
  const { statusCode } = await client.connect({ path: host, headers, signal });
  if (statusCode !== 200) throw new Error(`the proxy ${proxy.host} answers ${statusCode}`);
  return socket;
}

export const basic = (userAndPassword: string): string =>
  `Basic ${Buffer.from(userAndPassword).toString('base64')}`;

async function attempt(route: Route, signal: AbortSignal): Promise<Socket> {
  const { server, proxy, tls } = route;
  if (!proxy) return open(server, tls, signal);
  // The message leaves the URL out, as it can hold a password.
  if (!/^(https?|socks5h?):/i.test(proxy) || !URL.canParse(proxy)) {
    throw new Error('the proxy is not an http, https or socks5 URL');
  }
  const socket = await tunnel(new URL(proxy), route, signal);
  return server.protocol === 'https:' ? open(server, tls, signal, socket) : socket;
}

/**
 * While no attempt has ended, another joins it each second, and the first to end decides. A plain timeout that is
 * short enough for a dead backend would shut out a slow link or a slow DNS for good.
 */
export async function dial(route: Route): Promise<Socket> {
  const pending = new Set<AbortController>();
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise<Socket>((resolve, reject) => {
      (function next(): void {
        if (pending.size * NEXT_ATTEMPT_AFTER >= GIVE_UP_AFTER) {
          return reject(new Error(`no connection within ${GIVE_UP_AFTER / SECOND} s`));
        }
        const controller = new AbortController();
        pending.add(controller);
        attempt(route, controller.signal).then((socket) => {
          pending.delete(controller);
          resolve(socket);
        }, reject);
        timer = setTimeout(next, NEXT_ATTEMPT_AFTER);
      })();
    });
  } finally {
    clearTimeout(timer);
    for (const controller of pending) controller.abort();
  }
}
