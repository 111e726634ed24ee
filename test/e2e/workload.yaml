apiVersion: apps/v1
kind: DaemonSet
metadata: { name: agent }
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: agent }
  template:
    metadata:
      labels: { app.kubernetes.io/name: agent }
    spec:
      hostNetwork: true
      dnsPolicy: Default
      containers:
        # Tells any caller which address it was started with. With no probe, it stays Ready when that is stale.
        - name: agent
          image: localhost/shell:e2e
          imagePullPolicy: Never
          command:
            - sh
            - -c
            - |
              trap exit TERM
              echo "$POD_IP" >/tmp/index.html
              httpd -f -p 8080 -h /tmp &
              wait
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
---
apiVersion: v1
kind: Service
metadata: { name: agent }
spec:
  selector: { app.kubernetes.io/name: agent }
  ports: [{ port: 8080 }]
