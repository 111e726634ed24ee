import t from 'tap';
import { plan } from '../../src/policy/plan.ts';
import { DEFAULT_RULES, modeOf, switchDataOf } from '../../src/policy/rules.ts';
import { needsLabel } from '../../src/watcher/backfill.ts';
import { bidirectional, LABEL } from '../support/objects.ts';
import { aNode, aPod, ownedBy } from './fixtures.ts';

const NOW = Date.parse('2027-01-01T00:00:00Z');
const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();

/** For a workload of one pod, which has been stale for a day unless told otherwise. */
function verdict({
  node,
  taints,
  cordoned,
  conditions,
  rules,
  staleFor = 86_400,
  budgets = [],
  spared = [],
  workload,
  ...pod
}) {
  const spec = { taints, unschedulable: cordoned };
  const situation = {
    now: NOW,
    rules: { ...DEFAULT_RULES, ...rules },
    nodes: new Map([['node', aNode({ internal: ['10.0.0.9'], metadata: node, spec, conditions })]]),
    optedOutNamespaces: new Set(spared),
    budgets: new Map([['default', new Map(budgets.entries())]]),
    isOwn: () => false,
  };
  const view = {
    ...aPod({ ...pod, spec: { nodeName: 'node', ...pod.spec } }),
    staleSince: NOW - staleFor * 1000,
  };
  const [finding] = plan(
    { pods: new Map([[view.uid, view]]), removals: [], ...workload },
    situation,
  ).findings;
  if (!finding) return 'ignore';
  const { action, reason, until, detail } = finding;
  if (action === 'hold' && !/(kubectl|crictl) /.test(detail)) return 'a hold without a command';
  return [action, reason, until && (until - NOW) / 1000].filter(Boolean).join(' ');
}

const of = (...owner) => ({ ownerReferences: ownedBy(...owner) });
const recovery = (value) => ({ annotations: { 'hostdrift/recovery': value } });
const scratch = (emptyDir) => ({ volumes: [{ name: 'data', emptyDir }] });
const turned = (type, seconds) => [{ type, status: 'True', lastTransitionTime: ago(seconds) }];
const sandbox = (seconds, container) => ({
  staleFor: 0,
  status: {
    conditions: turned('PodReadyToStartContainers', seconds),
    containerStatuses: [{ name: 'main', restartCount: 1, ...container }],
  },
});
const allowing = (disruptionsAllowed, metadata) => ({
  metadata,
  spec: { selector: {} },
  status: { disruptionsAllowed },
});
const requiring = (...nodeSelectorTerms) => ({
  metadata: of('ReplicaSet'),
  node: { labels: { zone: 'a', cores: '8' } },
  spec: {
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  },
});
const term = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });
const csi = bidirectional('/var/lib/kubelet');
const taint = (key, effect = 'NoSchedule') => [{ key, value: 'gpu', effect }];
const tolerating = (toleration) => ({ taints: taint('dedicated'), spec: { tolerations: [toleration] } });
const bare = { ownerReferences: undefined };

t.test('the recovery table', async (t) => {
  const rows = [
    ['terminating', { metadata: { deletionTimestamp: 'now' } }, 'ignore'],
    ['succeeded', { status: { phase: 'Succeeded' } }, 'ignore'],
    ['failed', { status: { phase: 'Failed' } }, 'ignore'],
    ['opted out by label', { metadata: { labels: { [LABEL]: 'false' } } }, 'ignore'],
    ['in an excluded namespace', { rules: { excludeNamespaces: ['default'] } }, 'ignore'],
    [
      'labelled, but on the pod network',
      { spec: { hostNetwork: false }, metadata: recovery('always') },
      'ignore',
    ],
    ['unlabelled, without backfill', { metadata: { labels: {} }, rules: { backfill: false } }, 'ignore'],
    ['unlabelled, with backfill', { metadata: { labels: {} } }, 'evict stale'],
    [
      'a mirror pod, even with always',
      { metadata: { ...of('Node', 'v1'), ...recovery('always') } },
      'hold static-pod',
    ],
    [
      'a mirror pod without an owner',
      { metadata: { ...bare, annotations: { 'kubernetes.io/config.mirror': 'x' } } },
      'hold static-pod',
    ],
    ['never', { metadata: recovery(' NEVER\n') }, 'hold opted-out'],
    [
      'never on its Node beats always',
      { node: recovery('never'), metadata: recovery('always') },
      'hold opted-out',
    ],
    ['an unknown value', { metadata: recovery('nevr') }, 'hold opted-out'],
    [
      'an unknown key beats always',
      { metadata: { annotations: { 'hostdrift/recovery': 'always', 'hostdrift/x': '' } } },
      'hold opted-out',
    ],
    [
      'an unknown key on its Node',
      { node: { annotations: { 'hostdrift/recover': 'never' } } },
      'hold opted-out',
    ],
    [
      '--hold',
      { metadata: { labels: { app: 'Ceph' }, ...recovery('always') }, rules: { hold: ['app=ceph'] } },
      'hold opted-out',
    ],
    [
      '--hold of another value',
      { metadata: { labels: { app: 'cni' } }, rules: { hold: ['app=ceph'] } },
      'evict stale',
    ],
    ['no controller', { metadata: bare }, 'hold not-replaceable'],
    [
      'always on its Node does not help',
      { metadata: bare, node: recovery('always') },
      'hold not-replaceable',
    ],
    [
      'an owner that is no controller',
      { metadata: { ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet' }] } },
      'hold not-replaceable',
    ],
    ["a Job's", { metadata: of('Job', 'batch/v1') }, 'hold not-replaceable'],
    [
      'a custom kind with a known name',
      { metadata: of('StatefulSet', 'apps.kruise.io/v1beta1') },
      'hold not-replaceable',
    ],
    [
      "a DaemonSet's on a node that was tainted since",
      { taints: taint('dedicated') },
      'hold not-replaceable',
    ],
    ['tolerating another value', tolerating({ key: 'dedicated', value: 'cpu' }), 'hold not-replaceable'],
    [
      'tolerating another effect',
      tolerating({ operator: 'Exists', effect: 'NoExecute' }),
      'hold not-replaceable',
    ],
    ['tolerating that value', tolerating({ key: 'dedicated', value: 'gpu' }), 'evict stale'],
    ['tolerating that key', tolerating({ key: 'dedicated', operator: 'Exists' }), 'evict stale'],
    ['tolerating everything', tolerating({ operator: 'Exists', effect: 'NoSchedule' }), 'evict stale'],
    ['not-ready', { taints: taint('node.kubernetes.io/not-ready') }, 'hold not-replaceable'],
    ['a taint that only prefers', { taints: taint('dedicated', 'PreferNoSchedule') }, 'evict stale'],
    ['NoExecute', { taints: taint('dedicated', 'NoExecute') }, 'hold not-replaceable'],
    ['a cordon', { cordoned: true, metadata: of('ReplicaSet') }, 'hold not-replaceable'],
    ['a cordon, with always', { cordoned: true, metadata: recovery('always') }, 'evict stale'],
    [
      'a cordon that it tolerates',
      {
        cordoned: true,
        spec: { tolerations: [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }] },
      },
      'evict stale',
    ],
    [
      'a cordon, where the template names the node',
      { cordoned: true, workload: { controller: { spec: { template: { spec: { nodeName: 'node' } } } } } },
      'evict stale',
    ],
    [
      'a nodeSelector that no longer matches',
      { spec: { nodeSelector: { zone: 'a' } } },
      'hold not-replaceable',
    ],
    ['an affinity that no longer matches', requiring(term('zone', 'In', 'b')), 'hold not-replaceable'],
    ['one of its terms matches', requiring(term('zone', 'In', 'b'), term('cores', 'Gt', '4')), 'evict stale'],
    ['Lt does not', requiring(term('cores', 'Lt', '8')), 'hold not-replaceable'],
    ['an empty term matches nothing', requiring({}), 'hold not-replaceable'],
    [
      "the node's name matches",
      requiring({ matchFields: term('metadata.name', 'In', 'node').matchExpressions }),
      'evict stale',
    ],
    ['its controller is gone', { workload: { controller: null } }, 'hold not-replaceable'],
    [
      'a lower ordinal is missing',
      { metadata: { ...of('StatefulSet'), name: 'db-1' } },
      'hold not-replaceable',
    ],
    ...[{ podManagementPolicy: 'Parallel' }, { ordinals: { start: 1 } }].map((spec) => [
      JSON.stringify(spec),
      {
        metadata: { ...of('StatefulSet'), name: 'db-1' },
        workload: { controller: { spec: { template: {}, ...spec } } },
      },
      'evict stale',
    ]),
    [
      'never on its Namespace beats always',
      { spared: ['default'], metadata: recovery('always') },
      'hold opted-out',
    ],
    ['on another node than --node', { rules: { node: 'other' } }, 'ignore'],
    ['no controller, with always', { metadata: { ...bare, ...recovery('Always') } }, 'evict stale'],
    ["a ReplicaSet's", { metadata: of('ReplicaSet') }, 'evict stale'],
    ["a ReplicationController's", { metadata: of('ReplicationController', 'v1') }, 'evict stale'],
    [
      "a StatefulSet's with an emptyDir",
      { metadata: of('StatefulSet'), spec: scratch({}) },
      'hold local-data',
    ],
    [
      'the same, with always',
      { metadata: { ...of('StatefulSet'), ...recovery('always') }, spec: scratch({}) },
      'evict stale',
    ],
    [
      'the same, in memory',
      { metadata: of('StatefulSet'), spec: scratch({ medium: 'Memory' }) },
      'evict stale',
    ],
    ["a DaemonSet's with an emptyDir", { spec: scratch({}) }, 'evict stale'],
    ...['/var/lib/kubelet', '/var/lib/k0s/kubelet/plugins', '/data/k8s/pods/', '/var/lib', '/'].map(
      (path) => [`Bidirectional on ${path}`, { spec: bidirectional(path) }, 'hold serves-mounts'],
    ),
    ...['/sys/fs/', '/var/run/calico', '/var/lib/calico'].map((path) => [
      `Bidirectional on ${path}`,
      { spec: bidirectional(path) },
      'evict stale',
    ]),
    [
      'the kubelet directory, one way',
      {
        spec: {
          volumes: csi.volumes,
          containers: [{ volumeMounts: [{ name: 'host', mountPath: '/host' }] }],
        },
      },
      'evict stale',
    ],
    ['a CSI plugin with always', { spec: csi, metadata: recovery('always') }, 'evict stale'],
    ['a hold does not wait', { spec: csi, staleFor: 0 }, 'hold serves-mounts'],
    ['Ready, just now', { staleFor: 0 }, 'wait settling 15'],
    ['Ready, nearly settled', { staleFor: 14 }, 'wait settling 1'],
    ['Ready, settled', { staleFor: 15 }, 'evict stale'],
    ['not Ready, just now', { ready: false, staleFor: 0 }, 'wait settling 15'],
    ['not Ready, settled', { ready: false }, 'delete stale'],
    ['its Node has just turned Ready', { staleFor: 0, conditions: turned('Ready', 119) }, 'evict stale'],
    ['that was a while ago', { staleFor: 0, conditions: turned('Ready', 121) }, 'wait settling 15'],
    [
      'that counts as 15 s',
      { staleFor: 0, conditions: turned('Ready', 1), rules: { settle: 60_000 } },
      'wait settling 45',
    ],
    ['its sandbox was just made anew', sandbox(5), 'delete stale'],
    ['that was a while ago', sandbox(121), 'wait settling 15'],
    ['it is a new pod', sandbox(5, { restartCount: 0 }), 'wait settling 15'],
    [
      'it is a new pod that has crashed',
      sandbox(5, { lastState: { terminated: { startedAt: ago(4) } } }),
      'wait settling 15',
    ],
    ['the preflight is refused', { workload: { refusal: 'no' } }, 'hold no-replacement'],
    ['a budget allows it', { budgets: [allowing(1)] }, 'evict stale'],
    ['a budget does not', { budgets: [allowing(0)] }, 'hold budget'],
    ['two do', { budgets: [allowing(1), allowing(1)] }, 'hold budget'],
    ["a budget's status is behind", { budgets: [allowing(1, { generation: 2 })] }, 'hold budget'],
    ['a budget does not, but it is not Ready', { ready: false, budgets: [allowing(0)] }, 'delete stale'],
  ];
  for (const [name, input, expected] of rows) t.equal(verdict(input), expected, name);
});

t.test('which pods backfill labels', async (t) => {
  const rows = [
    ['one without the key', {}, {}, true],
    ['an opt-out', { labels: { [LABEL]: 'no' } }, {}, false],
    ['a labelled one', { labels: { [LABEL]: 'true' } }, {}, false],
    ['a mirror pod', of('Node', 'v1'), {}, false],
    ['a terminating one', { deletionTimestamp: 'now' }, {}, false],
    ['an excluded one', {}, { excludeNamespaces: ['default'] }, false],
    ['under --no-backfill', {}, { backfill: false }, false],
  ];
  for (const [name, metadata, flags, expected] of rows) {
    t.equal(
      needsLabel(aPod({ metadata: { labels: {}, ...metadata } }), { ...DEFAULT_RULES, ...flags }),
      expected,
      name,
    );
  }
});

t.test('the switch', async (t) => {
  const rows = [
    ['enabled', {}, 'enabled'],
    ['dry-run', {}, 'dry-run'],
    ['enabled', { recovery: 'disabled' }, 'disabled'],
    ['enabled', { recovery: 'dry-run' }, 'dry-run'],
    ['disabled', { recovery: 'enabled' }, 'disabled'],
    ['disabled', { recovery: 'dry-run' }, 'disabled'],
    ['dry-run', { recovery: 'disabled' }, 'disabled'],
    ['enabled', { recovery: '\ufeff Enabled\r\n', note: 'back on' }, 'enabled'],
    ['enabled', { Recovery: 'DISABLED' }, 'disabled'],
    ['enabled', { Recovery: 'enabled', recovery: 'disabled' }, 'disabled'],
    ['enabled', { Recovery: 'disabled', recovery: 'enabled' }, 'dry-run'],
    ['enabled', { recovery: 'off' }, 'dry-run'],
    ['enabled', { recovery: '' }, 'dry-run'],
    ['enabled', { recovry: 'disabled' }, 'dry-run'],
  ];
  for (const [flag, data, mode] of rows)
    t.equal(modeOf(flag, data), mode, `${flag} and ${JSON.stringify(data)}`);
  t.equal(modeOf('enabled', switchDataOf({ binaryData: { recovery: '//5kAA==' } })), 'dry-run', 'UTF-16');
});
