import type { V1Lease } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { causeOf } from '../cause.ts';
import { type Clock, sleep } from '../clock.ts';
import { SECOND } from '../durations.ts';
import type { Api, Call, Ref } from './api.ts';
import { hasCode, ignoring, pauseAfter } from './errors.ts';
import { read, write } from './objects.ts';

/** The control plane's own timings. The leader stops 5 s before another may start. */
const DURATION = 15 * SECOND;
const RENEW_DEADLINE = 10 * SECOND;
const RETRY_PERIOD = 2 * SECOND;
/** Leaves time for a second try before the renew deadline. */
const CALL: Call = { deadline: 4 * SECOND, lane: 'lease' };

const microTime = (ms: number): string => new Date(ms).toISOString().replace('Z', '000Z');

/** A renewal alone says too little: its writer may be blind, or may not have stored what it saw. */
const WATCHED_UNTIL = 'hostdrift.internal/watched-until';

/** Until when the stored state is known to have had every Node's addresses right. */
export function watchedUntil(lease: V1Lease | undefined): number {
  const times = [lease?.metadata?.annotations?.[WATCHED_UNTIL], lease?.spec?.renewTime];
  return Math.min(...times.map((time) => new Date(time ?? 0).getTime())) || 0;
}

export interface LeaseParts {
  api: Api;
  clock: Clock;
  log: Logger;
  ref: Ref;
  identity: string;
  /** Whether the stored state has every Node's addresses right. */
  upToDate: () => boolean;
}

export class Lease {
  /** As the Lease had it when this replica was last elected. */
  watchedUntil = 0;
  readonly #parts: LeaseParts;
  /** As last written, while it is ours. */
  #held: { lease: V1Lease; now: number; wall: number } | undefined;
  /** Another holder's time runs out by our clock, from when we saw its last write: its own may be wrong. */
  #seen: { version: string | undefined; at: number } | undefined;
  #round: Promise<unknown> = Promise.resolve();
  #released = false;

  constructor(parts: LeaseParts) {
    this.#parts = parts;
  }

  /** By both clocks, since only the wall clock counts the time that a VM was suspended. */
  readonly leading = (): boolean => {
    const { clock } = this.#parts;
    if (!this.#held || this.#released) return false;
    return Math.max(clock.now() - this.#held.now, clock.wall() - this.#held.wall) < RENEW_DEADLINE;
  };

  async run(onElected: () => void): Promise<void> {
    const { clock, log } = this.#parts;
    for (let led = false; !this.#released;) {
      const nextAt = clock.now() + RETRY_PERIOD;
      let failure: unknown;
      this.#round = this.#renewOrClaim(onElected).catch((error: unknown) => {
        failure = error;
        if (hasCode(error, 404, 409)) this.#held = undefined;
        else log.warn(causeOf(error));
      });
      await this.#round;
      if (led !== this.leading()) log.info(led ? 'This replica no longer leads.' : 'This replica leads.');
      led = this.leading();
      await sleep(clock, pauseAfter(failure, nextAt - clock.now()));
    }
  }

  async #renewOrClaim(onElected: () => void): Promise<void> {
    const { api, ref } = this.#parts;
    const held = this.#held;
    // A conflict need not mean a rival: the last renewal may have been stored, and only its answer lost.
    if (held) await this.#claim(held.lease, onElected).catch(ignoring(409));
    if (held === this.#held) await this.#claim(await read<V1Lease>(api, ref, CALL), onElected);
  }

  async #claim(stored: V1Lease | undefined, onElected: () => void): Promise<void> {
    const { api, clock, ref, identity, upToDate } = this.#parts;
    const ours = stored?.spec?.holderIdentity === identity;
    if (!ours) this.#held = undefined;
    if (!ours && !this.#isFree(stored)) return;
    const [now, wall] = [clock.now(), clock.wall()];
    const takeover = {
      acquireTime: microTime(wall),
      leaseTransitions: (stored?.spec?.leaseTransitions ?? -1) + 1,
    };
    const spec = {
      ...(ours ? stored.spec : takeover),
      holderIdentity: identity,
      leaseDurationSeconds: DURATION / SECOND,
      renewTime: microTime(wall),
    };
    const watched = upToDate() && { [WATCHED_UNTIL]: new Date(api.time.now()).toISOString() };
    const annotations = { ...stored?.metadata?.annotations, ...watched };
    const metadata = { name: ref.name, ...stored?.metadata, annotations };
    const lease = await write(api, ref, stored, { metadata, spec }, CALL);
    const elected = !this.leading();
    if (elected) this.watchedUntil = watchedUntil(stored);
    this.#held = { lease, now, wall };
    if (elected) onElected();
  }

  #isFree(lease: V1Lease | undefined): boolean {
    if (!lease?.spec?.holderIdentity) return true;
    const [version, now] = [lease.metadata?.resourceVersion, this.#parts.clock.now()];
    if (!this.#seen || this.#seen.version !== version) this.#seen = { version, at: now };
    return now - this.#seen.at >= (lease.spec.leaseDurationSeconds ?? 0) * SECOND;
  }

  /** Lets the next replica start at once. */
  async release(): Promise<void> {
    const { api, ref, log } = this.#parts;
    this.#released = true;
    await this.#round;
    const lease = this.#held?.lease;
    if (!lease) return;
    await write(api, ref, lease, { spec: { ...lease.spec, holderIdentity: '' } }, CALL).catch(
      (error: unknown) => log.warn(causeOf(error)),
    );
  }
}
