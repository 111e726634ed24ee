import forge from 'node-forge';
import { createPrivateKey, generateKeyPair, randomBytes, randomInt, X509Certificate } from 'node:crypto';
import { promisify } from 'node:util';
import { DAY } from '../durations.ts';
import { NAME } from '../names.ts';

/** Both as PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

const CA_LIFETIME = 3653 * DAY;
const SERVING_LIFETIME = 30 * DAY;
/** Each is replaced with this much left, which is more than the expiry alert's week. */
const CA_MARGIN = 60 * DAY;
const SERVING_MARGIN = 20 * DAY;
/** The API server's clock may be behind ours. */
const BACKDATE = DAY;

/** Go refuses a serial number that is negative or starts with a zero byte. */
const serialNumber = (): string => Buffer.from([randomInt(0x01, 0x80), ...randomBytes(15)]).toString('hex');

async function issue(
  commonName: string,
  extensions: object[],
  now: number,
  lifetime: number,
  ca?: KeyPair,
): Promise<KeyPair> {
  const { privateKey, publicKey } = await promisify(generateKeyPair)('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
  const cert = forge.pki.createCertificate();
  cert.publicKey = forge.pki.publicKeyFromPem(publicKey);
  cert.serialNumber = serialNumber();
  cert.validity = { notBefore: new Date(now - BACKDATE), notAfter: new Date(now + lifetime) };
  cert.setSubject([{ name: 'commonName', value: commonName }]);
  cert.setIssuer((ca ? forge.pki.certificateFromPem(ca.cert) : cert).subject.attributes);
  cert.setExtensions(extensions);
  cert.sign(forge.pki.privateKeyFromPem(ca?.key ?? privateKey), forge.md.sha256.create());
  return { cert: forge.pki.certificateToPem(cert), key: privateKey };
}

export function createCA(now: number): Promise<KeyPair> {
  const extensions = [
    { name: 'basicConstraints', critical: true, cA: true },
    { name: 'keyUsage', critical: true, keyCertSign: true },
    { name: 'subjectKeyIdentifier' },
  ];
  return issue(`${NAME}-ca`, extensions, now, CA_LIFETIME);
}

export function createServing(ca: KeyPair, namespace: string, now: number): Promise<KeyPair> {
  const service = `${NAME}.${namespace}.svc`;
  const altNames = [
    ...[service, 'localhost'].map((value) => ({ type: 2, value })),
    ...['127.0.0.1', '::1'].map((ip) => ({ type: 7, ip })),
  ];
  const extensions = [
    { name: 'keyUsage', critical: true, digitalSignature: true, keyEncipherment: true },
    { name: 'extKeyUsage', serverAuth: true },
    { name: 'subjectAltName', altNames },
  ];
  return issue(NAME, extensions, now, SERVING_LIFETIME, ca);
}

export const expiryOf = ({ cert }: KeyPair): number => Date.parse(new X509Certificate(cert).validTo);

function lastsFor(margin: number, { cert }: KeyPair, now: number): boolean {
  const { validFrom, validTo } = new X509Certificate(cert);
  return Date.parse(validFrom) <= now && now + margin < Date.parse(validTo);
}

export const isFreshServing = (serving: KeyPair, now: number): boolean =>
  lastsFor(SERVING_MARGIN, serving, now);

/** Whole, not near expiry, and RSA, the only kind that node-forge signs with. */
export function isUsableCA(ca: KeyPair, now: number): boolean {
  try {
    const [cert, key] = [new X509Certificate(ca.cert), createPrivateKey(ca.key)];
    const whole = cert.ca && cert.verify(cert.publicKey) && cert.checkPrivateKey(key);
    return whole && key.asymmetricKeyType === 'rsa' && lastsFor(CA_MARGIN, ca, now);
  } catch {
    return false;
  }
}
