import { randomBytes, randomUUID } from 'node:crypto';
import t from 'tap';
import { decode, encode } from '../../src/cluster/state.ts';
import { trimmed } from '../../src/policy/state.ts';

const hex = (bytes) => randomBytes(bytes).toString('hex');
const dualStack = () => [randomBytes(4).join('.'), `2001:db8:1:2:${hex(8).match(/..../g).join(':')}`];
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const AT = Date.parse('2027-01-01T00:00:00Z');

t.test('5,000 dual-stack nodes fit with every pod stale, at the cost of old history alone', async (t) => {
  const nodes = times(5000, (n) => ({
    name: `ip-${hex(4)}.eu-west-1.compute.internal`,
    ips: dualStack(),
    podCIDRs: `10.${n >> 8}.${n & 255}.0/24`,
  }));
  const earlier = nodes.map(dualStack);
  const removal = (n) => {
    const [uid, open] = [randomUUID(), n < 3];
    const controller = {
      apiVersion: 'apps/v1',
      kind: 'DaemonSet',
      name: 'agent',
      uid: open ? 'stuck' : 'fine',
    };
    const place = {
      namespace: 'kube-system',
      name: `agent-${hex(3)}`,
      node: nodes[n].name,
      podIPs: earlier[n],
      nodeIPs: nodes[n].ips,
    };
    return {
      ...place,
      uid,
      line: uid,
      controller,
      at: AT + n,
      boundAt: AT,
      stage: 2,
      action: 'evict',
      peers: [],
      status: open ? 'open' : 'closed',
    };
  };
  const state = {
    nodes,
    runs: times(20_000, (n) => [`${hex(3)},${hex(4)},0`, earlier[n >> 2]]),
    podCIDRs: [],
    changes: nodes.map(({ name, ips }, n) => ({ at: AT + n, node: name, from: earlier[n], to: ips })),
    removals: times(5000, removal),
  };
  const stored = await encode(state);
  t.ok(Buffer.from(stored.binaryData['state.json.gz'], 'base64').length < 2 ** 20);
  const read = decode(stored).state;
  t.ok(read.changes.length >= 500 && read.changes.length < 5000, `${read.changes.length} changes are kept`);
  t.equal(JSON.stringify([read.nodes, read.runs]), JSON.stringify([state.nodes, state.runs]));
  t.same(
    [...read.removals.slice(0, 3), read.removals.at(-1)],
    [...state.removals.slice(0, 3), state.removals.at(-1)],
  );
  t.same(trimmed(state, 0).removals, state.removals.slice(0, 3), 'open removals are never dropped');
});

t.test('lists of any length come back whole', async (t) => {
  for (const length of [0, 1, 199, 200, 201, 1001]) {
    const nodes = times(length, (n) => ({ name: `n${n}`, ips: dualStack(), podCIDRs: '' }));
    const state = {
      nodes,
      runs: nodes.map(({ name, ips }) => [`"${name}"`, ips]),
      podCIDRs: [],
      changes: [],
      removals: [],
    };
    t.strictSame(decode(await encode(state)).state, state, `${length} entries`);
  }
});

t.test('a state that could steer a terminal or a URL counts as damaged', async (t) => {
  const stateWith = (node) => ({
    nodes: [],
    runs: [],
    podCIDRs: [],
    removals: [],
    changes: [{ at: AT, node, from: [], to: [] }],
  });
  t.ok(decode(await encode(stateWith('node-1'))).state);
  for (const node of ['\u001b[2J', 'a; rm', 7])
    t.match(decode(await encode(stateWith(node))), { fault: /damaged/ });
  t.match(decode({}), { fault: /damaged/ });
});
