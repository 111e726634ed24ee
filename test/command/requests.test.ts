// What the built server does with whatever reaches its ports.
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { Agent } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import t from 'tap';
import { createCA, createServing } from '../../src/tls/certificates.ts';
import { CHART, objectsIn } from '../support/chart.ts';
import { AS_IN_IMAGE, spawnServer } from '../support/hostdrift.ts';
import { freePort, request } from '../support/http.ts';
import { pod } from '../support/objects.ts';
import { mustRun } from '../support/processes.ts';
import { review } from '../support/reviews.ts';
import { until } from '../support/until.ts';
import { offline, writeKeyPair } from './offline.ts';

const MIB = 1024 * 1024;
const { folder, ca, serving, kubeconfig } = await offline();

// Laid out as the kubelet does it, with one symlink to swap.
const certDir = join(folder, 'mounted');
mkdirSync(certDir);
let versions = 0;
function mount(pair) {
  symlinkSync(writeKeyPair(join(folder, `version-${++versions}`), pair), join(certDir, '..next'));
  renameSync(join(certDir, '..next'), join(certDir, '..data'));
}
mount(serving);
for (const name of ['tls.crt', 'tls.key']) symlinkSync(`..data/${name}`, join(certDir, name));

// The memory limit is for the image, so this takes its flags for Node.
const server = await spawnServer(
  {},
  {
    kubeconfig,
    ...AS_IN_IMAGE,
    port: await freePort(),
    args: ['--cert-dir', certDir, '--log-level=trace'],
  },
);
t.teardown(() => server.stop());
await server.ready();

const post = (body, { path = '/mutate?timeout=2s', ...options } = {}) =>
  request(`https://127.0.0.1:${server.port}${path}`, {
    method: 'POST',
    ca: ca.cert,
    headers: { 'content-type': 'application/json' },
    body,
    ...options,
  });
const withEnv = (value) =>
  JSON.stringify(
    review(pod('default', 'a', { containers: [{ env: [{ name: 'A', value: `SECRET${value}` }] }] })),
  );
const small = withEnv('');
const PATCHED = { status: 200, text: /"uid":"review-uid","allowed":true,"patchType":"JSONPatch"/ };
const UNCHANGED = { status: 200, text: /"response":\{"uid":"review-uid","allowed":true\}/ };

async function open() {
  const socket = connect({ host: '127.0.0.1', port: server.port, ca: ca.cert }).on('error', () => {});
  await once(socket, 'secureConnect');
  return socket;
}

t.test('bodies', async (t) => {
  const rows = [
    ['a review', small, PATCHED],
    [
      'with a BOM and CRLF',
      `\ufeff${JSON.stringify(JSON.parse(small), null, 1).replaceAll('\n', '\r\n')}`,
      PATCHED,
    ],
    [
      'with a __proto__ key',
      small.replace('"containers"', '"__proto__":{"a":1},"constructor":{"prototype":1},"containers"'),
      PATCHED,
    ],
    [
      'hostNetwork only under __proto__',
      small.replace('"hostNetwork":true', '"__proto__":{"hostNetwork":true}'),
      UNCHANGED,
    ],
    ['of 8 MiB', withEnv('x'.repeat(8 * MIB)), PATCHED],
    ['of nothing', JSON.stringify(review({ kind: 'Pod' }, undefined, { object: null })), UNCHANGED],
    ['empty', '', { status: 400, text: /empty/ }],
    ['cut short', small.slice(0, -20), { status: 400, text: /cut short/ }],
    [
      'broken beside a secret',
      small.replace('"SECRET"', 'SECRET'),
      { status: 400, text: /^(?!.*SECRET).*not valid JSON/ },
    ],
    ['null', 'null', { status: 400, text: /not an AdmissionReview/ }],
    ['another kind', JSON.stringify(pod('default', 'a')), { status: 400, text: /not an AdmissionReview/ }],
    ['no uid', small.replace('"review-uid"', '7'), { status: 400, text: /request.uid/ }],
    ['of 17 MiB', withEnv('x'.repeat(17 * MIB)), { status: 413, text: /over 16 MiB/ }],
    [
      'deeply nested',
      small.replace('"containers"', `"a":${'['.repeat(1e5)}${']'.repeat(1e5)},"containers"`),
      PATCHED,
    ],
    ['a million nested brackets', '['.repeat(1e6) + ']'.repeat(1e6), { status: 413, text: /brackets/ }],
    ['millions of values', `[${'0,'.repeat(4e6)}0]`, { status: 413, text: /commas/ }],
  ];
  for (const [name, body, answer] of rows) {
    t.match(await post(body), answer, name);
    t.match(
      await post(body, { path: '/validate' }),
      answer.status === 200 ? UNCHANGED : answer,
      `${name}, to /validate`,
    );
  }
  t.match(await post(small, { headers: {} }), PATCHED, 'without a content type');
  t.match(
    (await post(small)).headers['keep-alive'],
    'timeout=120',
    "connections outlast the API server's 90 s",
  );
});

t.test('a body of no stated length is limited too', async (t) => {
  for (const [body, status] of [
    [small, 200],
    [withEnv('x'.repeat(17 * MIB)), 413],
  ]) {
    const socket = await open();
    socket.write(
      `POST /mutate HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`,
    );
    t.match(String((await once(socket, 'data'))[0]), `HTTP/1.1 ${status}`);
    socket.destroy();
  }
});

t.test('slow senders of large bodies crowd out no small review, and are cut off', async (t) => {
  const senders = await Promise.all(Array.from({ length: 6 }, open));
  for (const socket of senders)
    socket.write(
      `POST /mutate HTTP/1.1\r\nhost: a\r\ncontent-length: ${16 * MIB}\r\n\r\n${' '.repeat(10 * MIB)}`,
    );
  const answers = senders.map((socket) => text(socket).catch(() => ''));
  await until('a refusal', () => server.metric('refused_reviews_total', { code: 503 }));
  t.match(await post(small), PATCHED);
  t.same([...new Set((await Promise.all(answers)).map((answer) => answer.slice(9, 12)))].sort(), [
    '408',
    '503',
  ]);
  t.match(await post(withEnv('x'.repeat(15 * MIB))), PATCHED, 'their room is given back');
});

/** On a busy machine, those at the back take over 5 s and are cut off, perhaps before they can read the 408. */
function postAtOnce(count, body) {
  const cutOffFrom = performance.now() + 5000;
  const unlessCutOff = (error) => (performance.now() > cutOffFrom ? 408 : Promise.reject(error));
  // A connection of its own for each, so that none that is being cut off serves a later test.
  const agent = new Agent({ keepAlive: true });
  const send = () => post(body, { agent }).then(({ status }) => status, unlessCutOff);
  return Promise.all(Array.from({ length: count }, send)).finally(() => agent.destroy());
}

t.test('many large bodies at once are each answered or refused', async (t) => {
  const statuses = await postAtOnce(20, Buffer.from(withEnv('x'.repeat(8 * MIB))));
  t.same(
    statuses.filter((status) => ![200, 408, 503].includes(status)),
    [],
  );
  t.ok(statuses.includes(200));
});

const onLinux = { skip: process.platform !== 'linux' && 'it reads /proc' };

t.test("the costliest bodies that it takes fit the chart's memory limit", onLinux, async (t) => {
  const values = 399_000;
  const costly = [
    '['.repeat(values) + ']'.repeat(values),
    `{${Array.from({ length: values }, (_, n) => `"${String(n).padStart(20, 'k')}":0.5`)}}`,
    `"€${'x'.repeat(15 * MIB)}"`,
  ].map((value) => Buffer.from(small.replace('"containers"', `"a":${value},"containers"`)));
  for (const body of costly) t.ok((await postAtOnce(6, body)).includes(200));
  const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.child.pid}/status`, 'utf8'))[1] / 1024;
  const limit = parseInt(
    objectsIn(readFileSync(join(CHART, 'values.yaml'), 'utf8'))[0].resources.limits.memory,
  );
  t.ok(peak < limit, `its peak so far, ${Math.round(peak)} MiB, is below ${limit}`);
});

t.test('--cert-dir follows its files', async (t) => {
  const serves = ({ cert }) =>
    until('the certificate', async () => (await post(small, { ca: cert, agent: false })).status === 200);
  const otherCA = await createCA(Date.now());
  mount(await createServing(otherCA, 'hostdrift', Date.now()));
  t.ok(await serves(otherCA), 'to another RSA pair');

  const [key, cert] = ['ec.key', 'ec.crt'].map((name) => join(folder, name));
  const subject = ['-subj', '/CN=ec', '-addext', 'subjectAltName=IP:127.0.0.1', '-days', '3'];
  await mustRun('openssl', [
    'req',
    '-x509',
    '-newkey',
    'ec',
    '-pkeyopt',
    'ec_paramgen_curve:P-256',
    '-nodes',
    '-keyout',
    key,
    '-out',
    cert,
    ...subject,
  ]);
  const ecdsa = { cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') };
  const asWindowsSaves = (pem) => `\ufeff${pem.replaceAll('\n', '\r\n')}`;
  mount({ cert: asWindowsSaves(ecdsa.cert), key: asWindowsSaves(ecdsa.key) });
  t.ok(await serves(ecdsa), 'to an ECDSA pair');
  t.equal(
    await server.metric('certificate_expiry_timestamp_seconds'),
    Date.parse(new X509Certificate(ecdsa.cert).validTo) / 1000,
  );

  mount({ cert: ecdsa.cert, key: serving.key });
  await server.logged(/does not belong/);
  t.ok(await serves(ecdsa), 'but not to a broken one');
});

t.test('through all of that it has lived, and logged no secret', async (t) => {
  t.equal((await server.get('/livez')).status, 200);
  t.ok(server.logs.some(({ level }) => level === 'debug'));
  t.notMatch(JSON.stringify(server.logs), /SECRET/);
});

t.test('serial numbers are ones that Go accepts', async (t) => {
  for (const { cert } of [ca, serving])
    t.match(new X509Certificate(cert).serialNumber, /^(?!00)[0-7][0-9A-F]{31}$/);
});
