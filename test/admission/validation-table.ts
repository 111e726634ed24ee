// One table for the code and for the match conditions.
import { node, pod, podSpec, workload } from '../support/objects.ts';

const RECOVERY = 'hostdrift/recovery';
const [never, typo] = [{ [RECOVERY]: 'never' }, { [RECOVERY]: 'nevr' }];
const ownerReferences = [
  { apiVersion: 'example.com/v1', kind: 'Owner', name: 'owner', uid: 'owner', controller: true },
];

const aPod = (annotations, spec, metadata) => (name) =>
  pod('default', name, spec, { annotations, ...metadata });
const aNode = (annotations) => (name) => node(name, '10.0.0.1', { annotations });
const aNamespace = (annotations) => (name) => ({ kind: 'Namespace', metadata: { name, annotations } });
const aDaemonSet = (annotations, own) => (name) => {
  const object = workload('DaemonSet', 'default', name, { annotations });
  return { ...object, metadata: { ...object.metadata, annotations: own } };
};
const aPodTemplate = (annotations) => (name) => ({
  kind: 'PodTemplate',
  metadata: { namespace: 'default', name },
  template: { metadata: { annotations }, spec: podSpec() },
});
const aCronJob = (annotations, onJob) => (name) => {
  const template = { metadata: { annotations }, spec: podSpec({ restartPolicy: 'Never' }) };
  const jobTemplate = { metadata: { annotations: onJob }, spec: { template } };
  return {
    kind: 'CronJob',
    metadata: { namespace: 'default', name },
    spec: { schedule: '0 0 1 1 *', jobTemplate },
  };
};

const valid = /Valid are hostdrift\/recovery: always or never; hostdrift\/restart-on: pod-cidr/;

/** `quiet`: the API server need not even call. */
export const CASES = [
  { name: 'no annotation', sent: aPod(), quiet: true },
  {
    name: "someone else's annotation",
    sent: aPod({ 'example.com/recovery': 'nevr', hostdrift: 'x' }),
    quiet: true,
  },
  { name: 'valid ones', sent: aPod({ [RECOVERY]: 'always', 'hostdrift/restart-on': 'pod-cidr' }) },
  { name: 'any case, and space around', sent: aPod({ 'HostDrift/Recovery': '\ufeff Never\r\n' }) },
  { name: 'a misspelt value', sent: aPod(typo), denial: /"hostdrift\/recovery": "nevr"/ },
  { name: 'a misspelt key', sent: aPod({ 'hostdrift/recover': 'never' }), denial: valid },
  { name: 'a misspelt key in capitals', sent: aPod({ 'HOSTDRIFT/recover': 'never' }), denial: valid },
  { name: 'an empty value', stored: aPod(), sent: aPod({ [RECOVERY]: '' }), denial: valid },
  {
    name: 'a value that would steer a terminal',
    sent: aPod({ [RECOVERY]: '\x1b[2J\nx' }),
    denial: /u001b\[2j\\+nx/,
  },
  { name: "a workload's template", sent: aDaemonSet(typo), denial: valid },
  { name: "a workload's own metadata", sent: aDaemonSet(undefined, typo), denial: valid },
  { name: "a CronJob's template", sent: aCronJob(typo), denial: valid },
  { name: 'a PodTemplate', sent: aPodTemplate(typo), denial: valid },
  { name: 'a Node', sent: aNode(typo), denial: valid },
  { name: 'a valid one made invalid', stored: aDaemonSet(never), sent: aDaemonSet(typo), denial: valid },
  {
    name: 'what is already stored',
    stored: aDaemonSet(typo),
    sent: aDaemonSet({ ...typo, other: 'x' }),
    quiet: true,
  },
  { name: 'mending what is stored', stored: aDaemonSet(typo), sent: aDaemonSet(never) },
  { name: "a controller's new pod", sent: aPod(typo, {}, { ownerReferences }), quiet: true, warning: valid },
  {
    name: "an edit of a controller's pod",
    stored: aPod({}, {}, { ownerReferences }),
    sent: aPod(typo, {}, { ownerReferences }),
    warning: valid,
  },
  {
    name: 'in place of the template',
    sent: aDaemonSet(undefined, never),
    warning: /put it in spec.template.metadata/,
  },
  {
    name: "on a CronJob's Job",
    sent: aCronJob(undefined, never),
    warning: /spec.jobTemplate.spec.template.metadata/,
  },
  {
    name: 'on the pod network',
    sent: aPod(never, { hostNetwork: false }),
    warning: /does not have hostNetwork/,
  },
  { name: 'never, on a Node', sent: aNode(never) },
  { name: 'always, on a Node', sent: aNode({ [RECOVERY]: 'always' }), warning: /a Node takes only/ },
  { name: 'a plain Namespace', sent: aNamespace(), quiet: true },
  { name: 'never, on a Namespace', sent: aNamespace(never) },
  {
    name: 'always, on a Namespace',
    sent: aNamespace({ [RECOVERY]: 'always' }),
    warning: /a Namespace takes only/,
  },
  { name: 'a misspelling on a Namespace', stored: aNamespace(), sent: aNamespace(typo), denial: valid },
  {
    name: 'one that a Namespace is stored with',
    stored: aNamespace(typo),
    sent: aNamespace({ ...typo, a: 'b' }),
    quiet: true,
  },
].map(({ stored, sent, ...rest }, row) => ({
  ...rest,
  stored: stored?.(`note-${row}`),
  sent: sent(`note-${row}`),
}));
