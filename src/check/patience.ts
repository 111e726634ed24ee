// When `check --fix` has nothing more to wait for.
import type { Clock } from '../clock.ts';
import { SECOND } from '../durations.ts';
import type { Case } from '../watcher/case.ts';
import type { Watcher } from '../watcher/watcher.ts';

/** A budget lets the next pod go once the last one's replacement is Ready. This allows three slow probes. */
const BUDGET_PATIENCE = 30 * SECOND;
const TRIES = 3;

export const remaining = (watcher: Watcher): Case[] =>
  [...watcher.cases()].filter(({ outcome }) => outcome?.result !== 'removed');

/** A pod that is stale again after a recovery is not waited for: its waits grow to an hour. */
const isWaiting = ({ decision, repeats }: Case): boolean => decision?.action === 'wait' && repeats === 0;

/** Returns a test of whether any pod may yet go. */
export function patience(watcher: Watcher, clock: Pick<Clock, 'now'>): () => boolean {
  let [count, movedAt] = [0, clock.now()];
  return () => {
    const left = remaining(watcher);
    // While an eviction is due or being tried, its siblings wait for it; that is no progress.
    const waiting = left.some(isWaiting) && watcher.idle();
    if (waiting || left.length !== count) [count, movedAt] = [left.length, clock.now()];
    const mayYetGo = (stale: Case): boolean =>
      stale.outcome?.result === 'budget'
        ? clock.now() - movedAt < BUDGET_PATIENCE
        : stale.attempts < TRIES && (isWaiting(stale) || stale.decision?.reason === 'stale');
    return watcher.mode() === 'enabled' && left.some(mayYetGo);
  };
}
