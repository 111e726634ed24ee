import t from 'tap';
import { ref } from '../support/client.ts';
import { spawnServer, startServer, webhookLabels } from '../support/hostdrift.ts';
import { node, pod } from '../support/objects.ts';
import { until } from '../support/until.ts';
import { faultyLink } from './faulty-link.ts';
import { clusterFor } from './setup.ts';

const args = ['--settle=0'];
t.jobs = 3;

async function linkedServer(t, start = startServer) {
  const cluster = await clusterFor(t);
  const link = await faultyLink(t, cluster.plane);
  const serve = async (user) => {
    const server = await start(cluster.plane, { args, kubeconfig: link.kubeconfig(user) });
    t.teardown(() => server.stop());
    return server;
  };
  return { ...cluster, link, serve };
}

t.test('every open connection goes silent', async (t) => {
  const { site, link, serve } = await linkedServer(t);
  const { deploy, readdress, healthy } = await site('silent');
  await deploy('DaemonSet', 'agent');
  const server = await serve();
  await until(
    'the watches',
    () => link.requests.filter(({ url }) => /(nodes|pods)\?watch/.test(url)).length === 2,
  );
  link.silence();
  await readdress();
  await server.logged(/cannot watch nodes.*no answer/, { seconds: 60 });
  t.ok(await healthy(1), 'the drift from the silence is recovered');
  t.ok((await server.metric('api_errors_total', { verb: 'watch', resource: 'nodes', code: 0 })) >= 1);
});

t.test('the API server is down at the start, and later for 20 s', async (t) => {
  const { plane, site, link, serve } = await linkedServer(t, spawnServer);
  const { deploy, readdress, healthy, namespace } = await site('outage');
  await deploy('DaemonSet', 'agent');
  await until(
    'its controller to count the pod',
    async () => (await plane.api.get(ref('DaemonSet', namespace, 'agent'))).status.numberReady,
  );
  await plane.killApiServer();
  const server = await serve();
  await server.logged(/cannot list pods/);
  t.same([(await server.get('/livez')).status, (await server.get('/readyz')).status], [200, 503]);
  await plane.startApiServer();
  await until('labelling', () => webhookLabels(plane), { everyMs: 500 });
  await server.logged(/^Watching/);

  await plane.killApiServer();
  const from = link.requests.length;
  const statuses = new Set();
  await until(
    '20 s of silence',
    async () => {
      statuses.add((await server.get('/livez')).status).add((await server.get('/readyz')).status);
      return (await server.metric('watch_silence_seconds', { resource: 'nodes' })) > 20;
    },
    { everyMs: 500 },
  );
  t.same([...statuses], [200], 'it stays live and ready');
  t.equal(await server.metric('leader'), 0, 'but does not lead');
  t.ok(link.requests.length - from < 80, `${link.requests.length - from} tries are no hot loop`);
  await plane.startApiServer();
  await readdress();
  await server.logged(/Evicted it/, { seconds: 45 });
  // After an outage, the controller manager's own watches back off for up to a minute.
  t.ok(await healthy(1, undefined, { seconds: 90, everyMs: 500 }));
});

t.test('it converges on the true state', async (t) => {
  const { plane, api, site, link, serve } = await linkedServer(t);
  const { deploy, readdress, healthy, nodes, namespace } = await site('gaps');
  await deploy('DaemonSet', 'agent');
  const bare = await api.create(pod(namespace, 'bare', { nodeName: nodes[0] }));
  await healthy(2);
  // These sort first, so that the node under test is not on the first page.
  await Promise.all(Array.from({ length: 520 }, (_, n) => api.create(node(`filler-${n}`, '10.99.0.1'))));
  const anchor = await api.create(ref('Secret', 'hostdrift', 'anchor'));
  const boundObjectRef = { apiVersion: 'v1', kind: 'Secret', name: 'anchor' };
  const tokenFile = plane.file('token', await plane.tokenFor('hostdrift', 'hostdrift', { boundObjectRef }));
  await readdress();

  const faults = [[410], [429, { 'retry-after': '3' }]];
  const isLaterPage = ({ url }) => /nodes\?.*continue=./.test(url);
  link.intercept = (request) => isLaterPage(request) && faults.shift();
  const server = await serve({ tokenFile });
  const held = () => server.metric('stale_pods', { reason: 'not-replaceable' });

  await t.test(
    'past a page that expires and one that is throttled, with drift from before its start',
    async (t) => {
      await healthy(1, 'agent');
      const [, throttled, retried] = link.requests.filter(isLaterPage);
      t.same([faults, retried.url], [[], throttled.url]);
      t.ok(retried.at - throttled.at > 2900, 'Retry-After is obeyed');
      t.match(await server.logged(/^Watching/), { nodes: 521 });
      t.equal(await held(), 1);
    },
  );

  await t.test('past 410 Gone, with a pod deleted in the gap', async (t) => {
    const isPods = ({ url }) => url.includes('/pods?');
    link.intercept = (request) => isPods(request) && [410];
    link.cut();
    await until('the refusal', () => server.metric('api_errors_total', { resource: 'pods', code: 410 }));
    await api.remove(bare, { gracePeriodSeconds: 0 });
    link.intercept = () => undefined;
    await until('the pod to be forgotten', async () => (await server.metric('leader')) && !(await held()), {
      everyMs: 500,
    });
    t.notMatch(JSON.stringify(server.logs), /made up by the test/, 'which is routine, and not logged');
  });

  await t.test('past a rotated token', async (t) => {
    plane.file('token', `${plane.accountToken}\n`);
    await api.remove(anchor);
    await server.logged(/does not accept these credentials/);
    await readdress(2);
    t.ok(await healthy(1, 'agent', { everyMs: 500 }));
  });

  await t.test('past a missing permission, which the log names while admission goes on', async (t) => {
    const role = await api.get(ref('ClusterRole', undefined, 'hostdrift'));
    const without = (resource) =>
      api.patch(role, { rules: role.rules.filter(({ resources }) => !resources.includes(resource)) });
    await without('pods/eviction');
    await readdress(3);
    await server.logged(/cannot create pods\/eviction: permission denied/);
    t.ok(await webhookLabels(plane));
    await without('events');
    t.ok(await healthy(1, 'agent', { everyMs: 500 }), 'an Event that cannot be written blocks nothing');
    await server.logged(/cannot create events: permission denied/);
  });
});
