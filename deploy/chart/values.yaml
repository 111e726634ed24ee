image:
  # A released chart names its own image here and in `digest`.
  repository: hostdrift
  # Defaults to the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  # Always would need the registry just when the network is down.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The flags of `hostdrift serve`; docs/reference.md explains each.
recovery: enabled
settle: 15s
# For example [app=rook-ceph-mon].
hold: []
excludeNamespaces: []
backfill: true
# Needs `confinement`, which limits the right to create pods to dry runs.
preflight: true
maxDeletesPerSecond: 50
pacing: none
# For example [k8s-app=calico-typha].
first: []
logLevel: info
# Empty for all addresses, or 0.0.0.0 for IPv4 alone.
host: ""
# Both are ports of the node.
port: 9743
healthPort: 9744

# `templates` labels pods and workloads' templates. `pods` leaves all templates alone.
stamp: templates
admission:
  # The webhooks are not called for what is in these. Backfill still labels their pods.
  excludeNamespaces: []
  # Where the API server has MutatingAdmissionPolicy, one keeps the label on templates while hostdrift is down.
  mutatingPolicy: true

# Set this where the `kubernetes` Service works only while the CNI does. Use an IP, or a name that nodes resolve.
apiServer:
  host: ""
  port: 6443

certificates:
  # `own`: hostdrift keeps a CA in the Secret hostdrift-tls. Or `provided`, or `cert-manager`.
  source: own
  provided:
    # A kubernetes.io/tls Secret for hostdrift.<namespace>.svc.
    secretName: ""
    # The CA that signed it, as PEM.
    ca: ""
  certManager:
    # Defaults to a self-signed Issuer that the chart creates.
    issuerRef: {}

# A ValidatingAdmissionPolicy that narrows what the ServiceAccount may do beyond what RBAC can express.
confinement: true

# Renders the Namespace too. Helm cannot install into a namespace of its own release, so this is for `helm template`.
createNamespace: false

# More than one adds a PodDisruptionBudget. Each needs a node of its own, for its ports.
replicas: 1
# Enough for 5,000 nodes; docs/performance.md has the figures.
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    # A burst of the largest reviews takes up to 500 MiB.
    memory: 768Mi
# The chart creates the class `hostdrift`, which preempts nothing. Any other must exist, and one that preempts
# removes the pod that holds one of the ports.
priorityClassName: hostdrift
# A ResourceQuota that covers the class. GKE asks for one before it admits a critical pod outside kube-system.
priorityQuota: false
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  # A node whose CNI is down has these.
  - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.cilium.io/agent-not-ready, operator: Exists}
  # Bounded, so that the pod leaves a dead node. One whose IP changes is silent for about a minute.
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 120}
affinity: {}
# Defaults to spreading over zones where that is possible.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
extraEnv: []

# Both need the Prometheus Operator.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
# A ConfigMap with a Grafana dashboard, labelled for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
