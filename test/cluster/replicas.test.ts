import { X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { createCA } from '../../src/tls/certificates.ts';
import { ref } from '../support/client.ts';
import { routeWebhooksTo, spawnServer, startServer, webhookLabels, WEBHOOKS } from '../support/hostdrift.ts';
import { freePort, request } from '../support/http.ts';
import { pod } from '../support/objects.ts';
import { review } from '../support/reviews.ts';
import { until } from '../support/until.ts';
import { faultyLink } from './faulty-link.ts';
import { opensslCA } from './openssl.ts';
import { clusterFor, removalsIn } from './setup.ts';

const SECRET = ref('Secret', 'hostdrift', 'hostdrift-tls');
const LEASE = ref('Lease', 'hostdrift', 'hostdrift');
const DAY = 86_400_000;
const base64 = (text) => Buffer.from(text).toString('base64');
const caOf = (secret) => Buffer.from(secret.data['ca.crt'], 'base64').toString();
const body = JSON.stringify(review(pod('default', 'a')));
const post = ({ port }, options) =>
  request(`https://127.0.0.1:${port}/mutate`, { method: 'POST', body, agent: false, ...options });
const removalsBy = (server) => server.metric('recoveries_total');

async function replica(t, plane, options) {
  const server = await spawnServer(plane, { port: await freePort(), ...options });
  t.teardown(() => server.stop());
  return server;
}

t.jobs = 2;

t.test('certificates', async (t) => {
  const { plane, api } = await clusterFor(t, { controllers: false });
  const replicas = await Promise.all([replica(t, plane), replica(t, plane)]);
  const withoutBundles = ({ webhooks }) =>
    webhooks.map(({ clientConfig, ...rest }) => [rest, clientConfig.service.path]);
  const configured = (await Promise.all(WEBHOOKS.map(api.get))).map(withoutBundles);

  /** Resolves to the CA, once the Secret, every caBundle and every replica agree on it. */
  const agreement = (servers = replicas) =>
    until('one CA', async () => {
      const secret = await api.get(SECRET);
      await Promise.all(servers.map((server) => post(server, { ca: caOf(secret) })));
      const webhooks = (await Promise.all(WEBHOOKS.map(api.get))).flatMap(({ webhooks }) => webhooks);
      return (
        webhooks.every(({ clientConfig }) => clientConfig.caBundle === secret.data['ca.crt']) && caOf(secret)
      );
    });
  const labelsThrough = async ({ port, metric }) => {
    const reviews = () => metric('review_duration_seconds_count');
    const before = await reviews();
    await routeWebhooksTo(plane, port);
    return until('labelling', async () => (await webhookLabels(plane)) && (await reviews()) > before);
  };

  let ca = await agreement();
  await t.test('two replicas that start at once share one CA, and the API server trusts both', async (t) => {
    t.equal(replicas.flatMap(({ logs }) => logs).filter(({ msg }) => / a CA| the CA/.test(msg)).length, 1);
    for (const server of replicas) t.ok(await labelsThrough(server));
    t.ok(Date.parse(new X509Certificate(ca).validTo) > Date.now() + 3650 * DAY);
  });

  const store = ({ cert, key }) =>
    api.patch(SECRET, { data: { 'ca.crt': base64(cert), 'ca.key': base64(key) } });
  const other = await createCA(Date.now());
  const damage = {
    'the Secret is deleted': () => api.remove(SECRET),
    'it is garbled': () => store({ cert: 'garbage', key: '' }),
    'its key is the wrong one': () => store({ cert: ca, key: other.key }),
    'its CA is near expiry': async () => store(await createCA(Date.now() - 3640 * DAY)),
    'its CA may not sign for the Service': async () =>
      store(await opensslCA('/CN=a', '-addext', 'nameConstraints=critical,permitted;DNS:example.com')),
    'its CA is for clients only': async () =>
      store(await opensslCA('/CN=a', '-addext', 'extendedKeyUsage=clientAuth')),
    'its CA has a serial number that Go refuses': async () =>
      store(await opensslCA('/CN=a', '-set_serial', '-5')),
  };
  for (const [name, harm] of Object.entries(damage)) {
    await t.test(name, async (t) => {
      const earlier = ca;
      const harmed = await harm();
      await until(
        'a new Secret',
        async () => (await api.get(SECRET)).metadata.resourceVersion !== harmed.metadata.resourceVersion,
      );
      t.not((ca = await agreement()), earlier);
      t.ok(await labelsThrough(replicas[0]));
    });
  }

  await t.test('the caBundle is wiped', async (t) => {
    for (const configuration of WEBHOOKS) {
      const stored = await api.get(configuration);
      for (const { clientConfig } of stored.webhooks) delete clientConfig.caBundle;
      await api.replace(stored);
    }
    t.equal(await agreement(), ca);
    t.ok(await labelsThrough(replicas[1]));
    t.same(
      (await Promise.all(WEBHOOKS.map(api.get))).map(withoutBundles),
      configured,
      'and nothing else has changed',
    );
  });

  for (const subject of ['/O=Müller', '/C=JP/O=証明+OU=b/emailAddress=a@example.com', '/CN=hostdrift']) {
    await t.test(`a CA whose subject is ${subject} is kept, and works`, async (t) => {
      const own = await opensslCA(subject);
      await store(own);
      t.equal(await agreement(), own.cert);
      // The API server builds a new client, with new connections, for a new caBundle.
      t.ok(await labelsThrough(replicas[0]));
    });
  }

  await t.test('a stored CA opens unchanged, with what else the Secret holds', async (t) => {
    await store({ cert: `\ufeff${other.cert}`, key: other.key });
    const stored = await api.patch(SECRET, { data: { note: base64('mine') } });
    await agreement([...replicas, await replica(t, plane)]);
    t.same(await api.get(SECRET), stored);
  });

  for (const server of replicas) await server.stop();
  for (const [name, days] of Object.entries({ 'the serving certificate': 40, 'the CA': 4000 })) {
    await t.test(`the clock jumps past the expiry of ${name}`, async (t) => {
      // As for a VM that was suspended: the process starts in the past, and wakes up today.
      const shim = plane.file('past.mjs');
      writeFileSync(
        shim,
        `const now = Date.now; Date.now = () => now() - ${days * DAY}; process.on('SIGUSR2', () => (Date.now = now));`,
      );
      await api.remove(SECRET);
      const server = await replica(t, plane, { nodeArgs: ['--import', pathToFileURL(shim).href] });
      await server.ready();
      await t.rejects(post(server, { ca: caOf(await api.get(SECRET)) }), { code: 'CERT_HAS_EXPIRED' });
      server.child.kill('SIGUSR2');
      await agreement([server]);
      t.ok(await labelsThrough(server));
      t.ok(
        (await server.metric('certificate_expiry_timestamp_seconds', { certificate: 'serving' })) * 1000 >
          Date.now() + 20 * DAY,
      );
    });
  }
});

t.test('the Lease', async (t) => {
  const { plane, api, site } = await clusterFor(t);
  const link = await faultyLink(t, plane);
  const args = ['--settle=0', '--max-deletes-per-second=2'];
  const { deploy, readdress, healthy, namespace } = await site('lease', 8);
  await deploy('DaemonSet', 'agent');
  const first = await startServer(plane, { args });
  t.teardown(() => first.stop());
  const second = await replica(t, plane, { args, kubeconfig: link.kubeconfig() });
  await second.logged(/^Watching/);

  await t.test('when the leader is killed in mid-recovery, another replica finishes', async (t) => {
    await readdress();
    await until('the first deletes', async () => (await removalsBy(first)) >= 2, { everyMs: 20 });
    t.same(
      [await removalsBy(second), await second.metric('leader'), await second.metric('stale_pods')],
      [0, 0, 0],
    );
    await first.stop();
    await healthy(8, undefined, { seconds: 30 });
    t.ok((await removalsBy(second)) >= 4);
    t.equal(removalsIn(plane, namespace).length, 8);
  });

  await t.test('a leader that cannot renew stops deleting, until it can', async (t) => {
    const late = await site('late');
    await late.deploy('DaemonSet', 'agent');
    link.intercept = ({ url }) => url.includes('/leases') && [503];
    await second.logged(/no longer leads/);
    await late.readdress();
    const failures = () => second.metric('api_errors_total', { resource: 'leases' });
    const before = await failures();
    await until('two more tries', async () => (await failures()) >= before + 2);
    t.same(removalsIn(plane, late.namespace), []);
    link.intercept = () => undefined;
    t.ok(await late.healthy(1));
  });

  await t.test(
    'on SIGTERM under load it goes unready, fails no request, releases the Lease and exits 0',
    async (t) => {
      const agent = new Agent({ keepAlive: true, ca: caOf(await api.get(SECRET)) });
      const answers = [];
      let routed = true;
      const load = Array.from({ length: 8 }, async () => {
        while (routed && answers.length < 100_000)
          answers.push(await post(second, { agent }).catch((error) => ({ status: error.code })));
      });
      await until('load', () => answers.length > 200);
      const exited = second.stop('SIGTERM');
      await until('/readyz to fail', async () => (await second.get('/readyz')).status === 503);
      const whenUnready = answers.length;
      await until('the Lease to be free', async () => !(await api.get(LEASE)).spec.holderIdentity);
      await until('answers while it drains', () => answers.length > whenUnready + 50);
      routed = false;
      await Promise.all(load);
      t.same([...new Set(answers.map(({ status }) => status))], [200]);
      t.equal(answers.at(-1).headers.connection, 'close');
      t.equal(await exited, 0);
    },
  );
});
