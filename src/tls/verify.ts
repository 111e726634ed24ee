import { once } from 'node:events';
import { duplexPair } from 'node:stream';
import { connect, TLSSocket } from 'node:tls';
import type { KeyPair } from './certificates.ts';

/** OpenSSL judges dates by the machine's clock. The keeper judges them itself, by the clock that it is given. */
const DATE_FAULTS = ['CERT_HAS_EXPIRED', 'CERT_NOT_YET_VALID'];

/**
 * Why a client that trusts only this CA would refuse the certificate, if it would. It takes a handshake, made in
 * memory, to have the CA's constraints on names and uses checked along with the signature.
 */
export async function whyRefused(
  serving: KeyPair,
  ca: KeyPair,
  servername: string,
): Promise<string | undefined> {
  const [near, far] = duplexPair();
  const server = new TLSSocket(far, { ...serving, isServer: true });
  const client = connect({ socket: near, ca: ca.cert, servername, rejectUnauthorized: false });
  server.on('error', (error: Error) => client.destroy(error));
  try {
    await once(client, 'secureConnect');
    const fault = String(client.authorizationError);
    return client.authorized || DATE_FAULTS.includes(fault) ? undefined : fault;
  } finally {
    client.destroy();
    server.destroy();
  }
}
