// Finds the cluster. The client library supplies credentials; this fills in where it reads a kubeconfig
// differently from kubectl.
import type { Cluster, User } from '@kubernetes/client-node';
// The package's index would bring in every generated API class.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { load } from 'js-yaml';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { failure } from '../cause.ts';
import { proxyFor } from './proxy.ts';

export interface Target {
  cluster: Cluster;
  user: User & { impersonateGroups?: string[] };
  /** Known only in a pod. */
  ownNamespace?: string;
}

interface Exec {
  apiVersion?: string;
  command: string;
  env?: { name: string; value: string }[] | null;
}

interface Document {
  users?: { name?: string; user?: { tokenFile?: string; 'as-groups'?: string[] } }[];
}

function readFile(path: string): KubeConfig {
  const config = new KubeConfig();
  const folder = dirname(resolve(path));
  try {
    const document = (load(readFileSync(path, 'utf8'), { json: true }) ?? {}) as Document;
    // kubectl minds an incomplete entry only when it is the one in use.
    config.loadFromString(JSON.stringify(document), { onInvalidEntry: 'filter' });
    config.makePathsAbsolute(folder);
    config.users = config.users.map((user) => {
      const { tokenFile, 'as-groups': impersonateGroups } =
        document.users?.find(({ name }) => name === user.name)?.user ?? {};
      const exec = user.exec as Exec | undefined;
      if (exec?.command.includes('/')) exec.command = resolve(folder, exec.command);
      if (!tokenFile) return { ...user, impersonateGroups };
      const authProvider = { name: 'tokenFile', config: { tokenFile: resolve(folder, tokenFile) } };
      return { ...user, impersonateGroups, authProvider, token: undefined };
    });
  } catch (error) {
    throw failure(`cannot read the kubeconfig ${path}`, error);
  }
  return config;
}

/** Plugins learn from this variable which version of ExecCredential to print. */
function withExecInfo(user: User, { server, caData }: Cluster): User {
  const exec = user.exec as Exec | undefined;
  if (!exec) return user;
  const spec = { interactive: false, cluster: { server, 'certificate-authority-data': caData } };
  const value = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec });
  return { ...user, exec: { ...exec, env: [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value }] } };
}

const withProxy = (cluster: Cluster): Cluster => ({
  ...cluster,
  proxyUrl: cluster.proxyUrl || proxyFor(new URL(cluster.server), process.env),
});

/** Where several files define a name or the current context, the first one wins. */
export function fromFiles(paths: readonly string[], contextName: string | undefined): Target {
  const files = paths.map(readFile);
  const name = contextName ?? files.find((file) => file.currentContext)?.currentContext;
  const fault = (text: string): Error => new Error(`the kubeconfig ${paths.join(delimiter)} ${text}`);
  if (!name) throw fault('has no current context: pass --context');
  const context = files.flatMap((file) => file.contexts).find((entry) => entry.name === name);
  if (!context) throw fault(`has no context "${name}"`);
  const cluster = files.flatMap((file) => file.clusters).find((entry) => entry.name === context.cluster);
  if (!cluster) throw fault(`has no cluster "${context.cluster}"`);
  const server = cluster.server.includes('://') ? cluster.server : `https://${cluster.server}`;
  if (!URL.canParse(server)) throw fault(`has a server that is no URL: ${cluster.server}`);
  const user = files.flatMap((file) => file.users).find((entry) => entry.name === context.user);
  return {
    cluster: withProxy({ ...cluster, server }),
    user: withExecInfo(user ?? { name: 'anonymous' }, cluster),
  };
}

export function fromPod(): Target | undefined {
  if (!process.env.KUBERNETES_SERVICE_HOST) return undefined;
  const config = new KubeConfig();
  config.loadFromCluster();
  const [cluster, user] = [config.getCurrentCluster(), config.getCurrentUser()];
  const ownNamespace = config.contexts[0]?.namespace?.trim();
  return cluster && user && ownNamespace ? { cluster: withProxy(cluster), user, ownNamespace } : undefined;
}

/** The files that kubectl would read. It skips those that do not exist. */
export function kubectlFiles(): string[] {
  const listed = process.env.KUBECONFIG || join(homedir(), '.kube', 'config');
  return listed.split(delimiter).filter((path) => existsSync(path));
}
