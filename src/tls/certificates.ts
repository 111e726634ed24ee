import forge from 'node-forge';
import {
  createPrivateKey,
  generateKeyPair,
  randomBytes,
  randomInt,
  sign,
  X509Certificate,
} from 'node:crypto';
import { promisify } from 'node:util';
import { causeOf } from '../cause.ts';
import { DAY } from '../durations.ts';
import { NAME } from '../names.ts';
import { whyRefused } from './verify.ts';

export class Unverifiable extends Error {}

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

const fieldsOf = (sequence: forge.asn1.Asn1 | undefined): forge.asn1.Asn1[] =>
  sequence?.value as forge.asn1.Asn1[];

/** A certificate's signed part ends in: issuer, validity, subject, key, and optional fields, which have tags of their own. */
const issuerIndex = (fields: forge.asn1.Asn1[]): number =>
  fields.findLastIndex(({ tagClass }) => tagClass === forge.asn1.Class.UNIVERSAL) - 3;

/**
 * Go finds a CA by the bytes of its subject, so they are copied as they are. node-forge would write them anew,
 * and garble any name that is not plain ASCII or has several values in one part.
 */
function signUnder(ca: KeyPair, cert: forge.pki.Certificate): void {
  const [caPart] = fieldsOf(forge.asn1.fromDer(new X509Certificate(ca.cert).raw.toString('binary')));
  const [caFields, fields] = [fieldsOf(caPart), fieldsOf(cert.tbsCertificate)];
  const subjectIndex = issuerIndex(caFields) + 2;
  fields.splice(issuerIndex(fields), 1, ...caFields.slice(subjectIndex, subjectIndex + 1));
  const signed = Buffer.from(forge.asn1.toDer(cert.tbsCertificate).getBytes(), 'binary');
  cert.signature = sign('sha256', signed, ca.key).toString('binary');
}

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
  cert.setIssuer(cert.subject.attributes);
  cert.setExtensions(extensions);
  cert.sign(forge.pki.privateKeyFromPem(privateKey), forge.md.sha256.create());
  if (ca) signUnder(ca, cert);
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

/** Rejects with `Unverifiable` rather than give out a certificate that clients would refuse. */
export async function createServing(ca: KeyPair, namespace: string, now: number): Promise<KeyPair> {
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
  // Not the bare name, which someone's own CA may well have: OpenSSL would take this one for self-signed.
  const serving = await issue(`${NAME}-replica`, extensions, now, SERVING_LIFETIME, ca);
  const fault = await whyRefused(serving, ca, service).catch(causeOf);
  if (fault) throw new Unverifiable(`the CA does not verify a certificate for ${service}: ${fault}`);
  return serving;
}

export const expiryOf = ({ cert }: KeyPair): number => Date.parse(new X509Certificate(cert).validTo);

function lastsFor(margin: number, { cert }: KeyPair, now: number): boolean {
  const { validFrom, validTo } = new X509Certificate(cert);
  return Date.parse(validFrom) <= now && now + margin < Date.parse(validTo);
}

export const isFreshServing = (serving: KeyPair, now: number): boolean =>
  lastsFor(SERVING_MARGIN, serving, now);

/** Whole, not near expiry, one that Go can read, and RSA, the only kind whose signatures node-forge writes. */
export function isUsableCA(ca: KeyPair, now: number): boolean {
  try {
    const [cert, key] = [new X509Certificate(ca.cert), createPrivateKey(ca.key)];
    const whole = cert.ca && cert.verify(cert.publicKey) && cert.checkPrivateKey(key);
    const readable = !cert.serialNumber.startsWith('-');
    return whole && readable && key.asymmetricKeyType === 'rsa' && lastsFor(CA_MARGIN, ca, now);
  } catch {
    return false;
  }
}
