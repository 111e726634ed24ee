// What to do with a workload's stale pods. docs/recovery.md explains each row to users.
import { allowance, type Budget, budgetsFinder, evictionsAllowed } from './budgets.ts';
import { REPLACEMENT_DUE, settlingFor, turnsFor } from './canary.ts';
import { type Staleness, stalenessOf } from './drift.ts';
import { describeBudgets, describeMissing, describeRefusal } from './explain.ts';
import { holdsFor } from './holds.ts';
import { leastToLoseFirst, orderFor, ROUND } from './order.ts';
import { type Aftermath, followUp, type Removal } from './removals.ts';
import { type PodView, READY } from './views.ts';
import type { Situation, Workload } from './workload.ts';

export const REASONS = {
  hold: [
    'static-pod',
    'opted-out',
    'not-replaceable',
    'local-data',
    'serves-mounts',
    'no-replacement',
    'budget',
  ],
  wait: ['settling', 'no-replacement', 'paced'],
  delete: ['stale'],
  evict: ['stale'],
} as const;

export interface Decision {
  action: keyof typeof REASONS;
  reason: (typeof REASONS)[keyof typeof REASONS][number];
  /** What keeps it, and what a person can do. */
  detail?: string;
  /** A hold that may lift by itself. */
  passing?: boolean;
  /** When a wait ends, or should be looked at again. */
  until?: number;
  /** Nothing shows yet that its replacement will come up. */
  canary?: boolean;
}

export interface Finding extends Staleness, Decision {
  /** Set where it is itself the replacement of a stale pod. */
  replaces: Removal | undefined;
}

export interface Plan extends Pick<Aftermath, 'updated' | 'missing'> {
  findings: Finding[];
  /** The pods to remove now, in order. Others with the reason `stale` follow in a later pass. */
  next: Finding[];
}

const noReplacement = (detail: string): Decision => ({
  action: 'hold',
  reason: 'no-replacement',
  detail,
  passing: true,
});

/**
 * A workload loses no pod where it can be known that the replacement would not come up, and only its canary
 * where that cannot be known. Nothing here is remembered, so recovery goes on once an obstacle has gone.
 */
export function plan(workload: Workload, situation: Situation): Plan {
  const { controller, refusal } = workload;
  const { now, rules, nodes, isOwn, settled } = situation;
  const aftermath = followUp(workload, situation);
  const { pods, removals, updated, missing } = aftermath;
  const holdOf = holdsFor(pods, controller, situation);
  const settledAt = settlingFor(aftermath, situation);
  const turnOf = turnsFor(workload, aftermath, situation);
  const thisRound = rules.pacing === 'none' ? [] : removals.filter(({ at }) => now - at < ROUND);
  const budgetsOf = budgetsFinder(situation.budgets);
  const turnWaitOf = orderFor(situation);
  const paceLeft = (pod: PodView): number =>
    rules.pacing === 'none' ? Infinity : allowance(controller, budgetsOf(pod)) - thisRound.length;

  /** The first row that matches wins. */
  function decide(stale: Staleness): Decision {
    const { pod } = stale;
    const hold = holdOf(stale);
    if (hold) return { action: 'hold', ...hold };

    const until = settledAt(stale);
    if (now < until && !settled) return { action: 'wait', reason: 'settling', until };

    const turn = turnOf(pod);
    if (typeof turn === 'object') {
      const due = turn.removal.at + REPLACEMENT_DUE;
      const held = noReplacement(describeMissing(turn));
      return now < due ? { ...held, action: 'wait', passing: false, until: due } : held;
    }
    const canary = turn === 'canary';
    if (canary && refusal) return noReplacement(describeRefusal(pod, refusal));

    if (paceLeft(pod) <= 0)
      return { action: 'wait', reason: 'paced', until: (thisRound[0]?.at ?? now) + ROUND };
    const turnWait = turnWaitOf(pod);
    if (turnWait > 0) return { action: 'wait', reason: 'paced', until: now + turnWait };

    // It serves nothing, and evicting it can deadlock on a budget that it is itself breaking.
    if (pod.stage < READY) return { action: 'delete', reason: 'stale', canary };
    if (evictionsAllowed(budgetsOf(pod)) > 0) return { action: 'evict', reason: 'stale', canary };
    return { action: 'hold', reason: 'budget', detail: describeBudgets(pod, budgetsOf(pod)), passing: true };
  }

  const replaced = new Map(missing.map(({ replacement, removal }) => [replacement, removal]));
  const findings: Finding[] = [];
  for (const pod of pods) {
    const stale = pod.staleSince !== undefined && stalenessOf(pod, nodes.get(pod.node), rules);
    if (stale)
      findings.push({
        pod,
        node: stale.node,
        drift: stale.drift,
        replaces: replaced.get(pod),
        ...decide(stale),
      });
  }

  const due = findings.filter(({ reason }) => reason === 'stale').sort(leastToLoseFirst(workload, situation));
  const next: Finding[] = [];
  const evictions = new Map<Budget | undefined, number>();
  // A canary goes alone, and so does hostdrift's own pod. The rest go as far as pace and budgets allow.
  for (const finding of due[0]?.canary ? [due[0]] : due.filter(({ canary }) => !canary)) {
    const budgets = finding.action === 'evict' ? budgetsOf(finding.pod) : [];
    const evicted = evictions.get(budgets[0]) ?? 0;
    const room = isOwn(finding.pod) ? 1 : paceLeft(finding.pod);
    if (evicted < evictionsAllowed(budgets) && next.length < room) next.push(finding);
    evictions.set(budgets[0], evicted + 1);
  }
  return { findings, next, updated, missing };
}
