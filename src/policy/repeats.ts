import { HOUR } from '../durations.ts';
import { addUndoably, type Undo } from './rate.ts';

/** Long enough to keep a loop near the one-hour wait; short enough that a daily new lease starts afresh. */
export const REMEMBERED_FOR = 6 * HOUR;

export interface Recovery {
  at: number;
  /** Of the newest pod then known. Pods are numbered as they appear, since the cluster's clock is not ours. */
  serial: number;
  podIPs: readonly string[];
}

/** One workload's recent recoveries, by node. */
export class Repeats {
  readonly #byNode = new Map<string, Recovery[]>();

  #recent(node: string, now: number): Recovery[] {
    return (this.#byNode.get(node) ?? []).filter(({ at }) => now - at < REMEMBERED_FOR);
  }

  /** Those that came before the pod with this serial was created. */
  before(node: string, podSerial: number, now: number): Recovery[] {
    return this.#recent(node, now).filter(({ serial }) => serial < podSerial);
  }

  record(node: string, podSerial: number, recovery: Recovery): Undo | undefined {
    const recent = this.#recent(node, recovery.at);
    // Several pods that one change made stale count once.
    if (recent.some(({ serial }) => serial >= podSerial)) return undefined;
    this.#byNode.set(node, recent);
    return addUndoably(recent, recovery);
  }

  forgetOld(now: number): void {
    for (const node of this.#byNode.keys()) if (!this.#recent(node, now)[0]) this.#byNode.delete(node);
  }
}
