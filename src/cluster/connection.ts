// Credentials from the client library, over connections that are kept: its own calls open a new one each.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Agent, OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { causeOf } from '../cause.ts';
import { MINUTE, SECOND } from '../durations.ts';
import type { Target } from './kubeconfig.ts';

/** The kubelet renews an hour's token with twelve minutes to spare. */
const RENEW_AFTER = 5 * MINUTE;
/** Idle time before the kernel probes a connection. */
export const PROBE_AFTER = 5 * SECOND;

export type ConnectionOptions = RequestOptions & {
  agent: Agent & { keepAlive: boolean };
  headers: OutgoingHttpHeaders;
  path: string;
};

async function connect({ cluster, user }: Target): Promise<ConnectionOptions> {
  // A new KubeConfig has nothing cached, so it reads the token file or runs the plugin again.
  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, user);
  const url = new URL(cluster.server);
  const options = { ...urlToHttpOptions(url), path: url.pathname.replace(/\/$/, '') } as ConnectionOptions;
  await config.applyToHTTPSOptions(options).catch((error: unknown) => {
    // The parser's own message would quote what the plugin printed.
    const cause = error instanceof SyntaxError ? 'its plugin printed no JSON' : causeOf(error);
    throw new Error(`no credentials for user "${user.name}": ${cause || 'its plugin failed'}`);
  });
  const { headers, agent } = options;
  // A token file often ends in a newline, which no header may hold.
  if (typeof headers.Authorization === 'string') headers.Authorization = headers.Authorization.trim();
  if (user.impersonateGroups) headers['Impersonate-Group'] = user.impersonateGroups;
  Object.assign(agent, { keepAlive: true, keepAliveMsecs: PROBE_AFTER });
  return options;
}

export class Connection {
  readonly #target: Target;
  #current: { options: Promise<ConnectionOptions>; since: number } | undefined;

  constructor(target: Target) {
    this.#target = target;
  }

  options(): Promise<ConnectionOptions> {
    if (this.#current && performance.now() - this.#current.since > RENEW_AFTER) this.reset();
    this.#current ??= { options: connect(this.#target), since: performance.now() };
    return this.#current.options;
  }

  /** Starts over with new credentials and connections. Calls under way finish on theirs. */
  reset(): void {
    const retire = ({ agent }: ConnectionOptions): void => {
      agent.keepAlive = false;
      for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
    };
    this.#current?.options.then(retire, () => undefined);
    this.#current = undefined;
  }
}
