import { causeOf, plain } from '../cause.ts';
import type { Server } from '../cluster/install.ts';
import { groupBy } from '../group-by.ts';
import { NAME, NAME_LABEL } from '../names.ts';
import { controllerOf, describeMissing, kubectl } from '../policy/explain.ts';
import type { Finding } from '../policy/plan.ts';
import type { Mode } from '../policy/rules.ts';
import { workloadOf } from '../policy/views.ts';
import type { Report } from './survey.ts';
import { tableOf } from './terminal.ts';

/** Beyond a screenful, a preview has a row for each workload, and holds and overdue pods are summed up. */
const SCREENFUL = 50;

function sorted(findings: readonly Finding[]): Finding[] {
  const { compare } = new Intl.Collator('en');
  return findings.toSorted(
    ({ pod: a }, { pod: b }) => compare(a.namespace, b.namespace) || compare(a.name, b.name),
  );
}

export function asJSON({ findings, overdue, excluded }: Report): string {
  const pods = sorted(findings).map(({ pod, node, drift, action, reason, detail }) => {
    const { namespace, name } = pod;
    return {
      namespace,
      name,
      node: node.name,
      podIPs: drift.podIPs,
      nodeIPs: node.ips,
      action,
      reason,
      detail,
    };
  });
  const late = overdue.map((one) => {
    const { namespace, name, node } = one.removal;
    const time = new Date(one.since);
    return {
      time,
      namespace,
      name,
      controller: controllerOf(one.removal),
      node,
      detail: describeMissing(one),
    };
  });
  return JSON.stringify({ pods, overdue: late, excluded }, null, 2);
}

/** One line for each item, or for each group of them where they are many. */
function linesFor<T>(
  items: T[],
  groupOf: (item: T) => string,
  lineOf: (item: T, others: string) => string,
): string[] {
  const groups =
    items.length > SCREENFUL ? [...groupBy(items, groupOf).values()] : items.map((item) => [item]);
  return groups.map(([first, ...others]) =>
    plain(lineOf(first as T, others.length > 0 ? ` (and ${others.length} more of its workload)` : '')),
  );
}

const alike = ({ pod, action, reason }: Finding): string => [workloadOf(pod), action, reason].join();

function tableFor(findings: Finding[], preview: boolean): string {
  if (findings.length === 0) return preview ? 'No pod would be affected.' : 'No stale pods.';
  if (preview && findings.length > SCREENFUL) {
    const rows = [...groupBy(findings, alike).values()].map((group) => {
      const [{ pod, action, reason }] = group;
      return [pod.namespace, controllerOf(pod) ?? `Pod/${pod.name}`, String(group.length), action, reason];
    });
    return tableOf(['NAMESPACE', 'WORKLOAD', 'PODS', 'ACTION', 'REASON'], rows);
  }
  return tableOf(
    ['NAMESPACE', 'NAME', 'NODE', 'POD IPS', 'NODE IPS', 'ACTION', 'REASON'],
    findings.map(({ pod, node, drift, action, reason }) => [
      pod.namespace,
      pod.name,
      node.name,
      drift.podIPs,
      node.ips,
      action,
      reason,
    ]),
  );
}

export function asText(report: Report, preview = false): string {
  const findings = sorted(report.findings);
  const holds = linesFor(
    findings.filter(({ detail }) => detail),
    alike,
    ({ pod, reason, detail }, others) => `${reason}: ${pod.namespace}/${pod.name}${others}. ${detail}`,
  );
  const overdue = linesFor(
    report.overdue,
    ({ removal }) => workloadOf(removal),
    (one, others) => `overdue${others}: ${describeMissing(one)}`,
  );
  const heading = preview
    ? 'If addresses changed now, hostdrift would do this. Each workload loses one pod first.'
    : '';
  return [heading, tableFor(findings, preview), holds.join('\n'), overdue.join('\n')]
    .filter(Boolean)
    .join('\n\n');
}

export interface Install {
  namespace: string;
  server: Server | undefined;
  /** As `probeWebhook` answers; undefined where there is no webhook. */
  reached: boolean | string | undefined;
  mode: Mode;
  /** The switch, and not a flag, has set the mode. */
  bySwitch: boolean;
}

function describeTrouble(namespace: string, trouble: string): string {
  const advice = trouble.includes('violates PodSecurity')
    ? `To allow hostNetwork: kubectl label --overwrite namespace ${namespace} pod-security.kubernetes.io/enforce=privileged && ${kubectl({ namespace })} rollout restart deployment/${NAME}`
    : trouble.includes('free ports')
      ? 'Another pod holds one of its host ports. Choose others, with the chart values port and healthPort.'
      : `See: ${kubectl({ namespace })} describe pod -l ${NAME_LABEL}=${NAME}`;
  return `hostdrift is not running: ${causeOf(trouble).replace(/\.$/, '')}. ${advice}`;
}

export function notesOn(
  { excluded, unknown, unseen }: Report,
  { namespace, server, reached, mode, bySwitch }: Install,
): string[] {
  const switchOn = ` The switch says so. To turn it on: ${kubectl({ namespace })} delete configmap ${NAME}`;
  return [
    excluded > 0 && `Left out by --exclude-namespaces: ${excluded} stale pod${excluded === 1 ? '' : 's'}.`,
    unknown > 0 &&
      `Not judged, as their Node is silent, missing or has no readable address: ${unknown} pod${unknown === 1 ? '' : 's'}. See: kubectl get nodes -o wide`,
    unseen.length > 0 && `Not looked at, so the server's answer may differ: ${unseen.toSorted().join(', ')}.`,
    mode !== 'enabled' && `Recovery is set to ${mode}, so no pod is deleted.${bySwitch ? switchOn : ''}`,
    server?.trouble && describeTrouble(namespace, server.trouble),
    reached === true && 'The API server reaches the webhook.',
    reached === false &&
      'The API server does NOT reach the webhook: check that hostdrift is Ready and that no firewall blocks its port.',
    typeof reached === 'string' && `The webhook was not tested, as ${reached}`,
  ].filter((note) => typeof note === 'string');
}
