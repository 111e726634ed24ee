// One pass over one workload: recount, plan, report, act, and say when to look again.
import { pauseAfter } from '../cluster/errors.ts';
import { isBudgetRefusal } from '../cluster/workloads.ts';
import { backoff } from '../durations.ts';
import { ROUND } from '../policy/order.ts';
import type { Finding, Plan } from '../policy/plan.ts';
import { isUnclosed } from '../policy/removals.ts';
import { labelAmong } from '../policy/selectors.ts';
import { type Answers, POLL } from './assess.ts';
import { type Requeue, WorkQueue } from './queue.ts';
import { PLAN_LASTS, Remover, type RemoverParts } from './remover.ts';
import type { Said } from './reporter.ts';

/** A pass costs in step with the pods in trouble, so passes are that much rarer, up to a plan's life at 5,000. */
const REST_PER_POD = PLAN_LASTS / 5000;

/** What is kept of a workload while it is in trouble. Losing it costs a few calls, and no pod. */
export interface Progress extends Answers {
  plan?: Plan;
  said: Said;
  failedAt: Map<string, number>;
  /** Set while passes fail to do what is due. */
  retry?: { at: number; tries: number; fault: unknown };
}

export class Reconciler {
  readonly progress = new Map<string, Progress>();
  readonly queue: WorkQueue;
  readonly #parts: RemoverParts;
  readonly #remover: Remover;

  constructor(parts: RemoverParts) {
    this.#parts = parts;
    this.#remover = new Remover(parts);
    this.queue = new WorkQueue(parts.clock, (key) => this.#reconcile(key));
  }

  async #reconcile(key: string): Promise<Requeue | undefined> {
    const { clock, memory, saver, assessor, reporter, mode, inCharge } = this.#parts;
    if (!inCharge()) return void this.progress.delete(key);
    const progress: Progress = this.progress.get(key) ?? { said: new Map(), failedAt: new Map() };
    this.progress.set(key, progress);
    const [started, tries] = [clock.now(), (progress.retry?.tries ?? 0) + 1];
    // Where nothing is deleted, nothing has to wait its turn.
    const order = mode() === 'enabled' ? this.#othersGoBefore.bind(this, key) : undefined;
    const replan = (): Plan => assessor.plan(key, progress, order);
    const failed = (error: unknown, finding = replan().findings[0]): undefined => {
      this.#retryLater(progress, tries, error);
      reporter.failed(progress.said, finding, error);
    };

    const mayCall = started >= (progress.retry?.at ?? 0);
    const assessed = mayCall ? await assessor.assess(key, progress, order).catch(failed) : undefined;
    const plan = (progress.plan = assessed ?? replan());
    for (const removal of plan.updated) memory.record(removal);
    const warningAt = reporter.planned(progress.said, plan, mode(), clock.now());
    saver.saveSoon();
    const unclosed = memory.removalsOf(key).some(isUnclosed);
    if (plan.findings.length === 0 && !unclosed) return void this.progress.delete(key);

    const due = mode() === 'enabled' && plan.next.length > 0;
    if (assessed) {
      const { removed, failures } = await this.#remover.removeAll(due ? plan.next : [], started, replan);
      if (removed > 0 || !due) progress.retry = undefined;
      // With no failure, the cache was behind.
      else if (failures.length === 0) this.#retryLater(progress, tries);
      for (const { finding, error } of failures) {
        progress.failedAt.set(finding.pod.uid, clock.now());
        failed(error, finding);
      }
    }

    // No watch tells of a controller's size, or of a cure for a refusal.
    const polledAt = progress.refusal || unclosed ? clock.now() + POLL : Infinity;
    const actAt = progress.retry?.at ?? (due ? 0 : Infinity);
    return {
      at: plan.findings.reduce(
        (at, { until = at }) => Math.min(at, until),
        Math.min(actAt, polledAt, warningAt),
      ),
      notBefore: started + (plan.findings.length + plan.missing.length) * REST_PER_POD,
    };
  }

  #retryLater(progress: Progress, tries: number, error?: unknown): void {
    // A budget's refusal names a pause too, but its watch tells sooner when to go on.
    const fault = isBudgetRefusal(error) ? undefined : error;
    // A cache mostly catches up within milliseconds.
    const pause = pauseAfter(fault, backoff(fault ? tries : tries - 4));
    progress.retry = { at: Math.max(this.#parts.clock.now() + pause, progress.retry?.at ?? 0), tries, fault };
  }

  #othersGoBefore(key: string, whom: 'own' | 'rest'): boolean {
    const { clock, rules, isOwn } = this.#parts;
    function goesBefore({ pod, action, reason, replaces }: Finding, { retry }: Progress): boolean {
      const underWay = action !== 'hold' && !replaces && !retry?.fault;
      // While replacements fail, hostdrift's own might too.
      if (whom === 'own') return !isOwn(pod) && (underWay || reason === 'no-replacement');
      return !isOwn(pod) && underWay && !!labelAmong(rules.first, pod.labels);
    }
    const unplanned = (other: string): boolean => other !== key && !this.progress.get(other)?.plan;
    return (
      (whom === 'own'
        ? [...this.queue.busy].some(unplanned)
        : clock.now() - this.#remover.firstWentAt < ROUND) ||
      [...this.progress.values()].some((progress) =>
        progress.plan?.findings.some((one) => goesBefore(one, progress)),
      )
    );
  }
}
