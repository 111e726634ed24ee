// Credentials from the client library, over connections that are kept: its own calls open a new one each.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { RequestOptions } from 'node:https';
import { isDeepStrictEqual } from 'node:util';
import { Pool } from 'undici';
import { causeOf } from '../cause.ts';
import { MINUTE, SECOND } from '../durations.ts';
import { basic, connectorOf, dial, type Route } from './dial.ts';
import type { Target } from './kubeconfig.ts';

/** The kubelet renews an hour's token with twelve minutes to spare. */
const RENEW_AFTER = 5 * MINUTE;
/** Outlasts the Lease's period. No longer, so that idle connections that died with this node's address soon go. */
const KEEP_IDLE = 4 * SECOND;

type Headers = Record<string, string | string[] | undefined>;

/** Each has connections of its own, so that no other call takes the one that the Lease relies on. */
export type Lane = 'shared' | 'lease';

export interface Session {
  headers: Headers;
  pools: Record<Lane, Pool>;
}

async function credentialsOf({ cluster, user }: Target): Promise<{ headers: Headers; tls: Route['tls'] }> {
  // A new KubeConfig has nothing cached, so it reads the token file or runs the plugin again.
  const config = new KubeConfig();
  // It also builds an agent, which is not used, and which would refuse plain HTTP and some proxies.
  config.loadFromClusterAndUser({ ...cluster, server: 'https://unused', proxyUrl: undefined }, user);
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options).catch((error: unknown) => {
    // The parser's own message would quote what the plugin printed.
    const cause = error instanceof SyntaxError ? 'its plugin printed no JSON' : causeOf(error);
    throw new Error(`no credentials for user "${user.name}": ${cause || 'its plugin failed'}`);
  });
  const { auth, ca, cert, key, servername, rejectUnauthorized = true } = options;
  const given = options.headers as Record<string, string | undefined>;
  // A token file often ends in a newline, which no header may hold.
  const Authorization = given.Authorization?.trim() ?? (auth ? basic(auth) : undefined);
  return {
    headers: { ...given, Authorization, 'Impersonate-Group': user.impersonateGroups },
    tls: { ca, cert, key, servername, rejectUnauthorized },
  };
}

export class Connection {
  readonly #target: Target;
  #current: { session: Promise<Session>; since: number } | undefined;
  #open: { tls: Route['tls']; pools: Session['pools'] } | undefined;

  constructor(target: Target) {
    this.#target = target;
  }

  session(): Promise<Session> {
    if (this.#current && performance.now() - this.#current.since > RENEW_AFTER) this.forgetCredentials();
    this.#current ??= { session: this.#signIn(), since: performance.now() };
    return this.#current.session;
  }

  forgetCredentials(): void {
    this.#current = undefined;
  }

  /** A new token keeps the connections. New certificates need new ones, and calls under way finish on the old. */
  async #signIn(): Promise<Session> {
    const { headers, tls } = await credentialsOf(this.#target);
    if (!this.#open || !isDeepStrictEqual(tls, this.#open.tls)) {
      this.#open = { tls, pools: { shared: this.#pool(tls), lease: this.#pool(tls) } };
    }
    return { headers, pools: this.#open.pools };
  }

  /** Of no fixed size, so that a call that hangs holds up no other. */
  #pool(tls: Route['tls']): Pool {
    const { server, proxyUrl } = this.#target.cluster;
    const route = { server: new URL(server), proxy: proxyUrl, tls: { ...tls } };
    // No connection is idle when a drift comes, and one that resumes a TLS session opens in half the time.
    const keep = (session: Buffer): void => void (route.tls.session = session);
    const pool = new Pool(route.server.origin, {
      connect: connectorOf(async () => (await dial(route)).on('session', keep)),
      keepAliveMaxTimeout: KEEP_IDLE,
      keepAliveTimeout: KEEP_IDLE,
    });
    // A certificate that is refused may have a successor on disk.
    return pool.on('connectionError', () => this.forgetCredentials());
  }
}
