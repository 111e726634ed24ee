import { fix } from './check/fix.ts';
import { asJSON, asTable, describeInstall, progressLine } from './check/output.ts';
import { merged, rulesOf } from './check/rules.ts';
import { survey } from './check/survey.ts';
import { systemClock as clock } from './clock.ts';
import { Api } from './cluster/api.ts';
import { hasCode, ignoring } from './cluster/errors.ts';
import { findServer, findWebhook, probeWebhook } from './cluster/install.ts';
import { fromFiles, fromPod, kubectlFiles, type Target } from './cluster/kubeconfig.ts';
import { QUICK_PAGING } from './cluster/paging.ts';
import { workloads } from './cluster/workloads.ts';
import type { CheckFlags } from './flags.ts';
import { NAME } from './names.ts';
import { modeOf } from './policy/rules.ts';

function targetOf({ kubeconfig, context }: CheckFlags): Target {
  const files = kubeconfig ? [kubeconfig] : kubectlFiles();
  const target = files.length > 0 ? fromFiles(files, context) : context ? undefined : fromPod();
  if (!target) throw new Error('no kubeconfig found: pass --kubeconfig, or set KUBECONFIG');
  return target;
}

/** Resolves to the exit code. `isSet` tells a flag that the user gave from a default. */
export async function check(flags: CheckFlags, isSet: (name: string) => boolean): Promise<number> {
  const api = new Api(targetOf(flags));
  const source = { api, clock, paging: QUICK_PAGING };
  await api.signIn();
  const webhook = await findWebhook(api);
  const namespace = flags.namespace ?? webhook?.namespace ?? NAME;
  const [server, switchData = {}] = await Promise.all([
    findServer(api, namespace).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
      if (flags.fix) console.error(`Going by this command's flags alone: ${error.message}`);
    }),
    workloads(source, namespace).readSwitch().catch(ignoring(403)),
  ]);
  // Someone who takes the flag for kubectl's would otherwise fix every namespace, and past the switch.
  const home = webhook?.namespace ?? (server || Object.keys(switchData).length > 0 ? namespace : NAME);
  if (flags.fix && namespace !== home) {
    throw new Error(`--namespace names hostdrift's own namespace, which is ${home}; it selects no pods`);
  }
  const rules = server ? merged(rulesOf(server), flags, isSet) : flags;

  const progress = progressLine(process.stderr);
  const [findings, reached] = await Promise.all([
    flags.fix ? fix(source, namespace, rules, flags.logLevel) : survey(source, rules, progress.show),
    webhook && probeWebhook(api, webhook),
  ]).finally(progress.clear);

  const notes = describeInstall(reached, modeOf(rules.recovery, switchData));
  if (flags.output === 'json') {
    console.log(asJSON(findings));
    for (const note of notes) console.error(note);
  } else {
    console.log([asTable(findings), ...notes].join('\n'));
  }
  return findings.length > 0 ? 1 : 0;
}
