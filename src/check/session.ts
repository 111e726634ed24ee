// What the commands that a person runs have in common: finding the cluster, and the install in it.
import { systemClock as clock } from '../clock.ts';
import { Api } from '../cluster/api.ts';
import type { Source } from '../cluster/follow.ts';
import { findWebhook, type Webhook } from '../cluster/install.ts';
import { fromFiles, fromPod, kubectlFiles } from '../cluster/kubeconfig.ts';
import { QUICK_PAGING } from '../cluster/paging.ts';
import type { ClusterFlags } from '../flags.ts';
import { NAME } from '../names.ts';

export interface Session {
  source: Source;
  webhook: Webhook | undefined;
  /** hostdrift's own. */
  namespace: string;
}

export async function signIn({ kubeconfig, context, namespace }: ClusterFlags): Promise<Session> {
  const files = kubeconfig ? [kubeconfig] : kubectlFiles();
  const target = files.length > 0 ? fromFiles(files, context) : context ? undefined : fromPod();
  if (!target) throw new Error('no kubeconfig found: pass --kubeconfig, or set KUBECONFIG');
  const api = new Api(target);
  await api.signIn();
  const webhook = await findWebhook(api);
  return {
    source: { api, clock, paging: QUICK_PAGING },
    webhook,
    namespace: namespace ?? webhook?.namespace ?? NAME,
  };
}
