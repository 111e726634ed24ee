import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';

/** Calls through `kubectl proxy`: a socket file crosses network namespaces, and polling it costs little. */
export function apiAt(socketPath) {
  async function call(method, path, body) {
    const headers = { 'content-type': 'application/json' };
    const options = { socketPath, method, path, headers, signal: AbortSignal.timeout(15_000) };
    const [response] = await once(request(options).end(JSON.stringify(body)), 'response');
    const answer = await text(response);
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${answer}`);
    return JSON.parse(answer);
  }
  return { get: (path) => call('GET', path), post: (path, body) => call('POST', path, body) };
}
