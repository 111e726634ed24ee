// Keeps the stored state in step with the memory.
import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import { causeOf } from '../cause.ts';
import type { Clock } from '../clock.ts';
import { hasCode, pauseAfter } from '../cluster/errors.ts';
import type { StateStore } from '../cluster/state.ts';
import { SECOND } from '../durations.ts';
import { STATE } from '../names.ts';
import type { Memory } from './memory.ts';
import type { Reporter } from './reporter.ts';

/** What can wait is written at most this often. */
const BATCH = 4 * SECOND;
/** After this many failures in a row, recovery no longer waits for the state. */
const TRIES = 3;

export interface SaverParts {
  cluster: StateStore;
  clock: Clock;
  memory: Memory;
  reporter: Reporter;
  inCharge: () => boolean;
}

export class Saver {
  readonly #parts: SaverParts;
  readonly #oneAtATime = pLimit(1);
  #stored: { resourceVersion?: string; readOnly?: boolean; digest?: string } = {};
  #next: Promise<boolean> | undefined;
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

  /** Rejects while it is worth trying again. `watchedUntil` is as for `Memory.absorb`. */
  async load(watchedUntil?: number): Promise<void> {
    const { cluster, clock, memory, reporter } = this.#parts;
    const stored = await cluster.readState().catch((error: unknown) => this.#failed(error));
    if (!stored) return;
    this.#stored = { resourceVersion: stored.resourceVersion, readOnly: stored.readOnly };
    if (watchedUntil !== undefined) this.#storedAsOf = -Infinity;
    if (stored.state) memory.absorb(stored.state, clock.now(), watchedUntil);
    else if (stored.fault)
      reporter.warnOnce(stored.fault, `${stored.fault}. Going on without what it holds.`);
    else reporter.log.info(`There is no ConfigMap ${STATE}, so nothing earlier is remembered.`);
  }

  /** Resolves to false where another process has written meanwhile, so that the caller's plan may be out of date. */
  async save(): Promise<boolean> {
    if (this.#failures < TRIES) return this.#enqueue();
    this.saveSoon();
    return true;
  }

  saveSoon(within = BATCH): void {
    const { clock, inCharge } = this.#parts;
    const at = Math.max(clock.now() + within, this.#notBefore);
    if (this.#timer && this.#timer.at <= at) return;
    this.#timer?.cancel();
    const cancel = clock.after(at - clock.now(), () => {
      this.#timer = undefined;
      if (inCharge()) this.#enqueue().catch(() => undefined);
    });
    this.#timer = { at, cancel };
  }

  /** Stored at once, unless a whole fleet is on the move. A canary's write usually comes first, and takes it along. */
  addressChanged(): void {
    const now = this.#parts.clock.now();
    this.saveSoon(now - this.#addressChangedAt > BATCH ? SECOND / 10 : BATCH);
    this.#addressChangedAt = now;
  }

  /** All who ask during one write share the next. */
  #enqueue(): Promise<boolean> {
    return (this.#next ??= this.#oneAtATime(() => {
      this.#next = undefined;
      return this.#write();
    }));
  }

  async #write(): Promise<boolean> {
    const { cluster, clock, memory } = this.#parts;
    const now = clock.now();
    const state = memory.snapshot(now);
    const digest = createHash('sha256').update(JSON.stringify(state)).digest('hex');
    const { resourceVersion, readOnly } = this.#stored;
    if (readOnly) return true;
    try {
      if (digest !== this.#stored.digest) {
        this.#stored = { digest, resourceVersion: await cluster.writeState(state, resourceVersion) };
      }
      [this.#failures, this.#storedAsOf] = [0, now];
      return true;
    } catch (error) {
      // Without a resourceVersion, 404 means that the namespace is missing.
      const overtaken = hasCode(error, 409) || (hasCode(error, 404) && resourceVersion);
      this.#notBefore = clock.now() + pauseAfter(error, 0);
      this.saveSoon(overtaken ? BATCH : BATCH * Math.min(this.#failures + 1, 10));
      if (overtaken) await this.load();
      else this.#failed(error);
      return !overtaken;
    }
  }

  #failed(error: unknown): undefined {
    this.#failures = hasCode(error, 403, 404) ? Math.max(TRIES, this.#failures + 1) : this.#failures + 1;
    if (this.#failures < TRIES) throw error;
    this.#parts.reporter.warnOnce(STATE, `Working from memory, which a restart will lose: ${causeOf(error)}`);
  }
}
