// Picks a proxy by the rules of Go's httpproxy package, which kubectl uses. The libraries for this differ from it:
// in the order of the variables, in subdomains, in CIDRs or in loopback.
import ipaddr from 'ipaddr.js';
import { isIP } from 'node:net';
import { domainToASCII } from 'node:url';

export interface Endpoint {
  /** An IPv6 address has no brackets here. */
  host: string;
  port: number;
}

const DEFAULT_PORTS: Partial<Record<string, number>> = { 'http:': 80, 'https:': 443 };
const SOCKS_PORT = 1080;
const LOOPBACK = ['127.0.0.0/8', '::1'];

export const endpointOf = ({ hostname, port, protocol }: URL): Endpoint => ({
  host: hostname.replace(/^\[|\]$/g, ''),
  port: Number(port || (DEFAULT_PORTS[protocol] ?? SOCKS_PORT)),
});

function coversAddress(pattern: string, host: string): boolean {
  const address = ipaddr.process(host);
  if (isIP(pattern)) return ipaddr.process(pattern).toString() === address.toString();
  if (!isIP(pattern.split('/')[0] ?? '') || !ipaddr.isValidCIDR(pattern)) return false;
  return ipaddr.subnetMatch(address, { covered: ipaddr.parseCIDR(pattern) }) === 'covered';
}

/** `a.example` covers itself and its subdomains; `.a.example` and `*.a.example` only the subdomains. */
function coversName(pattern: string, host: string): boolean {
  const name = domainToASCII(pattern.replace(/^\*?\./, ''));
  return name !== '' && (host.endsWith(`.${name}`) || (host === name && !/^\*?\./.test(pattern)));
}

function exempts(entry: string, { host, port }: Endpoint): boolean {
  if (entry === '*') return true;
  const [, bracketed, plain, onlyPort] = /^(?:\[(.*)\]|([^:]*)):(\d*)$/.exec(entry) ?? [];
  if (onlyPort && onlyPort !== String(port)) return false;
  return (isIP(host) ? coversAddress : coversName)(bracketed ?? plain ?? entry, host);
}

/** The proxy that the environment names for a server, if any. */
export function proxyFor(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const variable = (name: string): string => env[name.toUpperCase()] || env[name] || '';
  const proxy = variable(server.protocol === 'https:' ? 'https_proxy' : 'http_proxy');
  const endpoint = endpointOf(server);
  const entries = [...LOOPBACK, ...variable('no_proxy').split(',')];
  const direct = endpoint.host === 'localhost' || entries.some((entry) => exempts(entry.trim(), endpoint));
  if (!proxy || direct) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}
