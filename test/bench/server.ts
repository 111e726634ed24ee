// The built command with its default settings and the image's flags for Node, timed from the moment that it is started.
import { ref } from '../support/client.ts';
import { AS_IN_IMAGE, spawnServer } from '../support/hostdrift.ts';

export async function startHostdrift(plane) {
  const startedAt = Date.now();
  // The same identity each time, as for a restarted container, which takes its Lease back at once.
  const server = await spawnServer(plane, {
    ...AS_IN_IMAGE,
    env: { ...AS_IN_IMAGE.env, POD_NAME: 'hostdrift', POD_UID: 'only' },
  });
  await server.ready({ everyMs: 5 });
  const readyMs = Date.now() - startedAt;
  const { data } = await plane.api.get(ref('Secret', 'hostdrift', 'hostdrift-tls'));
  const url = `https://127.0.0.1:${server.port}/mutate?timeout=2s`;
  return { ...server, name: 'hostdrift', url, ca: atob(data['ca.crt']), labels: true, startedAt, readyMs };
}
