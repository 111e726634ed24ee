// The loop: asks the policy about each stale pod, and carries out its answer.
import { backoff } from '../durations.ts';
import { decide, type Progress, removalFor, stalenessOf } from '../policy/recovery.ts';
import { isOwnedBy, type PodView, workloadOf } from '../policy/views.ts';
import { type Case, newCase } from './case.ts';
import { FORGET_EVERY, Ledger } from './ledger.ts';
import { Lines } from './lines.ts';
import { Queue } from './queue.ts';
import { confirmAndRemove, type RemovalParts } from './removal.ts';
import { awaitController } from './shortage.ts';
import type { Store } from './store.ts';

export interface RecoveryParts extends RemovalParts {
  store: Store;
  isOwn: (pod: PodView) => boolean;
  /** This replica leads, and has seen the whole cluster. */
  inCharge: () => boolean;
}

export class Recoveries {
  readonly cases = new Map<string, Case>();
  readonly #parts: RecoveryParts;
  readonly #ledger: Ledger;
  readonly #queue: Queue<Case>;
  /** By workload: settled pods that wait for a canary or for their turn. */
  readonly #lines: Lines<Case>;

  constructor(parts: RecoveryParts) {
    const { clock, rules, isOwn } = parts;
    this.#parts = parts;
    this.#ledger = new Ledger(rules, isOwn);
    this.#queue = new Queue(clock, rules.maxDeletesPerSecond, (stale) => this.#start(stale));
    this.#lines = new Lines(clock, (stale) => this.#enqueue(stale));
    const forgetOld = (): void => {
      this.#ledger.forgetOld(clock.now());
      clock.after(FORGET_EVERY, forgetOld);
    };
    forgetOld();
  }

  get idle(): boolean {
    return this.#queue.idle;
  }

  get pressing(): boolean {
    return this.#queue.pressing;
  }

  podCreated(pod: PodView): void {
    const workload = this.#ledger.find(pod);
    if (workload?.canary.podCreated(this.#parts.clock.now())) this.review(workload.cases);
  }

  podChanged(pod: PodView): void {
    const { store, rules, clock } = this.#parts;
    const staleness = stalenessOf(pod, store.nodes.get(pod.node), rules);
    const open = this.cases.get(pod.uid);
    if (open && (!staleness || open.workload !== workloadOf(pod))) this.#close(open);
    if (!staleness) return;
    const serial = store.pods.get(pod.uid)?.serial ?? 0;
    const stale = this.cases.get(pod.uid) ?? newCase(staleness, serial, clock.now());
    this.cases.set(pod.uid, Object.assign(stale, staleness));
    this.review([stale]);
  }

  podGone(pod: PodView): void {
    const { store, clock } = this.#parts;
    const open = this.cases.get(pod.uid);
    if (open) this.#close(open);
    const owed = !isOwnedBy(pod, 'DaemonSet') || store.nodes.has(pod.node);
    const workload = this.#ledger.find(pod);
    if (workload?.canary.podGone(pod.uid, owed, clock.now())) this.review(workload.cases);
  }

  review(cases: Iterable<Case> = this.cases.values()): void {
    for (const stale of cases) if (this.#examine(stale)) this.#enqueue(stale);
  }

  #enqueue(stale: Case): void {
    this.#queue.add(stale, stale.attempts > 0);
  }

  #start(stale: Case): Promise<void> | undefined {
    const attempt = this.#examine(stale) ? this.#attempt(stale) : undefined;
    if (!this.#lines.has(stale.workload, stale)) this.#lines.callNext(stale.workload);
    return attempt;
  }

  #close(stale: Case): void {
    stale.cancelTimer?.();
    this.cases.delete(stale.pod.uid);
    this.#queue.delete(stale);
    this.#lines.leave(stale.workload, stale);
    this.#ledger.strike(stale, this.#parts.clock.now());
  }

  #isOpen(stale: Case): boolean {
    return this.cases.get(stale.pod.uid) === stale && stale.outcome?.result !== 'removed';
  }

  /** Decides, reports, and sets a timer for the next look. Returns whether a removal is due now. */
  #examine(stale: Case): boolean {
    if (stale.busy || !this.#isOpen(stale)) return false;
    const { clock, rules, reporter, inCharge, mode } = this.#parts;
    const now = clock.now();
    const progress = this.#ledger.progressOf(stale, now);
    const decision = decide(stale, rules, progress);
    Object.assign(stale, { decision, repeats: progress.repeats, futile: progress.futile });
    this.#ledger.enter(stale, mode() === 'enabled');
    stale.cancelTimer?.();
    this.#lines.leave(stale.workload, stale);
    if (!inCharge()) return false;

    reporter.decided(stale, decision, mode());
    const wanted = mode() === 'enabled' && removalFor(decision) !== undefined;
    const pause = decision.action === 'wait' ? decision.ms : wanted ? stale.retryAt - now : 0;
    if (pause <= 0) return wanted;
    if (decision.action === 'wait' && decision.reason !== 'settling')
      this.#lines.join(stale.workload, stale, pause);
    else stale.cancelTimer = clock.after(pause, () => this.review([stale]));
    return false;
  }

  async #attempt(stale: Case): Promise<void> {
    const { clock, store, reporter, inCharge } = this.#parts;
    const workload = this.#ledger.recordOf(stale);
    const asCanary = !workload.canary.isProven(stale.since, clock.now());
    const undo = this.#ledger.record(stale, store.newestSerial, clock.now());
    stale.busy = true;
    const progress = (): Progress | undefined =>
      inCharge() && this.#isOpen(stale) ? this.#ledger.progressOf(stale, clock.now()) : undefined;
    const { outcome, allowance } = await confirmAndRemove(this.#parts, stale, asCanary, progress);
    Object.assign(stale, { outcome, busy: false, retryAt: clock.now() + backoff(++stale.attempts) });
    if ('error' in outcome) reporter.failed(stale, outcome.error);

    const tookNothing = outcome.result !== 'removed' && outcome.result !== 'unknown';
    if (tookNothing) undo();
    if (outcome.result === 'short') {
      const matters = (): boolean => inCharge() && workload.cases.size > 0;
      void awaitController(this.#parts, stale.pod, workload.canary, matters).then(() =>
        this.review(workload.cases),
      );
    }
    workload.pace.limit = allowance ?? workload.pace.limit;
    // A pod that went by other means meanwhile was taken for the canary, and others may be held for it.
    this.review(tookNothing && !this.#isOpen(stale) ? workload.cases : [stale]);
    this.#lines.callNext(stale.workload);
  }
}
