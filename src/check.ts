import { fix } from './check/fix.ts';
import { asJSON, asText, notesOn } from './check/output.ts';
import { merged, rulesOf } from './check/rules.ts';
import { signIn } from './check/session.ts';
import { survey } from './check/survey.ts';
import { progressLine } from './check/terminal.ts';
import { hasCode, ignoring } from './cluster/errors.ts';
import { findServer, probeWebhook } from './cluster/install.ts';
import { sharedReader } from './cluster/objects.ts';
import { readSwitch } from './cluster/workloads.ts';
import type { CheckFlags } from './flags.ts';
import { NAME } from './names.ts';
import { modeOf } from './policy/rules.ts';

/** Resolves to the exit code. `isSet` tells a flag that the user gave from a default. */
export async function check(flags: CheckFlags, isSet: (name: string) => boolean): Promise<number> {
  const session = await signIn(flags);
  const { source, webhook, namespace } = session;
  const { node, preview } = flags;
  const [server, readableSwitch] = await Promise.all([
    findServer(source.api, namespace).catch((error: unknown): undefined => {
      if (!hasCode(error, 403)) throw error;
      if (flags.fix) console.error(`Going by this command's flags alone: ${error.message}`);
    }),
    readSwitch(sharedReader(source.api), namespace).catch(ignoring(403)),
  ]);
  const switchData = readableSwitch ?? {};
  // Someone who takes the flag for kubectl's would otherwise fix every namespace, and past the switch.
  const home = webhook?.namespace ?? (server || Object.keys(switchData).length > 0 ? namespace : NAME);
  if (flags.fix && namespace !== home) {
    throw new Error(`--namespace names hostdrift's own namespace, which is ${home}; it selects no pods`);
  }
  const rules = {
    ...(server?.container ? merged(rulesOf(server.container), flags, isSet) : flags),
    node,
    preview,
  };

  const progress = progressLine(process.stderr);
  const [report, reached] = await Promise.all([
    flags.fix ? fix(session, rules, flags.logLevel) : survey(session, rules, progress.show),
    webhook && probeWebhook(source.api, webhook),
  ]).finally(progress.clear);

  const [mode, bySwitch] = [modeOf(rules.recovery, switchData), modeOf('enabled', switchData) !== 'enabled'];
  if (!readableSwitch) report.unseen.push('the switch');
  const notes = notesOn(report, { namespace, server, reached, mode, bySwitch });
  if (flags.output === 'json') {
    console.log(asJSON(report));
    for (const note of notes) console.error(note);
  } else {
    console.log([asText(report, preview), notes.join('\n')].filter(Boolean).join('\n\n'));
  }
  return preview || report.findings.length + report.overdue.length === 0 ? 0 : 1;
}
