import { fix } from './check/fix.ts';
import { asJSON, asTable, describeInstall, progressLine } from './check/output.ts';
import { survey } from './check/survey.ts';
import { systemClock as clock } from './clock.ts';
import { Api } from './cluster/api.ts';
import { ignoring } from './cluster/errors.ts';
import { findServerArguments, findWebhook, probeWebhook } from './cluster/install.ts';
import { fromFiles, fromPod, kubectlFiles, type Target } from './cluster/kubeconfig.ts';
import { workloads } from './cluster/workloads.ts';
import { type CheckFlags, sparingAlso } from './flags.ts';
import { NAME } from './names.ts';
import { modeOf } from './policy/rules.ts';

function targetOf({ kubeconfig, context }: CheckFlags): Target {
  const files = kubeconfig ? [kubeconfig] : kubectlFiles();
  const target = files.length > 0 ? fromFiles(files, context) : context ? undefined : fromPod();
  if (!target) throw new Error('no kubeconfig found: pass --kubeconfig, or set KUBECONFIG');
  return target;
}

/** Resolves to the exit code. */
export async function check(flags: CheckFlags): Promise<number> {
  const api = new Api(targetOf(flags));
  const source = { api, clock };
  const webhook = await findWebhook(api);
  const namespace = flags.namespace ?? webhook?.namespace ?? NAME;
  // Someone who takes the flag for kubectl's would otherwise fix every namespace, and past the switch.
  if (webhook?.namespace && namespace !== webhook.namespace) {
    throw new Error(
      `--namespace names hostdrift's own namespace, which is ${webhook.namespace}; it selects no pods`,
    );
  }
  const rules = sparingAlso(flags, (await findServerArguments(api, namespace)) ?? []);

  const progress = progressLine(process.stderr);
  const [findings, reached, switchData] = await Promise.all([
    flags.fix ? fix(source, namespace, rules, flags.logLevel) : survey(source, rules, progress.show),
    webhook && probeWebhook(api, webhook),
    workloads(source, namespace).readSwitch().catch(ignoring(403)),
  ]).finally(progress.clear);

  const notes = describeInstall(reached, modeOf(rules.recovery, switchData ?? {}));
  if (flags.output === 'json') {
    console.log(asJSON(findings));
    for (const note of notes) console.error(note);
  } else {
    console.log([asTable(findings), ...notes].join('\n'));
  }
  return findings.length > 0 ? 1 : 0;
}
