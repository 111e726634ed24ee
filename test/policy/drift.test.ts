import fc from 'fast-check';
import t from 'tap';
import { driftOf, remembering, startedUnder } from '../../src/policy/drift.ts';
import { containerStatus } from '../support/objects.ts';
import { aNode, aPod } from './fixtures.ts';

const [A, B, PUBLIC, A6, B6] = ['10.0.0.5', '10.0.0.9', '203.0.113.7', 'fd00::5', 'fd00::9'];
const [STALE, NOT] = ['pod-ip', undefined];

t.test('addresses', async (t) => {
  const rows = [
    ['the node is missing', [A], undefined, NOT],
    ['the node has no address', [A], {}, NOT],
    ['the node has only a name', [A], { other: [B] }, NOT],
    [
      'the node has only nonsense',
      [A],
      { internal: ['', 'node-1', '10.9', '0x0a.0.0.9', '10.0.0.256', `${B}/24`] },
      NOT,
    ],
    ...['0.0.0.0', '::', 'fd00::1%eth0', `${A}/24`].map((address) => [
      `${address} beside an ExternalIP`,
      [A],
      { internal: [address], external: [PUBLIC] },
      NOT,
    ]),
    ['nonsense beside an InternalIP', [A], { internal: [B, `${A}/24`] }, NOT],
    ['nonsense among its only kind, ExternalIPs', [A], { external: [B, `${A}/24`] }, NOT],
    ['an ExternalIP that does not count is nonsense', [A], { internal: [B], external: ['name'] }, STALE],
    ['the node is silent', [A], { internal: [B], conditions: [{ type: 'Ready', status: 'Unknown' }] }, NOT],
    [
      'the node is not Ready',
      [A],
      { internal: [B], conditions: [{ type: 'Ready', status: 'False' }] },
      STALE,
    ],
    ['the pod has no IP yet', [], { internal: [B] }, NOT],
    ['the same', [A], { internal: [A] }, NOT],
    ['changed', [A], { internal: [B] }, STALE],
    ['changed, in IPv6', [A6], { internal: [B6] }, STALE],
    ['the only family was swapped', [A], { internal: [A6] }, STALE],
    ['dual stack, the same', [A, A6], { internal: [A, A6] }, NOT],
    ['dual stack, IPv4 changed', [A, A6], { internal: [B, A6] }, STALE],
    ['dual stack, IPv6 changed', [A, A6], { internal: [A, B6] }, STALE],
    [
      'the pod holds the ExternalIP beside an InternalIP',
      [PUBLIC],
      { internal: [A], external: [PUBLIC] },
      STALE,
    ],
    ['the pod holds the only IP, an external one', [PUBLIC], { external: [PUBLIC] }, NOT],
    ['that one changed', [PUBLIC], { external: [B] }, STALE],
    ['one family is external only', [A, A6], { internal: [A], external: [PUBLIC, A6] }, NOT],
    ['reordered', [A, A6], { internal: [A6, A] }, NOT],
    ['added', [A], { internal: [A, B] }, NOT],
    ['duplicated', [A], { internal: [A, A] }, NOT],
    ['the pod holds a secondary one', [A], { internal: [B, A] }, NOT],
    ['a family gained', [A], { internal: [A6, A] }, NOT],
    ['a family lost', [A, A6], { internal: [A] }, NOT],
    ['expanded IPv6', [A6], { internal: ['fd00:0000:0000:0000:0000:0000:0000:0005'] }, NOT],
    ['upper-case IPv6', [A6], { internal: ['FD00::5'] }, NOT],
    ['IPv4-mapped', [A], { internal: [`::ffff:${A}`] }, NOT],
    ['IPv4-mapped, in hex', [A], { internal: ['::FFFF:a00:5'] }, NOT],
    ['zero-padded', [A], { internal: ['010.000.000.005'] }, NOT],
    ['zero-padded and mapped', [A], { internal: ['::ffff:010.0.0.05'] }, NOT],
    ['zero-padded is not octal', ['8.0.0.5'], { internal: ['010.0.0.5'] }, STALE],
    ['space around', [A], { internal: [` ${A}\r\n`, B] }, NOT],
    ['outside podCIDRs', [A], { internal: [A], spec: { podCIDRs: ['192.168.0.0/24'] } }, NOT],
  ];
  for (const [name, ips, node, cause] of rows)
    t.equal(driftOf(aPod({ ips }), node && aNode(node))?.cause, cause, name);
});

t.test('a pod is stale exactly when its address is not listed, however that is spelt', async (t) => {
  const v4 = fc.array(fc.nat(255), { minLength: 4, maxLength: 4 }).map((parts) => {
    const plain = parts.join('.');
    return [plain, parts.map((part) => String(part).padStart(3, '0')).join('.'), `::ffff:${plain}`];
  });
  const v6 = fc.array(fc.nat(0xffff), { minLength: 3, maxLength: 3 }).map((parts) => {
    const hex = parts.map((part) => part.toString(16));
    return [
      `fd00::${hex.join(':')}`,
      `FD00:0:0:0:0:${hex.join(':').toUpperCase()}`,
      `fd00::${hex.map((part) => part.padStart(4, '0')).join(':')}`,
    ];
  });
  const addresses = fc.uniqueArray(fc.oneof(v4, v6), {
    minLength: 2,
    maxLength: 4,
    selector: ([plain]) => plain,
  });
  const property = fc.property(addresses, fc.nat(2), fc.boolean(), ([own, ...others], spelling, listed) => {
    const internal = [...others, ...(listed ? [own] : [])].map((spellings) => spellings[spelling]);
    return !driftOf(aPod({ ips: [own[0]] }), aNode({ internal })) === listed;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 2, numRuns: 2000 }));
});

t.test('a status that heals under a running container', async (t) => {
  const running = (ips, ...ids) => ({
    ips,
    status: { containerStatuses: ids.map((id, n) => containerStatus(id, `c${n}`)) },
  });
  const sidecar = (ips) => ({ ips, status: { initContainerStatuses: [containerStatus('s')] } });
  const stopped = {
    ips: [B],
    status: { containerStatuses: [{ ...containerStatus('1'), state: { terminated: {} } }] },
  };
  const was = { cause: 'running-ip', podIPs: [A] };
  const rows = [
    ['it keeps running', [running([A], '1'), running([B], '1')], [B], was],
    ['through later updates', [running([A], '1'), running([B], '1'), running([B], '1')], [B], was],
    ['it restarted too', [running([A], '1'), running([B], '2')], [B], undefined],
    ['it restarts later', [running([A], '1'), running([B], '1'), running([B], '2')], [B], undefined],
    ['it has stopped', [running([A], '1'), stopped], [B], undefined],
    ['one of two restarted', [running([A], '1', '2'), running([B], '3', '2')], [B], was],
    ['a sidecar keeps running', [sidecar([A]), sidecar([B])], [B], was],
    ['podIPs gained a family', [running([A], '1'), running([A, A6], '1')], [A, A6], undefined],
    ['podIPs came late', [running([], '1'), running([B], '1')], [B], undefined],
    ['the node has both', [running([A], '1'), running([B], '1')], [B, A], undefined],
  ];
  for (const [name, history, internal, drift] of rows) {
    const node = aNode({ internal });
    const pod = history.reduce((earlier, state) => remembering(earlier, aPod(state), node), undefined);
    t.strictSame(driftOf(pod, node), drift, name);
  }
});

t.test('podCIDRs', async (t) => {
  const at = (year) => ({ creationTimestamp: `${year}-01-01T00:00:00Z` });
  const node = (year, ...podCIDRs) => aNode({ internal: [A], metadata: at(year), spec: { podCIDRs } });
  const asks = { 'hostdrift/restart-on': ' Pod-CIDR' };
  const [X, Y] = ['192.168.0.0/24', '192.168.1.0/24'];
  const rows = [
    ['changed', asks, node(2020, X), node(2022, Y), 'pod-cidr'],
    ['changed, but the pod did not ask', {}, node(2020, X), node(2022, Y), NOT],
    ['registered again with the same', asks, node(2020, X), node(2022, X), NOT],
    ['reordered', asks, node(2020, X, 'fd00::/64'), node(2022, 'fd00::/64', X), NOT],
    ['first assigned', asks, node(2020), node(2022, Y), NOT],
    ['not yet assigned again', asks, node(2020, X), node(2022), NOT],
    ['the pod is younger than the new Node, whose watch lagged', asks, node(2019, X), node(2020, Y), NOT],
  ];
  for (const [name, annotations, before, after, cause] of rows) {
    const pod = remembering(undefined, aPod({ metadata: { annotations, ...at(2021) } }), before);
    t.equal(driftOf(remembering(pod, pod, after), after)?.cause, cause, name);
  }
});

t.test("on Windows, only a HostProcess pod has its node's address", async (t) => {
  const node = aNode({ internal: [B], metadata: { labels: { 'kubernetes.io/os': 'windows' } } });
  const securityContext = { windowsOptions: { hostProcess: true } };
  const specs = [{}, { securityContext }, { containers: [{ securityContext }] }];
  t.same(
    specs.map((spec) => driftOf(aPod({ spec }), node)?.cause),
    [NOT, STALE, STALE],
  );
});

t.test('a change that nobody saw', async (t) => {
  const minutes = (n) => n * 60_000;
  const times = { watchedUntil: minutes(10), now: minutes(60) };
  const rows = [
    ['it started while hostdrift watched', 9, [B], [A], [A]],
    ['it started later, and long ago', 49, [B], [A], [B]],
    ['it is young, and no later than the heartbeat', 55, [B], [A], [A]],
    ['it started after the heartbeat', 56, [B], [A], [B]],
    ['its address was there before', 9, [B], [A, B], [B]],
    ['one of two families changed', 9, [B, A6], [A, A6], [A, A6]],
    ['a family was gained', 9, [A, A6], [A], [A]],
    ['it is young, but the node has lost no address', 55, [B], [A], [B], [B, A]],
    ['it started while watched, and the node is back on that address', 9, [B], [A], [A], [A]],
    ['the family was swapped', 9, [A6], [A], [A]],
    ['the node had no address', 9, [B], [], [B]],
  ];
  for (const [name, started, ips, earlier, expected, nodeIPs = ips] of rows) {
    t.same(
      startedUnder(
        { ips, startedAt: minutes(started) },
        { ips: nodeIPs, heartbeatAt: minutes(55) },
        earlier,
        times,
      ),
      expected,
      name,
    );
  }
});
