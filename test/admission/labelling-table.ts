// One table for the code and for the match conditions: every row, for every kind.
import { apiVersionOf } from '../support/client.ts';
import { LABEL, podSpec } from '../support/objects.ts';

export const KINDS = [
  'Pod',
  'PodTemplate',
  'ReplicationController',
  'ReplicaSet',
  'Deployment',
  'DaemonSet',
  'StatefulSet',
  'Job',
  'CronJob',
];
const REPLICA_SETS = ['ReplicaSet', 'ReplicationController'];
const SELECTING = ['ReplicaSet', 'Deployment', 'DaemonSet', 'StatefulSet'];
const TEMPLATED = KINDS.filter((kind) => kind !== 'Pod');

const [on, off] = [{ host: true }, { host: false }];
const labelled = { label: 'true' };
const owned = { controlled: true };

/** A row without `stored` is a CREATE. `label` is what the template must end up with. */
const ROWS = [
  { name: 'a new one gains the label', sent: on, label: 'true' },
  {
    name: 'so does one without labels',
    sent: { ...on, bare: true },
    label: 'true',
    kinds: ['Pod', 'PodTemplate', 'Job', 'CronJob'],
  },
  { name: 'the pod network is left alone', sent: off },
  { name: 'a label on the pod network stays', sent: { ...off, ...labelled }, label: 'true' },
  { name: 'a labelled one needs nothing', sent: { ...on, ...labelled }, label: 'true' },
  { name: 'an opt-out stays', sent: { ...on, label: 'false' }, label: 'false' },
  { name: 'an empty value is an opt-out too', sent: { ...on, label: '' }, label: '' },
  { name: 'a controlled replica set is left alone', sent: { ...on, ...owned }, kinds: REPLICA_SETS },
  {
    name: 'other controlled kinds gain it',
    sent: { ...on, ...owned },
    label: 'true',
    kinds: KINDS.filter((kind) => !REPLICA_SETS.includes(kind)),
  },
  {
    name: 'an owner that is no controller does not count',
    sent: { ...on, controlled: false },
    label: 'true',
    kinds: REPLICA_SETS,
  },
  {
    name: 'a re-apply gets it back',
    stored: { ...on, ...labelled },
    sent: on,
    label: 'true',
    kinds: TEMPLATED,
  },
  {
    name: 'so does one that has no labels at all',
    stored: { ...on, ...labelled },
    sent: { ...on, bare: true },
    label: 'true',
    kinds: ['PodTemplate', 'CronJob'],
  },
  {
    name: 'but not a controlled replica set',
    stored: { ...on, ...labelled, ...owned },
    sent: { ...on, ...owned },
    kinds: REPLICA_SETS,
  },
  {
    name: 'an update of a pod is left to backfill',
    stored: { ...on, ...labelled },
    sent: on,
    kinds: ['Pod'],
  },
  {
    name: 'an update that keeps it needs nothing',
    stored: { ...on, ...labelled },
    sent: { ...on, ...labelled },
    label: 'true',
  },
  {
    name: 'an update may opt out',
    stored: { ...on, ...labelled },
    sent: { ...on, label: 'false' },
    label: 'false',
    changesTemplate: true,
  },
  {
    name: 'a dropped opt-out is not replaced',
    stored: { ...on, label: 'false' },
    sent: on,
    changesTemplate: true,
  },
  { name: 'an older one stays as it is', stored: on, sent: on },
  {
    name: 'even when its template changes',
    stored: on,
    sent: { ...on, image: 'newer' },
    changesTemplate: true,
  },
  ...[
    ['turning hostNetwork on adds it', off, on, 'true'],
    ['also where it was stored with the label', { ...off, ...labelled }, on, 'true'],
    ['turning it off removes it', { ...on, ...labelled }, { ...off, ...labelled }],
    ['turning it off keeps an opt-out', { ...on, label: 'false' }, { ...off, label: 'false' }, 'false'],
  ].map(([name, stored, sent, label]) => ({
    name,
    stored,
    sent,
    label,
    kinds: TEMPLATED,
    changesTemplate: true,
  })),
  {
    name: 'an update on the pod network keeps it',
    stored: { ...off, ...labelled },
    sent: { ...off, ...labelled },
    label: 'true',
  },
  ...[
    ['a selector', { matchLabels: { app: 'x', [LABEL]: 'true' } }, SELECTING],
    ['an In expression', { matchExpressions: [{ key: LABEL, operator: 'In', values: ['true'] }] }, SELECTING],
    ['an Exists expression', { matchExpressions: [{ key: LABEL, operator: 'Exists' }] }, SELECTING],
    ['a plain selector', { app: 'x', [LABEL]: 'true' }, ['ReplicationController']],
  ].map(([what, selector, kinds]) => ({
    name: `turning it off keeps what ${what} needs`,
    stored: { ...on, ...labelled, selector },
    sent: { ...off, ...labelled, selector },
    label: 'true',
    kinds,
  })),
];

function build(kind, name, { host, label, bare, controlled, selector, image = 'example' }) {
  const labels = { app: 'x', ...(label !== undefined && { [LABEL]: label }) };
  const spec = podSpec({ hostNetwork: host || undefined, containers: [{ name: 'main', image }] });
  if (kind.endsWith('Job')) spec.restartPolicy = 'Never';
  const template = { ...(!bare && { metadata: { labels } }), spec };
  const owner = {
    apiVersion: 'example.com/v1',
    kind: 'Owner',
    name: 'owner',
    uid: 'owner',
    controller: controlled,
  };
  const metadata = {
    namespace: 'default',
    name,
    ...(controlled !== undefined && { ownerReferences: [owner] }),
  };
  const shapes = {
    Pod: { spec, metadata: { ...metadata, ...template.metadata } },
    PodTemplate: { template },
    ReplicationController: { spec: { template, selector: selector ?? { app: 'x' } } },
    // A selector of its own keeps the API server from adding labels, which an update would have to repeat.
    Job: {
      spec: { template, ...(!bare && { manualSelector: true, selector: { matchLabels: { app: 'x' } } }) },
    },
    CronJob: { spec: { schedule: '0 0 1 1 *', jobTemplate: { spec: { template } } } },
  };
  const shape = shapes[kind] ?? { spec: { template, selector: selector ?? { matchLabels: { app: 'x' } } } };
  return JSON.parse(JSON.stringify({ apiVersion: apiVersionOf(kind), kind, metadata, ...shape }));
}

export const templateOf = (object) =>
  object.template ?? (object.spec.jobTemplate ?? object).spec.template ?? object;
export const labelOf = (object) => templateOf(object).metadata?.labels?.[LABEL];

export const CASES = ROWS.flatMap(({ name, stored, sent, label, kinds = KINDS, changesTemplate }, row) =>
  kinds
    // The API server refuses any change to a Job's template.
    .filter((kind) => !(changesTemplate && kind === 'Job'))
    .map((kind) => ({
      name: `${kind}: ${name}`,
      stored: stored && build(kind, `row-${row}`, stored),
      sent: build(kind, `row-${row}`, sent),
      label,
      changes: label !== sent.label,
    })),
);
