import type { Outcome } from '../cluster/workloads.ts';
import type { Decision, Staleness } from '../policy/recovery.ts';

/** A pod, for as long as it stays stale. */
export interface Case extends Staleness {
  readonly serial: number;
  readonly since: number;
  /** Absent until it has been examined. */
  decision?: Decision;
  /** Earlier recoveries of its workload on its node, and whether the last of them had the same wrong IP. */
  repeats: number;
  futile: boolean;
  /** Of the last attempt; `busy` during one. */
  outcome?: Outcome;
  busy: boolean;
  attempts: number;
  retryAt: number;
  cancelTimer?: () => void;
  /** What has been said about it, so that nothing is said twice. */
  readonly reported: string[];
}

/** It is on its way out, as opposed to held, refused, failing or caught in a loop. */
export const isUnderWay = ({ decision, outcome, repeats }: Case): boolean =>
  decision?.action !== 'hold' && !outcome && repeats === 0;

/** They take 15 s. A controller also lacks a pod for a moment when a node joins. */
const TRIES_BEFORE_HELD = 5;

/** What users are shown: the last refusal stands while a pod waits to try again. */
export function standingOf({ decision, outcome, attempts }: Case): Decision | undefined {
  if (decision?.action === 'hold') return decision;
  if (outcome?.result === 'budget' && decision?.action === 'wait')
    return { action: 'hold', reason: 'budget' };
  if (outcome?.result !== 'short') return decision;
  return attempts < TRIES_BEFORE_HELD
    ? { action: 'wait', reason: 'no-replacement', ms: 0 }
    : { action: 'hold', reason: 'no-replacement' };
}
