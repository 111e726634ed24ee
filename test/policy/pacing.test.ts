import t from 'tap';
import { allowance, budgetsOver } from '../../src/policy/budgets.ts';

const daemonSet = (maxUnavailable) => ({
  kind: 'DaemonSet',
  spec: { updateStrategy: { rollingUpdate: { maxUnavailable } } },
  status: { desiredNumberScheduled: 25 },
});
const budget = (spec) => ({
  spec: { selector: { matchLabels: { app: 'a' } }, ...spec },
  status: { expectedPods: 10 },
});
const selecting = (key, operator, values) =>
  budget({ maxUnavailable: 4, selector: { matchExpressions: [{ key, operator, values }] } });

t.test('how many pods a workload may lose in a round', async (t) => {
  const rows = [
    ['nothing says', undefined, [], 1],
    ["the DaemonSet's number", daemonSet(3), [budget({ maxUnavailable: 5 })], 3],
    ['its percentage, rounded up', daemonSet('10%'), [], 3],
    ['at least one', daemonSet(0), [], 1],
    [
      'an OnDelete DaemonSet goes by its budget',
      { kind: 'DaemonSet', spec: { updateStrategy: { type: 'OnDelete' } } },
      [budget({ maxUnavailable: 5 })],
      5,
    ],
    ["a budget's percentage", undefined, [budget({ maxUnavailable: '25%' })], 3],
    ['minAvailable', undefined, [budget({ minAvailable: 7 })], 3],
    ['minAvailable as a percentage', undefined, [budget({ minAvailable: '55%' })], 4],
    ['the stricter of two', undefined, [budget({ maxUnavailable: 5 }), budget({ maxUnavailable: 2 })], 2],
    [
      "another workload's budget",
      undefined,
      [budget({ maxUnavailable: 5, selector: { matchLabels: { app: 'b' } } })],
      1,
    ],
    ['an empty selector', undefined, [budget({ maxUnavailable: 5, selector: {} })], 5],
    ['no selector', undefined, [budget({ maxUnavailable: 5, selector: undefined })], 1],
    ['In', undefined, [selecting('app', 'In', ['a', 'b'])], 4],
    ['NotIn', undefined, [selecting('app', 'NotIn', ['a'])], 1],
    ['NotIn, of a missing key', undefined, [selecting('tier', 'NotIn', ['a'])], 4],
    ['Exists', undefined, [selecting('app', 'Exists')], 4],
    ['DoesNotExist', undefined, [selecting('app', 'DoesNotExist')], 1],
  ];
  for (const [name, owner, budgets, expected] of rows)
    t.equal(allowance(owner, budgetsOver({ labels: { app: 'a' } }, budgets)), expected, name);
});
