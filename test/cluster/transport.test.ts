// The client against a control plane that is half dead, slow, throttled, behind a proxy, or restored from a backup.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { cpSync, renameSync, rmSync } from 'node:fs';
import { createServer as createHTTPServer } from 'node:http';
import { createServer } from 'node:net';
import t from 'tap';
import { follow } from '../../src/cluster/follow.ts';
import { sharedReader } from '../../src/cluster/objects.ts';
import { ref } from '../support/client.ts';
import { install, spawnServer, startServer } from '../support/hostdrift.ts';
import { sourceFor } from '../support/kubelets.ts';
import { ipStatus, node, nodeAddresses, pod, readyStatus } from '../support/objects.ts';
import { startPlane } from '../support/plane.ts';
import { until } from '../support/until.ts';
import { faultyLink, joinTo, listening, tcpLink } from './faulty-link.ts';

const plane = await startPlane({ controllers: false });
t.teardown(() => plane.stop());
await install(plane);
const { api } = plane;
const NODE = { resource: 'nodes', name: 'n0' };
const LEASE = ref('Lease', 'hostdrift', 'hostdrift');
const worker = await api.create(node('n0', '10.0.0.1'));
const setIP = (ip) => api.patch(worker, { status: { addresses: nodeAddresses(ip) } }, '/status');
const apiThrough = (cluster) => sourceFor(plane.writeKubeconfig({ token: plane.accountToken }, cluster)).api;

/** Nothing replaces it, so hostdrift only reports it when it is stale. */
const bare = await api.create(pod('default', 'bare', { nodeName: 'n0' }));
await api.patch(bare, { status: { ...ipStatus('10.0.0.1'), ...readyStatus(true) } }, '/status');
const finds = (server, stale) =>
  until(`${stale} stale pods`, async () => (await server.metric('stale_pods')) === stale, { seconds: 30 });

t.test('every other new connection is accepted and never answered', async (t) => {
  const link = await tcpLink(t, plane);
  link.delayOf = (count) => (count % 2 ? Infinity : 0);
  const server = await startServer(plane, { kubeconfig: link.kubeconfig() });
  t.teardown(() => server.stop());
  link.cut();
  await setIP('10.0.0.2');
  t.ok(await finds(server, 1), 'it finds the drift');
  const renewal = async () => (await api.get(LEASE)).spec.renewTime;
  const last = await renewal();
  await until('a renewal', async () => (await renewal()) !== last);
  t.same(
    server.logs.filter(({ msg }) => /no longer leads|no answer|no connection/.test(msg)),
    [],
  );
  t.ok(await until('the hung connections to be closed', () => link.hung.size === 0, { seconds: 5 }));
  await setIP('10.0.0.1');
});

t.test('a link that is slower than the pause between attempts still connects', async (t) => {
  const link = await tcpLink(t, plane);
  link.delayOf = () => 2200;
  t.match(await apiThrough({ server: link.url }).call('get', NODE), { metadata: { name: 'n0' } });
});

t.test('a request whose deadline passes while it waits for a connection is never sent', async (t) => {
  const link = await tcpLink(t, plane);
  link.delayOf = (count) => (count === 1 ? 300 : 0);
  const client = apiThrough({ server: link.url });
  const ownPod = { resource: 'pods', namespace: 'default', name: 'bare' };
  await t.rejects(client.call('delete', ownPod, { deadline: 100 }), { code: 0 });
  await until('the late connection to be given up', () => link.count >= 1 && link.closed >= 1);
  t.notOk((await client.call('get', ownPod)).metadata.deletionTimestamp);
});

t.test('a call that hangs delays no other, and costs no connection but its own', async (t) => {
  const link = await faultyLink(t, plane);
  const { api: client } = sourceFor(link.kubeconfig());
  const connectionOf = async (call) => {
    await client.call('get', NODE, call);
    return link.requests.at(-1).socket;
  };
  const kept = await connectionOf({ lane: 'lease' });
  link.intercept = ({ url }) => url.includes('hung') && ['hang'];
  const hung = Array.from({ length: 20 }, () =>
    t.rejects(client.call('get', { ...NODE, name: 'hung' }, { deadline: 1000 }), { code: 0 }),
  );
  await until('the calls to hang', () => link.requests.length === 21, { everyMs: 5 });
  t.ok((await connectionOf()) === (await connectionOf()), 'calls in a row share a connection');
  await Promise.all(hung);
  t.ok((await connectionOf({ lane: 'lease' })) === kept);
});

t.test('a further connection resumes the TLS session of the last', async (t) => {
  const resumed = [];
  const note = ({ socket }) => resumed.push(socket.isSessionReused());
  subscribe('undici:client:connected', note);
  t.teardown(() => unsubscribe('undici:client:connected', note));
  const client = apiThrough();
  await client.call('get', NODE);
  await Promise.all([client.call('get', NODE), client.call('get', NODE)]);
  t.same(resumed, [false, true]);
});

t.test('a connection is not kept after a large body, as its buffer would be too', async (t) => {
  const link = await tcpLink(t, plane);
  const client = sourceFor(link.kubeconfig({ token: plane.token })).api;
  const counts = [];
  for (const bytes of [1000, 1000, 200_000, 1000]) {
    const body = { metadata: { generateName: 'sized-' }, data: { text: 'x'.repeat(bytes) } };
    const call = { body, query: { dryRun: 'All' } };
    await client.call('create', { resource: 'configmaps', namespace: 'default' }, call);
    counts.push(link.count);
  }
  t.same(counts, [1, 1, 1, 2]);
});

t.test('reads of one object share a call only until that has left', async (t) => {
  const link = await faultyLink(t, plane);
  const read = sharedReader(sourceFor(link.kubeconfig()).api);
  let later;
  link.intercept = () => void (later ??= read(NODE));
  const answers = await Promise.all([read(NODE), read(NODE), read({ ...NODE, name: 'gone' })]);
  t.same(
    [...answers, await later].map((answer) => answer?.metadata.name),
    ['n0', 'n0', undefined, 'n0'],
  );
  t.same(link.requests.map(({ url }) => url.split('/').at(-1)).sort(), ['gone', 'n0', 'n0']);
});

t.test('proxies', async (t) => {
  const asked = [];
  const http = createHTTPServer().on('connect', ({ url, headers }, socket) => {
    const login = atob(headers['proxy-authorization']?.slice('Basic '.length) ?? '');
    if (!login) return socket.end('HTTP/1.1 407 Who\r\n\r\n');
    // The first tunnel hangs.
    if (asked.push(`${login} ${url}`) === 1) return;
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    joinTo(plane, socket);
  });
  const socks = createServer(async (socket) => {
    await once(socket, 'data');
    socket.write(Buffer.of(5, 0));
    const [request] = await once(socket, 'data');
    asked.push(`${request.subarray(5, -2)}:${request.readUInt16BE(request.length - 2)}`);
    socket.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    joinTo(plane, socket);
  });
  const [httpAt, socksAt] = [await listening(t, http), await listening(t, socks)];
  const through = (proxy) =>
    apiThrough({
      server: 'https://cluster.invalid',
      'tls-server-name': 'kubernetes',
      'proxy-url': proxy,
    }).call('get', NODE);

  await through(`http://me:p%40ss@${httpAt}`);
  await through(`socks5://${socksAt}`);
  t.same([...new Set(asked)], ['me:p@ss cluster.invalid:443', 'cluster.invalid:443']);
  await t.rejects(through(`http://${httpAt}`), /the proxy .* answers 407/);
  await t.rejects(through(`ftp://me:SECRET@${httpAt}`), /^(?!.*SECRET).*not an http, https or socks5 URL/);
});

t.test('Retry-After is obeyed by lists, watches, the Lease and the certificate keeper', async (t) => {
  const link = await faultyLink(t, plane);
  const callers = [/\/nodes\?.*limit/, /\/pods\?watch/, /\/leases\//, /\/secrets\/hostdrift-tls/];
  const callsOf = (pattern) => link.requests.filter(({ url }) => pattern.test(url));
  link.intercept = ({ url }) =>
    callers.some((pattern) => pattern.test(url) && callsOf(pattern).length === 1) && [
      429,
      { 'retry-after': '3' },
    ];
  const server = await spawnServer(plane, { kubeconfig: link.kubeconfig() });
  t.teardown(() => server.stop());
  for (const pattern of callers) {
    const [throttled, next] = await until(
      'the next try',
      () => callsOf(pattern).length > 1 && callsOf(pattern),
    );
    t.ok(next.at - throttled.at > 2900, String(pattern));
  }
});

t.test('a renewal that is stored, and whose answer is lost, does not cost the Lease', async (t) => {
  const link = await faultyLink(t, plane);
  const server = await startServer(plane, { kubeconfig: link.kubeconfig() });
  t.teardown(() => server.stop());
  // To the holder, any write that it has not seen looks the same.
  const touched = await api.patch(LEASE, { metadata: { labels: { touched: 'true' } } });
  await until('a renewal', async () => (await api.get(LEASE)).spec.renewTime !== touched.spec.renewTime);
  t.notMatch(JSON.stringify(server.logs), /no longer leads/);
});

t.test('etcd is restored from a backup', async (t) => {
  async function restart(whileDown) {
    await plane.killApiServer();
    await plane.stopEtcd();
    whileDown(plane.file('etcd'), plane.file('backup'));
    await plane.startEtcd();
    await plane.startApiServer();
  }
  const writeOften = async (count) => {
    for (let n = 0; n < count; n++) await api.patch(worker, { metadata: { labels: { n: `${n}` } } });
  };
  const revision = async () => Number((await api.get(worker)).metadata.resourceVersion);
  await restart((data, backup) => cpSync(data, backup, { recursive: true }));
  await api.create(node('lost', '10.0.0.9'));
  await writeOften(200);
  const lostRevision = await revision();

  const [early, late] = [await tcpLink(t, plane), await tcpLink(t, plane)];
  const server = await startServer(plane, { kubeconfig: early.kubeconfig() });
  t.teardown(() => server.stop());
  const names = new Set();
  const sink = {
    key: 'name',
    put: ({ metadata }) => names.add(metadata.name),
    drop: (name) => names.delete(name),
  };
  void follow(sourceFor(late.kubeconfig()), { resource: 'nodes' }, sink);
  await until('the list', () => names.has('lost'));

  // Neither sees an API server that is not ready, whose errors would cause a list by luck.
  early.refusing = late.refusing = true;
  await restart((data, backup) => {
    rmSync(data, { recursive: true });
    renameSync(backup, data);
  });
  early.refusing = false;
  await setIP('10.0.0.3');
  t.ok((await revision()) < lostRevision);
  t.ok(await finds(server, 1), 'it finds the next drift');

  await writeOften(250);
  t.ok((await revision()) > lostRevision);
  late.refusing = false;
  t.ok(
    await until('a list', () => !names.has('lost')),
    'and forgets a lost node after the revision has caught up',
  );
});
