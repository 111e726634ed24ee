apiVersion: apps/v1
kind: DaemonSet
metadata: { name: cni-agent }
spec:
  selector: { matchLabels: { app: cni-agent } }
  template:
    metadata: { labels: { app: cni-agent } }
    spec:
      hostNetwork: true
      containers: [{ name: agent, image: example }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: cni-relay }
spec:
  replicas: 3
  selector: { matchLabels: { app: cni-relay } }
  template:
    metadata: { labels: { app: cni-relay } }
    spec:
      hostNetwork: true
      containers: [{ name: relay, image: example }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: cni-relay }
spec:
  maxUnavailable: 1
  selector: { matchLabels: { app: cni-relay } }
---
apiVersion: v1
kind: Service
metadata: { name: cni-relay }
spec:
  selector: { app: cni-relay }
  ports: [{ port: 5473 }]
---
# Its address is fixed in its peers' configuration, so its owner has asked for it to be left alone.
apiVersion: apps/v1
kind: Deployment
metadata: { name: storage-monitor }
spec:
  selector: { matchLabels: { app: storage-monitor } }
  template:
    metadata:
      labels: { app: storage-monitor }
      annotations: { hostdrift/recovery: never }
    spec:
      hostNetwork: true
      containers: [{ name: monitor, image: example }]
---
# The demo makes this image unavailable for a while, so that a replacement cannot start.
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: log-shipper }
spec:
  selector: { matchLabels: { app: log-shipper } }
  template:
    metadata: { labels: { app: log-shipper } }
    spec:
      hostNetwork: true
      containers: [{ name: shipper, image: 'example:withdrawn' }]
---
# On the pod network, so never touched.
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      containers: [{ name: web, image: example }]
