// Sits between hostdrift and the real API server, and makes trouble on request.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Agent, request } from 'node:https';
import { connect, createServer as createTCPServer } from 'node:net';
import { pipeline } from 'node:stream';
import { KEEP_ALIVE } from '../support/client.ts';

/** Resolves to the host and port of a server that ends with the test. Its `sockets` are those that are open. */
export async function listening(t, server) {
  const sockets = (server.sockets = new Set());
  server.on('connection', (socket) =>
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket))),
  );
  server.cut = () => sockets.forEach((socket) => socket.destroy());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().cut());
  return `127.0.0.1:${server.address().port}`;
}

export const joinTo = (plane, socket) => pipeline(socket, connect(plane.port, '127.0.0.1'), socket, () => {});

const kubeconfigFor =
  (plane, server) =>
  (user = { token: plane.accountToken }) =>
    plane.writeKubeconfig(user, { server });

/** Makes trouble for connections, below TLS. */
export async function tcpLink(t, plane) {
  const link = {
    count: 0,
    closed: 0,
    refusing: false,
    /** Milliseconds until the nth connection is passed on. */
    delayOf: () => 0,
    /** Open, and never to be answered. */
    hung: new Set(),
  };
  const server = createTCPServer((socket) => {
    if (link.refusing) return socket.destroy();
    const delay = link.delayOf(++link.count);
    socket.on('close', () => link.hung.delete(socket) || link.closed++);
    if (delay === Infinity) link.hung.add(socket.resume());
    else setTimeout(() => socket.destroyed || joinTo(plane, socket), delay);
  });
  const url = `https://${await listening(t, server)}`;
  return Object.assign(link, { url, cut: server.cut, kubeconfig: kubeconfigFor(plane, url) });
}

/** Makes trouble for requests. */
export async function faultyLink(t, plane) {
  const agent = new Agent({ ...KEEP_ALIVE, ca: plane.ca });
  const silent = new WeakSet();
  const link = {
    /** What was asked, and when. */
    requests: [],
    /** May answer a request in the API server's place, by returning a status and headers, or `hang`. */
    intercept: () => undefined,
    /** Every open connection stops carrying data, without a FIN or an RST. New ones work. */
    silence: () => server.sockets.forEach((socket) => silent.add(socket)),
    cut: () => server.cut(),
  };
  const server = createServer({ keepAliveTimeout: 600_000 }, (incoming, outgoing) => {
    const { method, url, headers, socket } = incoming;
    if (silent.has(socket)) return;
    link.requests.push({ url, socket, at: performance.now() });
    const [status, ownHeaders] = link.intercept(incoming) || [];
    if (status === 'hang') return;
    if (status) return outgoing.writeHead(status, ownHeaders).end('made up by the test');
    const unlessSilent = (action) => (chunk) => silent.has(socket) || action(chunk);
    const fail = unlessSilent(() => socket.destroy());
    const upstream = request(plane.url + url, { method, headers, agent }, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.headers);
      unlessSilent(() => outgoing.flushHeaders())();
      answer.on(
        'data',
        unlessSilent((chunk) => outgoing.write(chunk)),
      );
      answer
        .on(
          'end',
          unlessSilent(() => outgoing.end()),
        )
        .on('error', fail);
    });
    incoming.pipe(upstream.on('error', fail));
    outgoing.on('close', () => outgoing.writableEnded || upstream.destroy());
  });
  link.kubeconfig = kubeconfigFor(plane, `http://${await listening(t, server)}`);
  return link;
}
