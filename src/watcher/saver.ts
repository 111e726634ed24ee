// Keeps the stored state in step with the memory.
import pLimit from 'p-limit';
import { causeOf } from '../cause.ts';
import { sleep } from '../clock.ts';
import { hasCode, pauseAfter } from '../cluster/errors.ts';
import { SECOND } from '../durations.ts';
import { STATE } from '../names.ts';
import type { State } from '../policy/state.ts';
import type { Assessor } from './assess.ts';
import type { Parts } from './parts.ts';

/** What can wait is written at most this often. */
const BATCH = 4 * SECOND;
/** The longest that a write waits for other workloads' canaries: about what a write of their own would cost them. */
const LINGER = 40;
/** After this many failures in a row, recovery waits no more than a second for the state. */
const TRIES = 3;

export type SaverParts = Parts & { assessor: Assessor };

export class Saver {
  /** A plan from before this may not know of another process's canary. */
  loadedAt = -Infinity;
  readonly #parts: SaverParts;
  readonly #oneAtATime = pLimit(1);
  #stored: { resourceVersion?: string; readOnly?: boolean } = {};
  #next: Promise<void> | undefined;
  #timer: { at: number; cancel: () => void } | undefined;
  #failures = 0;
  #notBefore = 0;
  #addressChangedAt = -Infinity;
  #storedAsOf = -Infinity;

  constructor(parts: SaverParts) {
    this.#parts = parts;
  }

  /** Whether the stored state has every Node's addresses right. */
  get upToDate(): boolean {
    return this.#addressChangedAt < this.#storedAsOf;
  }

  /** Rejects while it is worth trying again: without the state, a healed pod is missed and a canary taken twice. */
  async load(): Promise<State | undefined> {
    const { cluster, reporter } = this.#parts;
    const stored = await cluster.readState().catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
      this.#goOnWithout(error);
    });
    if (!stored) return undefined;
    const { state, fault, resourceVersion, readOnly } = stored;
    [this.#stored, this.#storedAsOf] = [{ resourceVersion, readOnly }, -Infinity];
    this.loadedAt = this.#parts.clock.now();
    if (fault) reporter.warnOnce(fault, `${fault}. Going on without what it holds.`);
    else if (!state) reporter.log.info(`There is no ConfigMap ${STATE}, so nothing earlier is remembered.`);
    return state;
  }

  /** If another process has written meanwhile, this loads and merges that, and stores nothing. */
  async save(): Promise<void> {
    const { clock } = this.#parts;
    if (this.#failures < TRIES) return this.#enqueue();
    if (clock.now() >= this.#notBefore)
      await Promise.race([this.#enqueue().catch(() => undefined), sleep(clock, SECOND)]);
  }

  /** Before the process ends, when no later write can make up for one that only merged. */
  async saveLast(): Promise<void> {
    const { loadedAt } = this;
    await this.save();
    if (this.loadedAt !== loadedAt) await this.save();
  }

  saveSoon(within = BATCH): void {
    const { clock, reporter, inCharge } = this.#parts;
    const at = Math.max(clock.now() + within, this.#notBefore);
    if (this.#timer && this.#timer.at <= at) return;
    this.#timer?.cancel();
    const cancel = clock.after(at - clock.now(), () => {
      this.#timer = undefined;
      if (inCharge()) this.#enqueue().catch((error: unknown) => reporter.log.warn(causeOf(error)));
    });
    this.#timer = { at, cancel };
  }

  /** Stored at once, unless a whole fleet is on the move. A canary's write usually comes first, and takes it along. */
  addressChanged(): void {
    const now = this.#parts.clock.now();
    this.saveSoon(now - this.#addressChangedAt > BATCH ? SECOND / 10 : BATCH);
    this.#addressChangedAt = now;
  }

  /** All who ask during one write share the next, which stands in for any that was planned for later. */
  #enqueue(): Promise<void> {
    const { clock, assessor } = this.#parts;
    const until = clock.now() + LINGER;
    return (this.#next ??= this.#oneAtATime(async () => {
      do await sleep(clock, 1);
      while (assessor.underWay > 0 && clock.now() < until);
      this.#timer?.cancel();
      this.#next = this.#timer = undefined;
      return this.#write();
    }));
  }

  async #write(): Promise<void> {
    const { cluster, clock, memory } = this.#parts;
    const now = clock.now();
    const { resourceVersion, readOnly } = this.#stored;
    if (readOnly) return;
    try {
      this.#stored = { resourceVersion: await cluster.writeState(memory.snapshot(now), resourceVersion) };
      [this.#failures, this.#storedAsOf] = [0, now];
    } catch (error) {
      this.#notBefore = clock.now() + pauseAfter(error, 0);
      this.saveSoon(BATCH * Math.min(this.#failures + 1, 10));
      // Without a resourceVersion, 404 means that the namespace is missing.
      if (hasCode(error, 409) || (hasCode(error, 404) && resourceVersion)) {
        const theirs = await this.load();
        if (theirs) memory.merge(theirs);
      } else if (++this.#failures >= TRIES || hasCode(error, 403, 404)) this.#goOnWithout(error);
      else throw error;
    }
  }

  #goOnWithout(error: unknown): void {
    this.#parts.reporter.warnOnce(STATE, `Working from memory, which a restart will lose: ${causeOf(error)}`);
  }
}
