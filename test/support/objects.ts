// Builders for the objects that tests create.
export const LABEL = 'operator.tigera.io/hostNetworked';

export const nodeAddresses = (...ips) => ips.map((address) => ({ type: 'InternalIP', address }));

export const node = (name, ip, { labels, annotations, spec } = {}) => ({
  kind: 'Node',
  metadata: {
    name,
    annotations,
    labels: { 'kubernetes.io/os': 'linux', 'kubernetes.io/hostname': name, ...labels },
  },
  spec,
  status: {
    addresses: nodeAddresses(ip),
    conditions: [{ type: 'Ready', status: 'True' }],
    capacity: { cpu: '64', memory: '256Gi', pods: '1100' },
  },
});

export const podSpec = (spec = {}) => ({
  hostNetwork: true,
  containers: [{ name: 'main', image: 'example' }],
  ...spec,
});

export const pod = (namespace, name, spec, metadata) => ({
  kind: 'Pod',
  metadata: { namespace, name, ...metadata },
  spec: podSpec(spec),
});

/** A DaemonSet, Deployment, ReplicaSet or StatefulSet whose pods have the label `app: <name>`. */
export function workload(kind, namespace, name, { pods, annotations, labels, ...spec } = {}) {
  const template = { metadata: { labels: { app: name, ...labels }, annotations }, spec: podSpec(pods) };
  const selector = kind === 'ReplicationController' ? { app: name } : { matchLabels: { app: name } };
  return {
    kind,
    metadata: { namespace, name },
    spec: { selector, template, ...spec },
  };
}

export const budget = (namespace, app, spec, name = app) => ({
  kind: 'PodDisruptionBudget',
  metadata: { namespace, name },
  spec: { selector: { matchLabels: { app } }, ...spec },
});

export const bidirectional = (path) => ({
  volumes: [{ name: 'host', hostPath: { path } }],
  containers: [
    {
      name: 'main',
      image: 'example',
      securityContext: { privileged: true },
      volumeMounts: [{ name: 'host', mountPath: '/host', mountPropagation: 'Bidirectional' }],
    },
  ],
});

export const ipStatus = (...ips) => ({ podIP: ips[0], podIPs: ips.map((ip) => ({ ip })) });
export const readyStatus = (ready) => ({ conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] });

export const containerStatus = (containerID, name = 'main', startedAt = '2027-01-01T00:00:00Z') => ({
  name,
  containerID,
  image: 'example',
  imageID: '',
  ready: true,
  restartCount: 0,
  state: { running: { startedAt } },
});

export const isReady = ({ status }) =>
  !!status.conditions?.some((entry) => entry.type === 'Ready' && entry.status === 'True');
export const uidsOf = (objects) => objects.map(({ metadata }) => metadata.uid).sort();
