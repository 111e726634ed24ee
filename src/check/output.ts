import { clearLine, cursorTo } from 'node:readline';
import { getBorderCharacters, table } from 'table';
import { HOLD_ADVICE } from '../policy/explain.ts';
import { HOLD_REASONS } from '../policy/recovery.ts';
import type { Mode } from '../policy/rules.ts';
import type { Finding } from './survey.ts';

interface Row {
  namespace: string;
  name: string;
  node: string;
  podIPs: readonly string[];
  nodeIPs: readonly string[];
  action: string;
  reason: string;
}

// Every cell is a name that the API server has validated, or a parsed address: none can steer a terminal.
function rowsOf(findings: readonly Finding[]): Row[] {
  const { compare } = new Intl.Collator('en');
  return findings
    .map(({ pod, node, drift, decision }) => ({
      namespace: pod.namespace,
      name: pod.name,
      node: node.name,
      podIPs: drift.podIPs,
      nodeIPs: node.ips,
      action: decision.action,
      reason: decision.reason,
    }))
    .sort((a, b) => compare(a.namespace, b.namespace) || compare(a.name, b.name));
}

export const asJSON = (findings: readonly Finding[]): string =>
  JSON.stringify({ pods: rowsOf(findings) }, null, 2);

export function asTable(findings: readonly Finding[]): string {
  if (findings.length === 0) return 'No stale pods.';
  const head = ['NAMESPACE', 'NAME', 'NODE', 'POD IPS', 'NODE IPS', 'ACTION', 'REASON'];
  const cells = rowsOf(findings).map((row) => Object.values(row).map(String));
  const advice = HOLD_REASONS.filter((reason) =>
    findings.some(({ decision }) => decision.action === 'hold' && decision.reason === reason),
  ).map((reason) => `\n${reason}: ${HOLD_ADVICE[reason]}`);
  const text = table([head, ...cells], {
    border: getBorderCharacters('void'),
    columnDefault: { paddingLeft: 0, paddingRight: 3 },
    drawHorizontalLine: () => false,
  });
  return [
    ...text
      .trimEnd()
      .split('\n')
      .map((line) => line.trimEnd()),
    ...advice,
  ].join('\n');
}

export function describeInstall(reached: boolean | string | undefined, mode: Mode): string[] {
  const notes = mode === 'enabled' ? [] : [`Recovery is set to ${mode}, so no pod is deleted.`];
  if (reached === undefined) return notes;
  if (reached === true) return [...notes, 'The API server reaches the webhook.'];
  if (reached === false) {
    return [
      ...notes,
      'The API server does NOT reach the webhook: check that hostdrift is Ready and that no firewall blocks its port.',
    ];
  }
  return [...notes, `The webhook was not tested, as ${reached}`];
}

/** One line that rewrites itself, on a terminal only. */
export function progressLine(stream: NodeJS.WriteStream): {
  show: (text: string) => void;
  clear: () => void;
} {
  let shownAt = -Infinity;
  const clear = (): void => {
    if (shownAt === -Infinity) return;
    cursorTo(stream, 0);
    clearLine(stream, 0);
  };
  const show = (text: string): void => {
    if (!stream.isTTY || performance.now() - shownAt < 100) return;
    clear();
    stream.write(text);
    shownAt = performance.now();
  };
  return { show, clear };
}
