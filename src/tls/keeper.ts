// Keeps the CA in its Secret, the serving certificate and both caBundles in agreement.
import type { V1Secret } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { causeOf } from '../cause.ts';
import { type Clock, sleep } from '../clock.ts';
import { hasCode, pauseAfter } from '../cluster/errors.ts';
import type { TrustStore } from '../cluster/trust.ts';
import { backoff, SECOND } from '../durations.ts';
import {
  createCA,
  createServing,
  isFreshServing,
  isUsableCA,
  type KeyPair,
  Unverifiable,
} from './certificates.ts';

export interface KeeperParts {
  store: TrustStore;
  clock: Clock;
  log: Logger;
  namespace: string;
  use: (serving: KeyPair, ca: KeyPair) => void;
}

/** Expiry is polled, since a timer set for the day would stand still while a VM is suspended. */
const EXPIRY_CHECK_EVERY = 10 * SECOND;

const encoded = (text: string): string => Buffer.from(text).toString('base64');
const decoded = (base64 = ''): string => Buffer.from(base64, 'base64').toString();

const caIn = (secret: V1Secret | undefined): KeyPair => ({
  cert: decoded(secret?.data?.['ca.crt']),
  key: decoded(secret?.data?.['ca.key']),
});

interface Certificates {
  ca: KeyPair;
  serving: KeyPair;
}

/** Keeps the current serving certificate where it is fresh and of this CA. */
async function under(
  ca: KeyPair,
  { clock, namespace }: KeeperParts,
  current?: Certificates,
): Promise<Certificates> {
  if (ca.cert === current?.ca.cert && isFreshServing(current.serving, clock.wall())) return current;
  return { ca, serving: await createServing(ca, namespace, clock.wall()) };
}

/** Of replicas that race to write a CA, all but one fail with 409, and then read that one's. */
async function underSharedCA(parts: KeeperParts, current?: Certificates): Promise<Certificates> {
  const { store, clock, log } = parts;
  const stored = await store.readSecret();
  try {
    if (isUsableCA(caIn(stored), clock.wall())) return await under(caIn(stored), parts, current);
  } catch (error) {
    if (!(error instanceof Unverifiable)) throw error;
    log.warn(error.message);
  }
  const { ca, serving } = await under(await createCA(clock.wall()), parts);
  await store.writeSecret(stored, { 'ca.crt': encoded(ca.cert), 'ca.key': encoded(ca.key) });
  log.info(stored ? 'Replaced the CA, which was damaged, unfit or out of date.' : 'Created a CA.');
  return { ca, serving };
}

export async function keepCertificates(parts: KeeperParts): Promise<never> {
  const { store, clock, log } = parts;
  let current: Certificates | undefined;
  let due = true;

  async function reconcile(): Promise<void> {
    try {
      current = await underSharedCA(parts, current);
      if (await store.publish(encoded(current.ca.cert))) log.info('Updated the caBundle.');
    } finally {
      // With the Secret out of reach, the CA in memory still renews the serving certificate.
      current &&= await under(current.ca, parts, current);
      // Last, so that a replica reports ready only once it has tried to make the API server trust it.
      if (current) parts.use(current.serving, current.ca);
    }
  }

  function checkExpiry(): void {
    const now = clock.wall();
    if (current && !(isUsableCA(current.ca, now) && isFreshServing(current.serving, now))) due = true;
    clock.after(EXPIRY_CHECK_EVERY, checkExpiry);
  }

  checkExpiry();
  store.onChange(() => (due = true));
  // The pause also keeps this from spinning against a controller that wants another caBundle.
  for (let failures = 0, pause = SECOND; ; await sleep(clock, pause)) {
    if (!due) continue;
    due = false;
    try {
      await reconcile();
      [failures, pause] = [0, SECOND];
    } catch (error) {
      if (!hasCode(error, 409)) log.warn(causeOf(error));
      pause = pauseAfter(error, backoff(++failures));
      due = true;
    }
  }
}
