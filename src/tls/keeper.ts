// Keeps the CA in its Secret, the serving certificate and both caBundles in agreement.
import type { V1Secret } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { causeOf } from '../cause.ts';
import { type Clock, sleep } from '../clock.ts';
import { hasCode } from '../cluster/errors.ts';
import type { TrustStore } from '../cluster/trust.ts';
import { backoff, SECOND } from '../durations.ts';
import { createCA, createServing, isFreshServing, isUsableCA, type KeyPair } from './certificates.ts';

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

/** Of replicas that race to write a CA, all but one fail with 409, and then read that one's. */
async function sharedCA({ store, clock, log }: KeeperParts): Promise<KeyPair> {
  const stored = await store.readSecret();
  if (isUsableCA(caIn(stored), clock.wall())) return caIn(stored);
  const ca = await createCA(clock.wall());
  await store.writeSecret(stored, { 'ca.crt': encoded(ca.cert), 'ca.key': encoded(ca.key) });
  log.info(stored ? 'Replaced the CA, which was damaged or out of date.' : 'Created a CA.');
  return ca;
}

export async function keepCertificates(parts: KeeperParts): Promise<never> {
  const { store, clock, log, namespace } = parts;
  let current: { ca: KeyPair; serving: KeyPair } | undefined;
  let due = true;

  async function reconcile(): Promise<void> {
    // With the Secret out of reach, the CA in memory still renews the serving certificate.
    const [shared] = await Promise.allSettled([sharedCA(parts)]);
    const ca = shared.status === 'fulfilled' ? shared.value : current?.ca;
    if (ca && (ca.cert !== current?.ca.cert || !isFreshServing(current.serving, clock.wall()))) {
      current = { ca, serving: await createServing(ca, namespace, clock.wall()) };
    }
    try {
      if (shared.status === 'rejected') throw shared.reason;
      if (await store.publish(encoded(shared.value.cert))) log.info('Updated the caBundle.');
    } finally {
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
  for (let failures = 0; ; await sleep(clock, backoff(failures || 1))) {
    if (!due) continue;
    due = false;
    try {
      await reconcile();
      failures = 0;
    } catch (error) {
      if (!hasCode(error, 409)) log.warn(causeOf(error));
      failures++;
      due = true;
    }
  }
}
