import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { Logger } from 'pino';
import { causeOf, failure } from '../cause.ts';
import { type Clock, sleep } from '../clock.ts';
import { SECOND } from '../durations.ts';
import type { KeyPair } from './certificates.ts';

/** Polled, as the kubelet swaps a symlink above the files, which a watch on them does not see. */
const POLL_EVERY = 2 * SECOND;

export async function readKeyPair(folder: string, known?: KeyPair): Promise<KeyPair> {
  const read = (name: string): Promise<string> => readFile(join(folder, name), 'utf8');
  try {
    const pair = { cert: await read('tls.crt'), key: await read('tls.key') };
    if (pair.cert === known?.cert && pair.key === known.key) return known;
    // OpenSSL lets a key of another type than the certificate's pass.
    if (!new X509Certificate(pair.cert).checkPrivateKey(createPrivateKey(pair.key))) {
      throw new Error('the key does not belong to the certificate');
    }
    createSecureContext(pair);
    return pair;
  } catch (error) {
    throw failure(`cannot use tls.crt and tls.key in ${folder}`, error);
  }
}

export interface FileParts {
  folder: string;
  clock: Clock;
  log: Logger;
  use: (serving: KeyPair) => void;
}

/** Files that are broken or half written leave the last good pair in use. */
export async function reloadKeyPair({ folder, clock, log, use }: FileParts, first: KeyPair): Promise<never> {
  let complaint = '';
  for (let current = first; ; await sleep(clock, POLL_EVERY)) {
    try {
      current = await readKeyPair(folder, current);
      use(current);
      complaint = '';
    } catch (error) {
      if (complaint !== causeOf(error)) log.warn(causeOf(error));
      complaint = causeOf(error);
    }
  }
}
