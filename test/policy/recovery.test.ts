import t from 'tap';
import { decide, needsLabel, SETTLED, stalenessOf } from '../../src/policy/recovery.ts';
import { DEFAULT_RULES, modeOf, switchDataOf } from '../../src/policy/rules.ts';
import { bidirectional, LABEL } from '../support/objects.ts';
import { aNode, aPod, ownedBy } from './fixtures.ts';

function verdict({ node, taints, rules: flags, progress, ...pod }) {
  const rules = { ...DEFAULT_RULES, ...flags };
  const staleness = stalenessOf(
    aPod(pod, rules),
    aNode({ internal: ['10.0.0.9'], metadata: node, spec: { taints } }),
    rules,
  );
  if (!staleness) return 'ignore';
  const { action, reason, ms } = decide(staleness, rules, { ...SETTLED, ...progress });
  return [action, reason, ms && ms / 1000].filter(Boolean).join(' ');
}

const of = (...owner) => ({ ownerReferences: ownedBy(...owner) });
const recovery = (value) => ({ annotations: { 'hostdrift/recovery': value } });
const scratch = (emptyDir) => ({ volumes: [{ name: 'data', emptyDir }] });
const justNow = (more) => ({ staleFor: 0, ...more });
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
    ['a taint that passes', { taints: taint('node.kubernetes.io/not-ready') }, 'evict stale'],
    ['a taint that only prefers', { taints: taint('dedicated', 'PreferNoSchedule') }, 'evict stale'],
    [
      "a ReplicaSet's can go elsewhere",
      { taints: taint('dedicated'), metadata: of('ReplicaSet') },
      'evict stale',
    ],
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
    ['a hold does not wait', { spec: csi, progress: justNow() }, 'hold serves-mounts'],
    ['Ready, just now', { progress: justNow() }, 'wait settling 15'],
    ['Ready, nearly settled', { progress: { staleFor: 14_000 } }, 'wait settling 1'],
    ['Ready, settled', { progress: { staleFor: 15_000 } }, 'evict stale'],
    ['not Ready, just now', { ready: false, progress: justNow() }, 'delete stale'],
    [
      "not Ready, a StatefulSet's",
      { ready: false, metadata: of('StatefulSet'), progress: justNow() },
      'wait settling 15',
    ],
    ['not Ready, a second time', { ready: false, progress: justNow({ repeats: 1 }) }, 'wait settling 30'],
    ['a fourth time', { progress: justNow({ repeats: 3 }) }, 'wait settling 120'],
    ['never more than an hour', { progress: justNow({ repeats: 2000 }) }, 'wait settling 3600'],
    ['--settle 0 grows too', { rules: { settle: 0 }, progress: justNow({ repeats: 2 }) }, 'wait settling 4'],
    ['its own pod', { ready: false, progress: justNow({ own: true }) }, 'wait settling 30'],
    ['a canary is out', { progress: { canaryWait: 5000 } }, 'wait no-replacement 5'],
    ['the canary was not replaced', { progress: { canaryWait: Infinity } }, 'hold no-replacement'],
    ['not its turn', { progress: { pacedWait: 2000 } }, 'wait paced 2'],
    ['refused by a budget', { progress: { refusedByBudget: true } }, 'hold budget'],
    [
      'refused by a budget, and no longer Ready',
      { ready: false, progress: { refusedByBudget: true } },
      'delete stale',
    ],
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
    ['enabled', { recovery: 'off' }, 'dry-run'],
    ['enabled', { recovery: '' }, 'dry-run'],
    ['enabled', { recovry: 'disabled' }, 'dry-run'],
  ];
  for (const [flag, data, mode] of rows)
    t.equal(modeOf(flag, data), mode, `${flag} and ${JSON.stringify(data)}`);
  t.equal(modeOf('enabled', switchDataOf({ binaryData: { recovery: '//5kAA==' } })), 'dry-run', 'UTF-16');
});
