// Holds the chart's checks to the server's: what the chart renders, the server must start with.
import fc from 'fast-check';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import t from 'tap';
import { serveCommand, tidyEnvironment } from '../../src/flags.ts';
import { objectsIn, render } from '../support/chart.ts';

/** Reads flags and variables as the server does at its start, and throws where it would stop. */
function startWith({ args, env }) {
  const ownEnv = process.env;
  process.env = Object.fromEntries(env.map(({ name, value = '' }) => [name, value]));
  try {
    tidyEnvironment(process.env);
    const command = serveCommand()
      .exitOverride()
      .configureOutput({ writeErr() {} });
    const { kubeconfig, context, certDir } = command.parse(args.slice(1), { from: 'user' }).opts();
    if (kubeconfig || context || certDir) throw new Error('the pod has no such file');
    if (!process.env.KUBERNETES_SERVICE_HOST) return;
    const config = new KubeConfig();
    config.loadFromCluster();
    new URL(config.getCurrentCluster().server);
  } finally {
    process.env = ownEnv;
  }
}

/** Resolves to whether the chart takes the values. Rejects if it does and the server does not. */
async function chartTakes(values) {
  const yaml = await render(values).catch((error) => {
    if (!/specifications of the schema|must (differ|be at most)/.test(error.message)) throw error;
  });
  if (yaml)
    startWith(objectsIn(yaml).find(({ kind }) => kind === 'Deployment').spec.template.spec.containers[0]);
  return !!yaml;
}

const variable = (name) => (value) => ({ extraEnv: [{ name: `HOSTDRIFT_${name}`, value }] });
const key = (name) => (value) => ({ [name]: value });

t.test('the table', async (t) => {
  // What to set, the values that both take, and those that the chart refuses.
  const rows = [
    [
      key('settle'),
      [0, '24h', '23h60m', '1.5h', '86400000ms'],
      ['48h', '24h1ms', '1441m', '24.5h', '1d', null],
    ],
    [key('maxDeletesPerSecond'), [0.001, 10_000], [0, 10_001, null]],
    [key('port'), [65_535], [65_536, 9744, null]],
    ...['recovery', 'pacing', 'logLevel', 'healthPort'].map((name) => [key(name), [], ['', null]]),
    [key('hold'), [['a.io/B=', 'c=d'], null], [['a'], ['a=b=c']]],
    [key('excludeNamespaces'), [['123']], [['a_b'], ['a'.repeat(64)]]],
    [
      (host) => ({ apiServer: { host } }),
      ['10.0.0.1', 'fd00::1', 'a.example'],
      ['10.0.0.1:6443', '10.0.0.256', 'a:b'],
    ],
    [variable('HOLD'), ['a=b, c=d,'], ['a']],
    [variable('EXCLUDE_NAMESPACES'), ['a,b'], ['a b']],
    [variable('NAMESPACE'), ['a'], ['a/b']],
    [variable('NO_BACKFILL'), ['True'], ['maybe']],
    [variable('CONTEXT'), [''], ['other']],
    // The flag wins, and the variable is not read.
    [variable('SETTLE'), ['48h'], []],
  ];
  for (const [set, taken, refused] of rows) {
    const values = [...taken, ...refused];
    const answers = await Promise.all(values.map((value) => chartTakes(set(value))));
    t.same(
      values.filter((_, n) => answers[n]),
      taken,
      JSON.stringify(set(values[0])),
    );
  }
});

t.test('random values', async (t) => {
  const text = (...parts) => fc.string({ unit: fc.constantFrom(...parts), minLength: 1, maxLength: 3 });
  const pair = fc
    .tuple(text('a', 'B', '1', '.', '/', '_'), text('a', '-', '=', ','))
    .map((parts) => parts.join('='));
  const values = fc.oneof(
    text('0.1h', '23.9h', '12h', '720m', '43200s', '1ms', '.5s', '1e3s').map(key('settle')),
    fc.double({ min: 0, max: 20_000, noNaN: true }).map(key('maxDeletesPerSecond')),
    pair.map((label) => ({ first: [label] })),
    pair.map(variable('FIRST')),
    text('a', '1', '-', 'B', ' ', ',').map(variable('EXCLUDE_NAMESPACES')),
    text('a', '0x', '1', '.', '::', '256').map((host) => ({ apiServer: { host } })),
  );
  const answers = new Set();
  await fc.assert(
    fc.asyncProperty(values, async (set) => void answers.add(await chartTakes(set))),
    { seed: Number(process.env.TEST_SEED ?? 1), numRuns: Number(process.env.TEST_RUNS ?? 40) },
  );
  t.equal(answers.size, 2, 'some were taken, and some refused');
});
