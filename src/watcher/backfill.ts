// Labels pods that are older than the install, or were created while the webhook was down.
import { type Clock, sleep } from '../clock.ts';
import type { Cluster } from '../cluster/workloads.ts';
import { SECOND } from '../durations.ts';
import { needsLabel } from '../policy/recovery.ts';
import type { Rules } from '../policy/rules.ts';
import type { PodView } from '../policy/views.ts';
import type { Reporter } from './reporter.ts';
import type { Store } from './store.ts';

/** One patch at a time, and at most 50 a second. */
const BETWEEN_PATCHES = 20;
const WHEN_IDLE = SECOND / 2;
/** A missing permission fails every pod, and should not flood the log. */
const AFTER_FAILURE = SECOND;
const RETRY_POD_AFTER = 30 * SECOND;

export interface BackfillParts {
  cluster: Cluster;
  clock: Clock;
  rules: Rules;
  store: Store;
  reporter: Reporter;
  mayRun: () => boolean;
}

export class Backfill {
  readonly #parts: BackfillParts;
  readonly #uids = new Set<string>();

  constructor(parts: BackfillParts) {
    this.#parts = parts;
  }

  /** Call it whenever the store's view of a pod has changed or gone. */
  consider(uid: string): void {
    const pod = this.#parts.store.pods.get(uid)?.view;
    this.#uids[pod && needsLabel(pod, this.#parts.rules) ? 'add' : 'delete'](uid);
  }

  async run(): Promise<never> {
    const { clock, store, mayRun } = this.#parts;
    for (;;) {
      const [uid = ''] = this.#uids;
      const pod = mayRun() ? store.pods.get(uid)?.view : undefined;
      await sleep(clock, pod ? await this.#label(pod) : WHEN_IDLE);
    }
  }

  /** Returns the pause to take. A pod that has changed meanwhile comes back through the watch. */
  async #label(pod: PodView): Promise<number> {
    const { cluster, clock, reporter } = this.#parts;
    this.#uids.delete(pod.uid);
    try {
      if (await cluster.label(pod)) reporter.labelled(pod);
      return BETWEEN_PATCHES;
    } catch (error) {
      reporter.warn(error, pod);
      clock.after(RETRY_POD_AFTER, () => this.consider(pod.uid));
      return AFTER_FAILURE;
    }
  }
}
