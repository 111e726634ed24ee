import type { Server } from 'node:https';
import type { Logger } from 'pino';
import { SECOND } from '../durations.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { expiryOf, type KeyPair } from './certificates.ts';

export interface CertificateSlot {
  filled: () => boolean;
  /** Open connections keep the certificate that they began with. */
  use: (serving: KeyPair, ca?: KeyPair) => void;
}

/** Holds the certificate that a server presents. */
export function certificateSlot(server: Server, log: Logger, metrics: Metrics): CertificateSlot {
  let current: KeyPair | undefined;
  return {
    filled: () => current !== undefined,
    use(serving, ca) {
      if (serving === current) return;
      current = serving;
      server.setSecureContext(serving);
      metrics.certificateExpiry.set({ certificate: 'serving' }, expiryOf(serving) / SECOND);
      if (ca) metrics.certificateExpiry.set({ certificate: 'ca' }, expiryOf(ca) / SECOND);
      log.info({ expires: new Date(expiryOf(serving)) }, 'Serving a new certificate.');
    },
  };
}
