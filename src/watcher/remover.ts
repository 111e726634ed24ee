// The only place where a pod is deleted or evicted.
import { isDeepStrictEqual } from 'node:util';
import { isInDoubt } from '../cluster/workloads.ts';
import { SECOND } from '../durations.ts';
import { wishesOf } from '../policy/annotations.ts';
import { remembering } from '../policy/drift.ts';
import type { Finding, Plan } from '../policy/plan.ts';
import { newRemoval, peersAt } from '../policy/removals.ts';
import { modeOf } from '../policy/rules.ts';
import { labelAmong } from '../policy/selectors.ts';
import { nodeView, type PodView, podView, workloadOf } from '../policy/views.ts';
import { sameNode } from './cache.ts';
import { turns } from './queue.ts';
import type { Saver, SaverParts } from './saver.ts';

/** Each pod is read afresh anyway. This bounds how late the fate of its siblings is heeded. */
export const PLAN_LASTS = 2 * SECOND;

export type RemoverParts = SaverParts & { saver: Saver };

/** The removals that are made on one plan. */
interface Batch {
  plannedAt: number;
  peers?: string[];
  removed: number;
  failures: { finding: Finding; error: unknown }[];
}

export class Remover {
  /** When a pod that `--first` matches last went. */
  firstWentAt = -Infinity;
  readonly #parts: RemoverParts;
  readonly #takeTurn: () => Promise<() => void>;
  /** A turn comes back this long after its delete has left, so no span of that length holds more than the turns. */
  readonly #span: number;

  constructor(parts: RemoverParts) {
    const burst = Math.max(1, Math.floor(parts.rules.maxDeletesPerSecond));
    this.#parts = parts;
    this.#takeTurn = turns(burst);
    this.#span = (burst / parts.rules.maxDeletesPerSecond) * SECOND;
  }

  /** Goes on for as long as the plan is fresh. If even the first turn comes later, its pod must be in a new one too. */
  async removeAll(findings: readonly Finding[], plannedAt: number, replan: () => Plan): Promise<Batch> {
    const batch: Batch = { plannedAt, removed: 0, failures: [] };
    const attempts: Promise<unknown>[] = [];
    for (const finding of findings) {
      const giveBack = await this.#takeTurn();
      const late = this.#parts.clock.now() - plannedAt >= PLAN_LASTS;
      const stands = (): boolean =>
        replan().next.some(({ pod, canary }) => pod === finding.pod && canary === finding.canary);
      if (late && (attempts.length > 0 || !stands())) giveBack();
      else attempts.push(this.#remove(finding, batch, giveBack));
      if (late) break;
    }
    await Promise.all(attempts);
    return batch;
  }

  async #remove(finding: Finding, batch: Batch, giveBack: () => void): Promise<void> {
    const { cluster, clock, rules, cache, memory, saver, assessor, reporter, isOwn, inCharge } = this.#parts;
    // An earlier try that got no answer may yet take effect, so its record stays.
    const earlier = memory.find(finding.pod);
    batch.peers ??= peersAt(cache.byWorkload.pods(workloadOf(finding.pod)), clock.now());
    const removal = newRemoval(finding, batch.peers, clock.now(), earlier ?? finding.replaces);
    let [sent, keep] = [false, false];
    memory.record(earlier ?? removal);
    try {
      // If the power fails now, the next process must know that this pod has gone.
      if (finding.canary || isOwn(finding.pod)) await saver.save();
      const pod = await assessor.inTurn(() => this.#readAfresh(finding));
      if (!pod || !inCharge() || saver.loadedAt > batch.plannedAt) return;
      sent = true;
      clock.after(this.#span, giveBack);
      if (!(await cluster.remove(pod, removal.action))) return;
      keep = true;
      memory.record({ ...removal, status: 'open' });
      reporter.removed(finding, clock.now());
      if (labelAmong(rules.first, pod.labels)) this.firstWentAt = clock.now();
      batch.removed++;
    } catch (error) {
      keep ||= sent && isInDoubt(error);
      batch.failures.push({ finding, error });
    } finally {
      if (!keep) memory.forget(removal);
      if (!sent) giveBack();
    }
  }

  /** A watch can lag or be dead. The plan is pure, so it stands if what it was made from does. */
  async #readAfresh({ pod, node }: Finding): Promise<PodView | undefined> {
    const { cluster, mode } = this.#parts;
    const [podNow, nodeNow, namespace, switchNow] = await Promise.all([
      cluster.readPod(pod),
      cluster.readNode(node.name),
      cluster.readNamespace(pod.namespace),
      cluster.readSwitch(),
    ]);
    if (!podNow || !nodeNow || !sameNode(node, nodeView(nodeNow))) return undefined;
    if (wishesOf(namespace?.metadata?.annotations).recovery === 'never') return undefined;
    const fresh = { ...remembering(pod, podView(podNow), node), staleSince: pod.staleSince };
    const unchanged = isDeepStrictEqual(fresh, { ...pod, resourceVersion: fresh.resourceVersion });
    return unchanged && modeOf(mode(), switchNow) === 'enabled' ? fresh : undefined;
  }
}
