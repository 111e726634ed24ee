import type { V1NodeAddress } from '@kubernetes/client-node';
import ipaddr from 'ipaddr.js';

/** The one spelling of an IP that a pod can hold, or undefined for anything else. Nothing validates a Node's addresses. */
function canonical(text = ''): string | undefined {
  // Kubernetes reads 010 as ten, and ipaddr.js as eight.
  const decimal = text.trim().replace(/(?<=^|[.:])0+(?=\d)/g, '');
  const valid = ipaddr.IPv4.isValidFourPartDecimal(decimal) || ipaddr.IPv6.isValid(decimal);
  const ip = valid && !text.includes('%') ? ipaddr.process(decimal).toString() : undefined;
  return ip === '0.0.0.0' || ip === '::' ? undefined : ip;
}

export const parseIPs = (texts: readonly (string | undefined)[]): string[] => [
  ...new Set(texts.flatMap((text) => canonical(text) ?? [])),
];

/** Takes canonical addresses. */
export const hasFamilyOf = (ip: string, ips: readonly string[]): boolean =>
  ips.some((other) => other.includes(':') === ip.includes(':'));

/**
 * What the kubelet may give a host-network pod: of each family, the InternalIPs, or else the ExternalIPs.
 * None where an entry that counts cannot be read, since a pod may hold the address that was meant.
 */
export function hostAddresses(addresses: readonly V1NodeAddress[]): string[] {
  const ofType = (type: string): string[] =>
    addresses.filter((entry) => entry.type === type).map((entry) => entry.address);
  const [internal, external] = [ofType('InternalIP'), ofType('ExternalIP')];
  if (!(internal.length > 0 ? internal : external).every(canonical)) return [];
  const ips = parseIPs(internal);
  return ips.concat(parseIPs(external).filter((ip) => !hasFamilyOf(ip, ips)));
}
