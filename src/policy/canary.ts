import { SECOND } from '../durations.ts';
import { addUndoably, type Undo } from './rate.ts';
import { isOwnedBy, type PodView } from './views.ts';

/** A pod that is still terminating after this long is on a dead node, and proves nothing. */
const DEAD_NODE_AFTER = 60 * SECOND;
/** Controllers replace a pod in well under a second, so after this long a person should look. */
const REPLACEMENT_DUE = 15 * SECOND;
/** Outlasts the default grace period, during which a DaemonSet creates no replacement. */
const PROOF_LASTS = 60 * SECOND;

const ordinalOf = ({ name }: PodView): number => Number(name.split('-').at(-1));

/** By default, a StatefulSet creates no pod while one with a lower ordinal is not Ready. */
const blocksReplacementOf = (canary: PodView, pod: PodView): boolean =>
  isOwnedBy(pod, 'StatefulSet') && !pod.ready && ordinalOf(pod) < ordinalOf(canary);

/**
 * A controller loses one pod first, and the rest once it has created a new one. A fail-closed webhook, Pod
 * Security or a quota can refuse replacements, and the workload would otherwise lose every pod.
 */
export class Canary {
  /** Set while the controller lacks a pod that was no canary of this process. */
  shortSince: number | undefined;
  readonly #taken: { pod: PodView; at: number; goneAt?: number }[] = [];
  #createdAt = -Infinity;

  /** A new pod says nothing about a drift that came after it: that may have cut a webhook off. */
  isProven(staleSince: number, now: number): boolean {
    return staleSince < this.#createdAt && now - this.#createdAt < PROOF_LASTS;
  }

  /** As `Progress.canaryWait`. */
  wait(pod: PodView, staleSince: number, now: number): number {
    if (this.isProven(staleSince, now)) return 0;
    const awaited = this.#taken.filter((canary) => !blocksReplacementOf(canary.pod, pod));
    const goneAt = awaited.find((canary) => canary.goneAt !== undefined)?.goneAt ?? this.shortSince;
    if (goneAt !== undefined) {
      return now < goneAt + REPLACEMENT_DUE ? goneAt + REPLACEMENT_DUE - now : Infinity;
    }
    const latest = awaited.at(-1);
    return !latest || latest.pod.uid === pod.uid ? 0 : Math.max(0, latest.at + DEAD_NODE_AFTER - now);
  }

  /** Returns nothing where the pod goes as one of the rest, or is a canary already. */
  record(pod: PodView, staleSince: number, now: number): Undo | undefined {
    const needless =
      this.isProven(staleSince, now) || this.#taken.some((canary) => canary.pod.uid === pod.uid);
    return needless ? undefined : addUndoably(this.#taken, { pod, at: now });
  }

  /** Returns whether this may end a wait. */
  podCreated(now: number): boolean {
    const awaited = this.#taken.splice(0).length > 0 || this.shortSince !== undefined;
    this.shortSince = undefined;
    // Any other pod may be an old one that a list has only now brought in.
    if (awaited || now - this.#createdAt < PROOF_LASTS) this.#createdAt = now;
    return awaited;
  }

  /** Returns whether it was a canary. One that is owed no replacement proves nothing. */
  podGone(uid: string, replacementOwed: boolean, now: number): boolean {
    const canary = this.#taken.find((entry) => entry.pod.uid === uid);
    if (!canary) return false;
    canary.goneAt = now;
    if (!replacementOwed) this.#taken.splice(this.#taken.indexOf(canary), 1);
    return true;
  }
}
