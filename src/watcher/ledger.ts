// What recovery remembers across pods: canaries, repeats, and whose turn it is.
import { MINUTE, SECOND } from '../durations.ts';
import { Canary } from '../policy/canary.ts';
import { ROUND } from '../policy/pacing.ts';
import { RateWindow, type Undo } from '../policy/rate.ts';
import type { Progress } from '../policy/recovery.ts';
import { REMEMBERED_FOR, Repeats } from '../policy/repeats.ts';
import type { Rules } from '../policy/rules.ts';
import { type PodView, workloadOf } from '../policy/views.ts';
import { type Case, isUnderWay } from './case.ts';

/** How often a pod that waits for others looks again. */
const TURN_POLL = SECOND;
export const FORGET_EVERY = 10 * MINUTE;

class Workload {
  readonly cases = new Set<Case>();
  readonly canary = new Canary();
  readonly repeats = new Repeats();
  /** One pod a round, until the workload's own allowance has been read. */
  readonly pace = new RateWindow(1, ROUND);
  lastCaseAt = 0;
}

export class Ledger {
  readonly #workloads = new Map<string, Workload>();
  /** Cases that keep other pods, and this process's own pod, waiting. */
  readonly #aheadOfRest = new Set<Case>();
  readonly #aheadOfOwn = new Set<Case>();
  readonly #firstRemovals = new RateWindow(1, ROUND);
  readonly #rules: Rules;
  readonly #isOwn: (pod: PodView) => boolean;

  constructor(rules: Rules, isOwn: (pod: PodView) => boolean) {
    this.#rules = rules;
    this.#isOwn = isOwn;
  }

  /** Only a workload that has lately had a stale pod has a record. */
  find(pod: PodView): Workload | undefined {
    return this.#workloads.get(workloadOf(pod));
  }

  recordOf(stale: Case): Workload {
    const workload = this.#workloads.get(stale.workload) ?? new Workload();
    this.#workloads.set(stale.workload, workload);
    return workload;
  }

  /** Call it whenever a case has been decided anew. */
  enter(stale: Case, canAct: boolean): void {
    this.recordOf(stale).cases.add(stale);
    if (this.#isOwn(stale.pod)) return;
    const underWay = canAct && isUnderWay(stale);
    this.#aheadOfRest[underWay && stale.pod.first ? 'add' : 'delete'](stale);
    // While replacements are refused, hostdrift's own might be too.
    this.#aheadOfOwn[underWay || stale.decision?.reason === 'no-replacement' ? 'add' : 'delete'](stale);
  }

  strike(stale: Case, now: number): void {
    const workload = this.recordOf(stale);
    workload.lastCaseAt = now;
    for (const cases of [workload.cases, this.#aheadOfRest, this.#aheadOfOwn]) cases.delete(stale);
  }

  progressOf(stale: Case, now: number): Progress & { futile: boolean } {
    const { pod, drift, serial, since, busy, outcome } = stale;
    const workload = this.recordOf(stale);
    const earlier = workload.repeats.before(pod.node, serial, now);
    return {
      staleFor: now - since,
      repeats: earlier.length,
      futile: drift.cause !== 'pod-cidr' && earlier.at(-1)?.podIPs.join() === drift.podIPs.join(),
      own: this.#isOwn(pod),
      canaryWait: workload.canary.wait(pod, since, now),
      // An attempt has taken its turn already.
      pacedWait: busy ? 0 : Math.max(workload.pace.wait(now), this.#turnWait(stale, now)),
      refusedByBudget: outcome?.result === 'budget',
    };
  }

  #turnWait({ pod, since }: Case, now: number): number {
    if (this.#isOwn(pod)) return this.#aheadOfOwn.size > 0 ? TURN_POLL : 0;
    if (this.#rules.first.length === 0 || pod.first) return 0;
    const othersGoFirst = this.#aheadOfRest.size > 0 || this.#firstRemovals.wait(now) > 0;
    // A whole round at least, as nodes do not all report at once.
    return Math.max(othersGoFirst ? TURN_POLL : 0, since + ROUND - now);
  }

  /** Counts a pod as removed before it is, so that attempts that overlap see each other. */
  record(stale: Case, newestSerial: number, now: number): Undo {
    const { pod, drift, serial, since } = stale;
    const { canary, repeats, pace } = this.recordOf(stale);
    const undos = [
      canary.record(pod, since, now),
      this.#rules.pacing === 'workload' ? pace.record(now) : undefined,
      repeats.record(pod.node, serial, { at: now, serial: newestSerial, podIPs: drift.podIPs }),
      pod.first ? this.#firstRemovals.record(now) : undefined,
    ];
    return () => undos.forEach((undo) => undo?.());
  }

  forgetOld(now: number): void {
    for (const [key, workload] of this.#workloads) {
      workload.repeats.forgetOld(now);
      if (workload.cases.size === 0 && now - workload.lastCaseAt > REMEMBERED_FOR)
        this.#workloads.delete(key);
    }
  }
}
