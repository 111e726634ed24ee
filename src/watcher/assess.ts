// A workload's plan, with the answers that it needs from the API server. `serve` and `check` both come here.
import { MINUTE, SECOND } from '../durations.ts';
import { type Plan, plan } from '../policy/plan.ts';
import type { Situation, Workload } from '../policy/workload.ts';
import type { Parts } from './parts.ts';
import { turns } from './queue.ts';

/** An answer is asked for again after this long. */
const FRESH_FOR = SECOND;
/** How long a refused preflight stands: the longest that recovery lags behind the cure. */
export const POLL = 10 * SECOND;
/** The API server gives up on a request after this long. */
const REQUEST_TIMEOUT = MINUTE;
/** Enough for the default rate against a distant API server, and few enough not to flood a near one. */
const CONCURRENCY = 4;

/** Kept by the caller from one pass to the next. */
export interface Answers extends Pick<Workload, 'controller' | 'refusal' | 'failedAt'> {
  readAt?: number;
  refusedAt?: number;
}

type AssessorParts = Omit<Parts, 'reporter' | 'mode' | 'inCharge'> & Pick<Situation, 'settled'>;

export class Assessor {
  /** How many workloads are being assessed. */
  underWay = 0;
  readonly #parts: AssessorParts;
  readonly #takeTurn = turns(CONCURRENCY);

  constructor(parts: AssessorParts) {
    this.#parts = parts;
  }

  /** A call that hangs, as in a webhook that is cut off, gives up its turn and delays no other workload. */
  async inTurn<T>(call: () => Promise<T>): Promise<T> {
    const giveBack = await this.#takeTurn();
    const cancel = this.#parts.clock.after(SECOND / 4, giveBack);
    return call().finally(cancel).finally(giveBack);
  }

  /** From the cache and the answers at hand. */
  plan(
    key: string,
    { controller, refusal, failedAt }: Answers,
    othersGoBefore?: Situation['othersGoBefore'],
  ): Plan {
    const { clock, rules, cache, memory, isOwn, settled } = this.#parts;
    const { nodes, optedOutNamespaces, budgets } = cache;
    const pods = cache.byWorkload.get(key) ?? new Map<string, never>();
    return plan(
      { pods, removals: memory.removalsOf(key), controller, refusal, failedAt },
      { now: clock.now(), rules, nodes, optedOutNamespaces, budgets, isOwn, settled, othersGoBefore },
    );
  }

  assess(key: string, answers: Answers, othersGoBefore?: Situation['othersGoBefore']): Promise<Plan> {
    this.underWay++;
    return this.#assess(key, answers, othersGoBefore).finally(() => this.underWay--);
  }

  async #assess(key: string, answers: Answers, othersGoBefore?: Situation['othersGoBefore']): Promise<Plan> {
    const { cluster, clock, rules, cache, memory } = this.#parts;
    for (const removal of memory.removalsOf(key)) {
      if (removal.status !== 'intended' || clock.now() - removal.at < REQUEST_TIMEOUT) continue;
      // One that was stored but never carried out would keep the workload waiting for ever.
      const { uid, deletionTimestamp } = (await cluster.readPod(removal))?.metadata ?? {};
      if (uid === removal.uid && !deletionTimestamp) memory.forget(removal);
    }
    const [member] = cache.byWorkload.get(key)?.values() ?? memory.removalsOf(key);
    if (member && clock.now() - (answers.readAt ?? -Infinity) >= FRESH_FOR) {
      answers.controller = await this.inTurn(() => cluster.readController(member));
      answers.readAt = clock.now();
    }
    if (clock.now() - (answers.refusedAt ?? 0) >= POLL) answers.refusal = undefined;
    // The plans of several large workloads in a row would hold up reviews.
    await clock.ownTurn();
    const planned = this.plan(key, answers, othersGoBefore);
    const { controller } = answers;
    const [first] = planned.next;
    if (!first?.canary || !controller || !rules.preflight) return planned;

    answers.refusal = await this.inTurn(() => cluster.preflight(first.pod, controller));
    answers.refusedAt = clock.now();
    return answers.refusal ? this.plan(key, answers, othersGoBefore) : planned;
  }
}
