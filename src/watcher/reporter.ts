// Tells people what the watcher did and why: in the log, in Events and in counters.
import type { Logger } from 'pino';
import { causeOf } from '../cause.ts';
import { type ApiError, hasCode } from '../cluster/errors.ts';
import type { Events, Notice, Subject } from '../cluster/events.ts';
import { isBudgetRefusal } from '../cluster/workloads.ts';
import { SECOND } from '../durations.ts';
import { controllerOf, describeDrift, describeMissing, STALE_AGAIN } from '../policy/explain.ts';
import type { Finding, Plan } from '../policy/plan.ts';
import { isOverdue, type Removal } from '../policy/removals.ts';
import type { Mode } from '../policy/rules.ts';
import { type AddressChange, FLAPPING_FROM } from '../policy/state.ts';
import type { NodeView, PodView } from '../policy/views.ts';
import type { Metrics } from '../telemetry/metrics.ts';

export const EVENT_REASONS = [
  'StalePodRecovered',
  'StalePodHeld',
  'StalePodAgain',
  'StalePodKept',
  'RecoveryFailed',
  'ReplacementOverdue',
  'NodeAddressChanged',
  'PodCIDRChanged',
] as const;
type EventReason = (typeof EVENT_REASONS)[number];

/** A hold that may lift by itself is no cause for a Warning before this. */
const PASSING = 30 * SECOND;

/** By a pod's UID: what has been said about it, so that nothing is said twice, and since when it has its reason. */
export type Said = Map<string, { topics: readonly string[]; reason?: string; since: number }>;

const podSubject = ({ namespace, name, uid, mirror }: PodView): Subject => ({
  apiVersion: 'v1',
  kind: 'Pod',
  namespace,
  name,
  uid: mirror ?? uid,
});
const nodeSubject = ({ name, uid }: NodeView): Subject => ({ apiVersion: 'v1', kind: 'Node', name, uid });
const controllerSubject = ({ namespace, controller }: PodView | Removal): Subject[] =>
  controller ? [{ namespace, ...controller }] : [];

/** A removed pod's own Events are soon out of sight. */
const survivorsOf = ({ pod, node }: Finding): Subject[] => [...controllerSubject(pod), nodeSubject(node)];

const podFields = ({ namespace, name, controller, node }: PodView | Removal): object => ({
  namespace,
  pod: name,
  controller: controllerOf({ controller }),
  node,
});

function fieldsOf({ action, reason, pod, node, drift }: Finding, mode?: Mode): object {
  return {
    action,
    reason,
    mode,
    ...podFields(pod),
    podIPs: drift.podIPs,
    nodeIPs: node.ips,
    drift: drift.cause,
  };
}

/** A replacement that was seen with the right address shows that deleting does help. */
const isStaleAgain = ({ pod, replaces }: Finding): boolean => !!replaces && !pod.wasRight;

function isNews(said: Said, uid: string, topic: string): boolean {
  const notes = said.get(uid) ?? { topics: [], since: 0 };
  if (notes.topics.includes(topic)) return false;
  // `push` would make room for sixteen more, in each of a storm's pods.
  said.set(uid, Object.assign(notes, { topics: notes.topics.concat(topic) }));
  return true;
}

export class Reporter {
  readonly log: Logger;
  readonly #events: Pick<Events, 'post'>;
  readonly #metrics: Metrics;
  readonly #warned = new Set<string>();

  constructor(log: Logger, events: Pick<Events, 'post'>, metrics: Metrics) {
    this.log = log;
    this.#events = events;
    this.#metrics = metrics;
  }

  #tell(
    fields: object,
    subjects: Subject[],
    type: Notice['type'],
    reason: EventReason,
    message: string,
  ): void {
    this.log[type === 'Warning' ? 'warn' : 'info'](fields, message);
    for (const subject of subjects) this.#events.post(subject, { type, reason, message });
  }

  /** Says each thing once for as long as a pod stays stale. Returns when a Warning falls due. */
  planned(said: Said, { findings, updated, missing }: Plan, mode: Mode, now: number): number {
    const current = new Set([
      ...findings.map(({ pod }) => pod.uid),
      ...missing.map(({ removal }) => removal.line),
    ]);
    for (const uid of said.keys()) if (!current.has(uid)) said.delete(uid);
    for (const removal of updated) if (removal.backAt) this.#back(removal, removal.backAt);
    for (const one of missing) {
      if (!isOverdue(one, now) || !isNews(said, one.removal.line, 'overdue')) continue;
      this.#tell(
        podFields(one.removal),
        controllerSubject(one.removal),
        'Warning',
        'ReplacementOverdue',
        describeMissing(one),
      );
    }
    let dueAt = Infinity;
    for (const finding of findings) {
      const { pod, action, reason, passing } = finding;
      const notes = said.get(pod.uid) ?? { topics: [], since: now };
      if (notes.reason !== reason) said.set(pod.uid, Object.assign(notes, { reason, since: now }));
      const waitsForCanary = action === 'wait' && reason === 'no-replacement';
      const topic = reason === 'stale' ? mode : waitsForCanary ? 'canary' : reason;
      if (passing && now < notes.since + PASSING) dueAt = Math.min(dueAt, notes.since + PASSING);
      else if (topic !== 'enabled' && isNews(said, pod.uid, topic)) this.#decided(finding, mode, now);
    }
    return dueAt;
  }

  #decided(finding: Finding, mode: Mode, now: number): void {
    const { action, reason, detail, until = now } = finding;
    const [fields, drift, pod] = [fieldsOf(finding, mode), describeDrift(finding), podSubject(finding.pod)];
    const waiting = `${drift} Waiting ${Math.ceil((until - now) / SECOND)} s (${reason}).`;
    if (action === 'hold') {
      this.#tell(fields, [pod], 'Warning', 'StalePodHeld', `${drift} Held (${reason}). ${detail}`);
    } else if (action !== 'wait') {
      const message = `${drift} Would ${action} it (${reason}), but recovery is set to ${mode}.`;
      this.#tell(fields, [pod, ...survivorsOf(finding)], 'Normal', 'StalePodKept', message);
    } else if (reason === 'settling' && isStaleAgain(finding)) {
      this.#tell(fields, [pod], 'Warning', 'StalePodAgain', `${waiting} ${STALE_AGAIN}`);
    } else if (reason === 'settling') {
      this.log.info(fields, `${waiting} The address may yet change back.`);
    } else {
      // Nearly every pod waits a moment for a canary. One that does not come up is a hold, and is told.
      this.log[reason === 'paced' ? 'info' : 'debug'](fields, `${drift} Waiting for other pods (${reason}).`);
    }
  }

  removed(finding: Finding, now: number): void {
    const { action, pod } = finding;
    this.#metrics.recoveries.inc({ action });
    this.#metrics.driftToDelete.observe(Math.max(0, now - (pod.staleSince ?? now)) / SECOND);
    const done = `${describeDrift(finding)} ${action === 'delete' ? 'Deleted' : 'Evicted'} it (stale).`;
    const [type, message] = isStaleAgain(finding)
      ? (['Warning', `${done} ${STALE_AGAIN}`] as const)
      : (['Normal', done] as const);
    this.#tell(fieldsOf(finding, 'enabled'), survivorsOf(finding), type, 'StalePodRecovered', message);
  }

  #back(removal: Removal, backAt: number): void {
    const seconds = (backAt - removal.at) / SECOND;
    this.#metrics.replacementTime.observe(seconds);
    this.log.info(
      podFields(removal),
      `The replacement of ${removal.namespace}/${removal.name} came up in ${Math.round(seconds)} s.`,
    );
  }

  failed(said: Said, finding: Finding | undefined, error: unknown): void {
    // Throttling, and a budget that another pod has just used up, are no failures.
    if (hasCode(error, 429) || isBudgetRefusal(error)) return this.log.debug(causeOf(error));
    if (!finding) return this.log.warn(causeOf(error));
    const subjects = isNews(said, finding.pod.uid, 'failed') ? [podSubject(finding.pod)] : [];
    const message = `${describeDrift(finding)} Recovery failed and will be tried again: ${causeOf(error)}`;
    this.#tell(fieldsOf(finding), subjects, 'Warning', 'RecoveryFailed', message);
  }

  addressChanged(node: NodeView, { from, to }: AddressChange, inLastHour: number): void {
    this.#metrics.addressChanges.inc();
    const flaps = inLastHour >= FLAPPING_FROM;
    const advice = ` That is ${inLastHour} changes in an hour: check its DHCP lease, and the kubelet's --node-ip. See: hostdrift history --node ${node.name}`;
    const message = `Node ${node.name} went from ${from.join()} to ${to.join()}.${flaps ? advice : ''}`;
    this.#tell(
      { node: node.name, from, to },
      [nodeSubject(node)],
      flaps ? 'Warning' : 'Normal',
      'NodeAddressChanged',
      message,
    );
  }

  nodeRenumbered(node: NodeView, earlierCIDRs: string): void {
    const message = `Node ${node.name} was registered again, and its podCIDRs went from ${earlierCIDRs} to ${node.podCIDRs}. Only pods annotated hostdrift/restart-on: pod-cidr are replaced.`;
    this.#tell({ node: node.name }, [nodeSubject(node)], 'Warning', 'PodCIDRChanged', message);
  }

  labelled({ namespace, name }: PodView): void {
    this.#metrics.backfilledPods.inc();
    this.log.debug({ namespace, pod: name }, 'Labelled a running pod.');
  }

  readonly forbidden = ({ resource, message }: ApiError): void =>
    this.warnOnce(
      resource,
      `Going on without ${resource === 'pods' ? 'the preflight' : resource}: ${message}`,
    );

  warnOnce(topic: string, message: string): void {
    if (!this.#warned.has(topic)) this.log.warn(message);
    this.#warned.add(topic);
  }
}
