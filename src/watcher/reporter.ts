// Tells people what the watcher did and why: in the log, in Events and in counters.
import type { Logger } from 'pino';
import { causeOf } from '../cause.ts';
import type { Events, Notice, Subject } from '../cluster/events.ts';
import { SECOND } from '../durations.ts';
import { NAME, SWITCH_KEY } from '../names.ts';
import { describeDrift, FUTILE, HOLD_ADVICE, WAIT_CAUSE } from '../policy/explain.ts';
import type { Decision, Removal } from '../policy/recovery.ts';
import { type Mode, MODES } from '../policy/rules.ts';
import type { NodeView, PodView } from '../policy/views.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import type { Case } from './case.ts';

export const EVENT_REASONS = [
  'StalePodRecovered',
  'StalePodHeld',
  'StalePodAgain',
  'StalePodKept',
  'RecoveryFailed',
  'PodCIDRChanged',
] as const;
type EventReason = (typeof EVENT_REASONS)[number];

const podSubject = ({ namespace, name, uid, mirror }: PodView): Subject => ({
  apiVersion: 'v1',
  kind: 'Pod',
  namespace,
  name,
  uid: mirror ?? uid,
});
const nodeSubject = ({ name, uid }: NodeView): Subject => ({ apiVersion: 'v1', kind: 'Node', name, uid });

/** A removed pod's own Events are soon out of sight. */
const survivorsOf = ({ pod, node }: Case): Subject[] => [
  ...(pod.controller ? [{ namespace: pod.namespace, ...pod.controller }] : []),
  nodeSubject(node),
];

const fieldsOf = ({ pod, node, drift }: Case): object => ({
  namespace: pod.namespace,
  pod: pod.name,
  controller: pod.controller && `${pod.controller.kind}/${pod.controller.name}`,
  node: node.name,
  podIPs: drift.podIPs,
  nodeIPs: node.ips,
  drift: drift.cause,
});

function isNews({ reported }: Case, topic: string): boolean {
  return !reported.includes(topic) && reported.push(topic) > 0;
}

export class Reporter {
  readonly #log: Logger;
  readonly #events: Pick<Events, 'post'>;
  readonly #metrics: Metrics;

  constructor(log: Logger, events: Pick<Events, 'post'>, metrics: Metrics) {
    this.#log = log;
    this.#events = events;
    this.#metrics = metrics;
  }

  #tell(fields: object, subjects: Subject[], notice: Notice & { reason: EventReason }): void {
    this.#log[notice.type === 'Warning' ? 'warn' : 'info'](fields, notice.message);
    for (const subject of subjects) this.#events.post(subject, notice);
  }

  /** Says each thing once for as long as a pod stays stale. */
  decided(stale: Case, decision: Decision, mode: Mode): void {
    const { action, reason } = decision;
    const topic = reason === 'stale' ? mode : `${action} ${reason}`;
    if (topic === 'enabled' || !isNews(stale, topic)) return;
    const fields = { action, reason, mode, ...fieldsOf(stale) };
    const [drift, pod] = [describeDrift(stale), podSubject(stale.pod)];

    if (decision.action === 'hold') {
      const refusal = reason === 'budget' && stale.outcome?.result === 'budget' ? stale.outcome.detail : '';
      const message = `${drift} Held (${reason}). ${HOLD_ADVICE[decision.reason]} ${refusal}`.trim();
      this.#tell(fields, [pod], { type: 'Warning', reason: 'StalePodHeld', message });
    } else if (decision.action !== 'wait') {
      const message = `${drift} Would ${action} it (${reason}), but recovery is set to ${mode}.`;
      this.#tell(fields, [pod, ...survivorsOf(stale)], { type: 'Normal', reason: 'StalePodKept', message });
    } else if (stale.futile && reason === 'settling') {
      const message = `${drift} Waiting ${Math.round(decision.ms / SECOND)} s (${reason}). ${FUTILE}`;
      this.#tell(fields, [pod], { type: 'Warning', reason: 'StalePodAgain', message });
    } else {
      // Nearly every pod waits a moment for a canary. One that does not come back is a hold, and is told.
      const level = reason === 'no-replacement' ? 'debug' : 'info';
      this.#log[level](fields, `${drift} Waiting (${reason}). ${WAIT_CAUSE[decision.reason]}`);
    }
  }

  removed(stale: Case, action: Removal, staleFor: number): void {
    this.#metrics.recoveries.inc({ action });
    this.#metrics.driftToDelete.observe(staleFor / SECOND);
    const done = `${describeDrift(stale)} ${action === 'delete' ? 'Deleted' : 'Evicted'} it (stale).`;
    this.#tell({ action, reason: 'stale', mode: 'enabled', ...fieldsOf(stale) }, survivorsOf(stale), {
      type: stale.futile ? 'Warning' : 'Normal',
      reason: 'StalePodRecovered',
      message: stale.futile ? `${done} ${FUTILE}` : done,
    });
  }

  failed(stale: Case, error: unknown): void {
    const message = `${describeDrift(stale)} Recovery failed and will be tried again: ${causeOf(error)}`;
    const subjects = isNews(stale, 'failed') ? [podSubject(stale.pod)] : [];
    this.#tell(fieldsOf(stale), subjects, { type: 'Warning', reason: 'RecoveryFailed', message });
  }

  nodeRenumbered(node: NodeView, earlierCIDRs: string): void {
    const message = `Node ${node.name} was registered again, and its podCIDRs went from ${earlierCIDRs} to ${node.podCIDRs}. Only pods annotated hostdrift/restart-on: pod-cidr are replaced.`;
    this.#tell({ node: node.name }, [nodeSubject(node)], {
      type: 'Warning',
      reason: 'PodCIDRChanged',
      message,
    });
  }

  nodeGone({ name }: NodeView): void {
    this.#log.info({ node: name }, `Node ${name} was deleted.`);
  }

  modeChanged(mode: Mode): void {
    this.#log.info({ mode }, `Recovery is now ${mode}.`);
  }

  switchUnclear(): void {
    this.#log.warn(
      `The ConfigMap ${NAME} must set ${SWITCH_KEY} to one of ${MODES.join(', ')}. Nothing is deleted until it does.`,
    );
  }

  listed(nodes: number, pods: number): void {
    this.#log.info({ nodes, pods }, `Watching ${nodes} nodes and ${pods} host-network pods.`);
  }

  labelled({ namespace, name }: PodView): void {
    this.#metrics.backfilledPods.inc();
    this.#log.debug({ namespace, pod: name }, 'Labelled a running pod.');
  }

  warn(error: unknown, pod?: PodView): void {
    this.#log.warn({ namespace: pod?.namespace, pod: pod?.name }, causeOf(error));
  }
}
