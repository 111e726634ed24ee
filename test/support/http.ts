import getPort, { portNumbers } from 'get-port';
import { randomInt } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';

/** Below the kernel's range for outgoing connections, which could take it before its server starts. */
export function freePort() {
  const from = randomInt(10_000, 32_000);
  return getPort({ host: '127.0.0.1', port: portNumbers(from, from + 100) });
}

const ignore = () => {};
/** Node takes its own listener off a socket that is reset just after an early answer, and the error would end the test. */
const outliveReset = (socket) => socket.off('error', ignore).on('error', ignore);

export function request(url, { body, ...options } = {}) {
  const headers = {
    ...(body !== undefined && { 'content-length': Buffer.byteLength(body) }),
    ...options.headers,
  };
  return new Promise((resolve, reject) => {
    const answer = (response) =>
      text(response).then(
        (text) => resolve({ status: response.statusCode, headers: response.headers, text }),
        reject,
      );
    (url.startsWith('https') ? https : http)
      .request(url, { ...options, headers }, answer)
      .on('socket', outliveReset)
      .on('error', reject)
      .end(body);
  });
}

/** Adds up the series of a Prometheus metric that have all of these labels. */
export function sumMetric(exposition, name, labels = {}) {
  return exposition
    .split('\n')
    .filter((line) => line.startsWith(`${name}{`) || line.startsWith(`${name} `))
    .filter((line) => Object.entries(labels).every(([key, value]) => line.includes(`${key}="${value}"`)))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}
