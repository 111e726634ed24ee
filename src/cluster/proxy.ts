import ipaddr from 'ipaddr.js';
import { getProxyForUrl } from 'proxy-from-env';

/** The proxy that the environment names. As in kubectl, loopback is exempt and NO_PROXY may hold CIDRs. */
export function proxyFor(server: string): string | undefined {
  const host = new URL(server).hostname.replace(/^\[|\]$/g, '');
  const exempt = `127.0.0.0/8,::1/128,${process.env.NO_PROXY ?? process.env.no_proxy ?? ''}`
    .split(/[,\s]+/)
    .filter((entry) => ipaddr.isValidCIDR(entry))
    .map((entry) => ipaddr.parseCIDR(entry));
  const direct = ipaddr.isValid(host)
    ? ipaddr.subnetMatch(ipaddr.parse(host), { exempt }) === 'exempt'
    : host === 'localhost';
  return (!direct && getProxyForUrl(server)) || undefined;
}
