// Objects of the size and shape that real clusters hold. The API server adds defaults and managedFields.
import { createHash, randomUUID } from 'node:crypto';
import { containerStatus, ipStatus, node, nodeAddresses, pod, workload } from '../support/objects.ts';
import { range } from './statistics.ts';

export const NAMESPACE = 'default';
const IMAGES_PER_NODE = 30;
const LONG_AGO = '2025-01-01T00:00:00Z';

const digest = (text) => createHash('sha256').update(text).digest('hex');

const variable = (index) =>
  index % 4 === 0
    ? { name: `AGENT_OPTION_${index}`, valueFrom: { configMapKeyRef: { name: 'agent', key: `k${index}` } } }
    : { name: `AGENT_OPTION_${index}`, value: `setting-${index}` };

/** Modelled on a CNI's node agent. */
export function agentSpec({ containers = 1, variables = 24 } = {}) {
  const paths = { modules: '/lib/modules', run: '/var/run/agent', cni: '/etc/cni/net.d', logs: '/var/log' };
  const probe = (path) => ({ httpGet: { host: 'localhost', path, port: 9099 }, periodSeconds: 10 });
  return {
    hostNetwork: true,
    // As calico-node long had it. It also spares the stand-in for the kubelets a second DELETE.
    terminationGracePeriodSeconds: 0,
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    tolerations: ['NoSchedule', 'NoExecute'].map((effect) => ({ effect, operator: 'Exists' })),
    volumes: Object.entries(paths).map(([name, path]) => ({ name, hostPath: { path } })),
    containers: range(containers).map((index) => ({
      name: `agent-${index}`,
      image: 'registry.example/networking/agent:v3.30.2',
      env: range(variables).map(variable),
      resources: { requests: { cpu: '250m', memory: '64Mi' } },
      securityContext: { privileged: true },
      livenessProbe: probe('/liveness'),
      readinessProbe: probe('/readiness'),
      volumeMounts: Object.entries(paths).map(([name, mountPath]) => ({ name, mountPath })),
    })),
  };
}

export const agentSet = (name, size, labels) =>
  workload('DaemonSet', NAMESPACE, name, { pods: agentSpec(size), labels });

/** As the DaemonSet controller makes it. */
export function agentPod({ metadata: { name, uid } }, nodeName) {
  const onNode = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [nodeName] }] };
  const affinity = {
    nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onNode] } },
  };
  return pod(
    NAMESPACE,
    `${name}-${randomUUID().slice(-12)}`,
    { ...agentSpec(), nodeName, affinity },
    {
      labels: { app: name, 'controller-revision-hash': '7d9c5b6f48', 'pod-template-generation': '1' },
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name, uid, controller: true }],
    },
  );
}

export const runningStatus = (ip) => ({
  phase: 'Running',
  startTime: LONG_AGO,
  hostIP: ip,
  hostIPs: [{ ip }],
  ...ipStatus(ip),
  conditions: ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map(
    (type) => ({ type, status: 'True', lastTransitionTime: LONG_AGO }),
  ),
  containerStatuses: [
    {
      ...containerStatus(`containerd://${digest(randomUUID())}`, 'agent-0'),
      imageID: `registry.example/networking/agent@sha256:${digest('agent')}`,
    },
  ],
});

export const rebootedStatus = (ip) => ({
  conditions: [{ type: 'PodReadyToStartContainers', status: 'True', lastTransitionTime: new Date() }],
  containerStatuses: [{ ...runningStatus(ip).containerStatuses[0], restartCount: 1 }],
});

export const nodeConditions = () =>
  ['MemoryPressure', 'DiskPressure', 'PIDPressure', 'Ready'].map((type) => ({
    type,
    status: type === 'Ready' ? 'True' : 'False',
    reason: `Kubelet${type}`,
    message: `kubelet is posting its ${type} status`,
    lastHeartbeatTime: new Date(),
    lastTransitionTime: LONG_AGO,
  }));

export function workerNode(name, ip) {
  const resources = { cpu: '16', memory: '65838040Ki', 'ephemeral-storage': '203056560Ki', pods: '110' };
  const labels = { 'kubernetes.io/arch': 'amd64', 'topology.kubernetes.io/zone': 'zone-a' };
  const annotations = { 'node.alpha.kubernetes.io/ttl': '0' };
  return {
    ...node(name, ip, {
      labels,
      annotations,
      spec: { podCIDRs: [ip.replace(/^\d+\.\d+(.*)/, '11$1.0/24')] },
    }),
    status: {
      addresses: nodeAddresses(ip),
      conditions: nodeConditions(),
      capacity: resources,
      allocatable: resources,
      nodeInfo: { machineID: randomUUID(), bootID: randomUUID(), systemUUID: randomUUID() },
      images: range(IMAGES_PER_NODE).map((index) => ({
        names: [`@sha256:${digest(`${index}`)}`, `:v1.${index}.0`].map(
          (version) => `registry.example/platform/service-${index}${version}`,
        ),
        sizeBytes: 50_000_000 + index,
      })),
    },
  };
}
