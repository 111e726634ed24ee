import type { V1NodeAddress } from '@kubernetes/client-node';
import ipaddr from 'ipaddr.js';

/** The one spelling of an IP, or undefined for anything else. Nothing validates a Node's addresses. */
function canonical(text: string): string | undefined {
  // Kubernetes reads 010 as ten, and ipaddr.js as eight.
  const decimal = text.trim().replace(/(?<=^|[.:])0+(?=\d)/g, '');
  const valid = ipaddr.IPv4.isValidFourPartDecimal(decimal) || ipaddr.IPv6.isValid(decimal);
  return valid ? ipaddr.process(decimal).toString() : undefined;
}

export const parseIPs = (texts: readonly (string | undefined)[]): string[] => [
  ...new Set(texts.flatMap((text) => canonical(text ?? '') ?? [])),
];

/** Takes canonical addresses. */
export const hasFamilyOf = (ip: string, ips: readonly string[]): boolean =>
  ips.some((other) => other.includes(':') === ip.includes(':'));

/** What the kubelet may give a host-network pod: of each family, the InternalIPs, or else the ExternalIPs. */
export function hostAddresses(addresses: readonly V1NodeAddress[]): string[] {
  const ofType = (type: string): string[] =>
    parseIPs(addresses.filter((entry) => entry.type === type).map((entry) => entry.address));
  const internal = ofType('InternalIP');
  return internal.concat(ofType('ExternalIP').filter((ip) => !hasFamilyOf(ip, internal)));
}
