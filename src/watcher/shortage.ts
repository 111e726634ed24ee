import { sleep } from '../clock.ts';
import { backoff } from '../durations.ts';
import type { Canary } from '../policy/canary.ts';
import { isShort } from '../policy/shortage.ts';
import type { PodView } from '../policy/views.ts';
import type { RemovalParts } from './removal.ts';

/**
 * Holds a workload back, as if for a canary that is gone, until its controller creates a pod or lacks none.
 * The second needs polling: no watch tells of a scale-down, or of a status that was only late.
 */
export async function awaitController(
  { cluster, clock }: RemovalParts,
  pod: PodView,
  canary: Canary,
  matters: () => boolean,
): Promise<void> {
  const since = (canary.shortSince = clock.now());
  for (let looks = 1; canary.shortSince === since; looks++) {
    await sleep(clock, backoff(looks));
    const short = matters() && (await cluster.readController(pod).then(isShort, () => true));
    if (!short && canary.shortSince === since) canary.shortSince = undefined;
  }
}
