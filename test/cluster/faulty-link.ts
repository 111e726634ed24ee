// Sits between hostdrift and the real API server, and makes trouble on request.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Agent, request } from 'node:https';

export async function faultyLink(t, plane) {
  const agent = new Agent({ ca: plane.ca, keepAlive: true });
  const sockets = new Set();
  const silent = new WeakSet();
  const link = {
    /** What was asked, and when. */
    requests: [],
    /** May answer a request in the API server's place, by returning a status and headers. */
    intercept: () => undefined,
    /** Every open connection stops carrying data, without a FIN or an RST. New ones work. */
    silence: () => sockets.forEach((socket) => silent.add(socket)),
    cut: () => sockets.forEach((socket) => socket.destroy()),
  };
  const server = createServer({ keepAliveTimeout: 600_000 }, (incoming, outgoing) => {
    const { method, url, headers, socket } = incoming;
    if (silent.has(socket)) return;
    link.requests.push({ url, at: performance.now() });
    const [status, ownHeaders] = link.intercept(incoming) || [];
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
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  link.kubeconfig = (user = { token: plane.accountToken }) =>
    plane.writeKubeconfig(user, { server: `http://127.0.0.1:${server.address().port}` });
  return link;
}
