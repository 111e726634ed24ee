import type { Outcome } from '../cluster/workloads.ts';
import type { Decision, Staleness } from '../policy/recovery.ts';
import { workloadOf } from '../policy/views.ts';

/** A pod, for as long as it stays stale. */
export interface Case extends Staleness {
  /** As when the case was opened; the pod's view changes in place. */
  readonly workload: string;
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

export const newCase = ({ pod, node, drift }: Staleness, serial: number, since: number): Case => ({
  pod,
  node,
  drift,
  workload: workloadOf(pod),
  serial,
  since,
  repeats: 0,
  futile: false,
  busy: false,
  attempts: 0,
  retryAt: 0,
  reported: [],
});

/** It is on its way out, as opposed to held, refused, failing or caught in a loop. */
export const isUnderWay = ({ decision, outcome, repeats }: Case): boolean =>
  decision?.action !== 'hold' && !outcome && repeats === 0;

/** What users are shown. A pod that waits for its turn to ask a budget again is still held by that budget. */
export const standingOf = ({ decision, outcome }: Case): Decision | undefined =>
  decision?.action === 'wait' && outcome?.result === 'budget'
    ? { action: 'hold', reason: 'budget' }
    : decision;
