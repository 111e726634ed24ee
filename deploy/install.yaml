# Rendered from deploy/chart by `npm run manifests`. Change the chart, not this file.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
description: Puts hostdrift first in the scheduler's queue, and removes no pod for it.
# The highest that a class outside Kubernetes' own may have.
value: 1000000000
# The scheduler would otherwise remove any pod that holds one of hostdrift's host ports.
preemptionPolicy: Never
---
apiVersion: v1
kind: Namespace
metadata:
  name: "hostdrift"
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
    # Pod Security's baseline level refuses hostNetwork.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "hostdrift"
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
rules:
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete, patch]}
  # The ValidatingAdmissionPolicy refuses all but dry runs.
  - {apiGroups: [""], resources: [pods], verbs: [create]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [hostdrift]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostdrift}
subjects:
  - {kind: ServiceAccount, name: hostdrift, namespace: "hostdrift"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "hostdrift"
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [hostdrift], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [hostdrift-state], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [hostdrift], verbs: [get, update]}
  # RBAC cannot limit `create` to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [hostdrift-tls], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "hostdrift"
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hostdrift}
subjects:
  - {kind: ServiceAccount, name: hostdrift, namespace: "hostdrift"}
---
apiVersion: v1
kind: Service
metadata:
  namespace: "hostdrift"
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: hostdrift
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "hostdrift"
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hostdrift
  strategy:
    # A second pod could never start on a single node, where the first holds the ports.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hostdrift
        app.kubernetes.io/version: "0.2.0"
        operator.tigera.io/hostNetworked: "true"
    spec:
      serviceAccountName: hostdrift
      # It must run while the pod network, and cluster DNS with it, is down.
      hostNetwork: true
      dnsPolicy: Default
      # The Service's link would set HOSTDRIFT_PORT to a URL.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: hostdrift
      tolerations:
      - key: CriticalAddonsOnly
        operator: Exists
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      - effect: NoSchedule
        key: node.kubernetes.io/network-unavailable
        operator: Exists
      - effect: NoSchedule
        key: node.kubernetes.io/not-ready
        operator: Exists
      - key: node.cilium.io/agent-not-ready
        operator: Exists
      - effect: NoExecute
        key: node.kubernetes.io/not-ready
        operator: Exists
        tolerationSeconds: 300
      - effect: NoExecute
        key: node.kubernetes.io/unreachable
        operator: Exists
        tolerationSeconds: 120
      containers:
        - name: hostdrift
          image: "hostdrift:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --port=9743
            - --health-port=9744
            - --recovery=enabled
            - --settle=15s
            - --max-deletes-per-second=50
            - --pacing=none
            - --log-level=info
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
          ports:
            - {name: https, containerPort: 9743}
            - {name: health, containerPort: 9744}
          # Not the pod's IP: if that is stale, the process must live to replace its own pod.
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: health, path: /livez}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # The pod's IP, so that the API server stops calling one that is stale.
          readinessProbe:
            httpGet: {port: health, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            limits:
              memory: 768Mi
            requests:
              cpu: 100m
              memory: 192Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
  annotations:
    # AKS would rewrite the selectors otherwise.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: pods.hostdrift.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service:
        namespace: "hostdrift"
        name: hostdrift
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["hostdrift"]
    # A later webhook may undo this one's change, or the reason for it.
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    objectSelector:
      matchExpressions:
        - {key: operator.tigera.io/hostNetworked, operator: DoesNotExist}
    matchConditions:
      - name: host-network
        expression: has(object.spec.hostNetwork) && object.spec.hostNetwork
  - name: workloads.hostdrift.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service:
        namespace: "hostdrift"
        name: hostdrift
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["hostdrift"]
    # A later webhook may undo this one's change, or the reason for it.
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers]}
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [daemonsets, deployments, replicasets, statefulsets]}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    matchConditions:
      - name: not-a-controlled-replica-set
        expression: |-
          !(request.kind.kind in ['ReplicaSet', 'ReplicationController']
            && object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)))
      - name: needs-change
        expression: |-
          object.?spec.?template.?spec.?hostNetwork.orValue(false)
          ? !object.?spec.?template.?metadata.?labels[?'operator.tigera.io/hostNetworked'].hasValue() && (
              request.operation == 'CREATE'
              || oldObject.?spec.?template.?metadata.?labels[?'operator.tigera.io/hostNetworked'].orValue('') == 'true'
              || !oldObject.?spec.?template.?spec.?hostNetwork.orValue(false))
          : request.operation == 'UPDATE'
            && oldObject.?spec.?template.?spec.?hostNetwork.orValue(false)
            && object.?spec.?template.?metadata.?labels[?'operator.tigera.io/hostNetworked'].orValue('') == 'true'
            && !object.?spec.?selector[?'operator.tigera.io/hostNetworked'].hasValue()
            && !object.?spec.?selector.?matchLabels[?'operator.tigera.io/hostNetworked'].hasValue()
            && !object.?spec.?selector.?matchExpressions.orValue([])
                 .exists(e, e.key == 'operator.tigera.io/hostNetworked' && e.operator in ['In', 'Exists'])
  - name: cronjobs.hostdrift.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service:
        namespace: "hostdrift"
        name: hostdrift
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["hostdrift"]
    # A later webhook may undo this one's change, or the reason for it.
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
    matchConditions:
      - name: needs-change
        expression: |-
          object.?spec.?jobTemplate.?spec.?template.?spec.?hostNetwork.orValue(false)
          ? !object.?spec.?jobTemplate.?spec.?template.?metadata.?labels[?'operator.tigera.io/hostNetworked'].hasValue() && (
              request.operation == 'CREATE'
              || oldObject.?spec.?jobTemplate.?spec.?template.?metadata.?labels[?'operator.tigera.io/hostNetworked'].orValue('') == 'true'
              || !oldObject.?spec.?jobTemplate.?spec.?template.?spec.?hostNetwork.orValue(false))
          : request.operation == 'UPDATE'
            && oldObject.?spec.?jobTemplate.?spec.?template.?spec.?hostNetwork.orValue(false)
            && object.?spec.?jobTemplate.?spec.?template.?metadata.?labels[?'operator.tigera.io/hostNetworked'].orValue('') == 'true'
            && !object.?spec.?jobTemplate.?spec.?selector[?'operator.tigera.io/hostNetworked'].hasValue()
            && !object.?spec.?jobTemplate.?spec.?selector.?matchLabels[?'operator.tigera.io/hostNetworked'].hasValue()
            && !object.?spec.?jobTemplate.?spec.?selector.?matchExpressions.orValue([])
                 .exists(e, e.key == 'operator.tigera.io/hostNetworked' && e.operator in ['In', 'Exists'])
  - name: podtemplates.hostdrift.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service:
        namespace: "hostdrift"
        name: hostdrift
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["hostdrift"]
    # A later webhook may undo this one's change, or the reason for it.
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [podtemplates]}
    matchConditions:
      - name: needs-change
        expression: |-
          object.?template.?spec.?hostNetwork.orValue(false)
          ? !object.?template.?metadata.?labels[?'operator.tigera.io/hostNetworked'].hasValue() && (
              request.operation == 'CREATE'
              || oldObject.?template.?metadata.?labels[?'operator.tigera.io/hostNetworked'].orValue('') == 'true'
              || !oldObject.?template.?spec.?hostNetwork.orValue(false))
          : request.operation == 'UPDATE'
            && oldObject.?template.?spec.?hostNetwork.orValue(false)
            && object.?template.?metadata.?labels[?'operator.tigera.io/hostNetworked'].orValue('') == 'true'
            && !object.?selector[?'operator.tigera.io/hostNetworked'].hasValue()
            && !object.?selector.?matchLabels[?'operator.tigera.io/hostNetworked'].hasValue()
            && !object.?selector.?matchExpressions.orValue([])
                 .exists(e, e.key == 'operator.tigera.io/hostNetworked' && e.operator in ['In', 'Exists'])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
  annotations:
    # AKS would rewrite the selectors otherwise.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: annotations.hostdrift.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service:
        namespace: "hostdrift"
        name: hostdrift
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["hostdrift"]
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [nodes, pods, podtemplates, replicationcontrollers]}
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [daemonsets, deployments, replicasets, statefulsets]}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs, jobs]}
    matchConditions:
      - name: not-created-by-a-controller
        expression: |-
          request.operation == 'UPDATE'
          || !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
      - name: introduces-an-annotation
        expression: |-
          object.?metadata.?annotations.orValue({}).exists(key,
            key.lowerAscii().startsWith('hostdrift/') && (request.operation == 'CREATE'
              || oldObject.?metadata.?annotations[?key]
                 != object.?metadata.?annotations[?key]))
          || object.?template.?metadata.?annotations.orValue({}).exists(key,
            key.lowerAscii().startsWith('hostdrift/') && (request.operation == 'CREATE'
              || oldObject.?template.?metadata.?annotations[?key]
                 != object.?template.?metadata.?annotations[?key]))
          || object.?spec.?template.?metadata.?annotations.orValue({}).exists(key,
            key.lowerAscii().startsWith('hostdrift/') && (request.operation == 'CREATE'
              || oldObject.?spec.?template.?metadata.?annotations[?key]
                 != object.?spec.?template.?metadata.?annotations[?key]))
          || object.?spec.?jobTemplate.?metadata.?annotations.orValue({}).exists(key,
            key.lowerAscii().startsWith('hostdrift/') && (request.operation == 'CREATE'
              || oldObject.?spec.?jobTemplate.?metadata.?annotations[?key]
                 != object.?spec.?jobTemplate.?metadata.?annotations[?key]))
          || object.?spec.?jobTemplate.?spec.?template.?metadata.?annotations.orValue({}).exists(key,
            key.lowerAscii().startsWith('hostdrift/') && (request.operation == 'CREATE'
              || oldObject.?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?key]
                 != object.?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?key]))
  # It skips no Namespace: it fails open, and is called only when someone writes a hostdrift annotation.
  - name: namespaces.hostdrift.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service:
        namespace: "hostdrift"
        name: hostdrift
        path: /validate
        port: 443
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces], scope: Cluster}
    matchConditions:
      - name: introduces-an-annotation
        expression: |-
          object.?metadata.?annotations.orValue({}).exists(key,
            key.lowerAscii().startsWith('hostdrift/') && (request.operation == 'CREATE'
              || oldObject.?metadata.?annotations[?key]
                 != object.?metadata.?annotations[?key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE, DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps, secrets]}
      - operations: [UPDATE]
        apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  matchConditions:
    - name: by-hostdrift
      expression: request.userInfo.username == 'system:serviceaccount:hostdrift:hostdrift'
  variables:
    - {name: kind, expression: request.kind.kind}
    - {name: label, expression: "'operator.tigera.io/hostNetworked'"}
    # Untyped, as the expressions serve several kinds.
    - {name: after, expression: dyn(object)}
    - {name: before, expression: dyn(oldObject)}
    - {name: labelsAfter, expression: "variables.after.metadata.?labels.orValue({})"}
    - {name: labelsBefore, expression: "variables.before.metadata.?labels.orValue({})"}
  validations:
    - message: hostdrift may create a pod only as a dry run
      expression: variables.kind != 'Pod' || request.operation != 'CREATE' || request.dryRun
    - message: hostdrift may touch only host-network pods
      expression: |-
        variables.kind != 'Pod' || request.operation == 'CREATE'
        || variables.before.spec.?hostNetwork.orValue(false)
    - message: hostdrift may change nothing in a pod but add its own label
      expression: |-
        variables.kind != 'Pod' || request.operation != 'UPDATE' || (
          variables.after.spec == variables.before.spec
          && variables.labelsBefore.all(key, variables.labelsAfter[?key] == variables.labelsBefore[?key])
          && variables.labelsAfter.all(key,
               key in variables.labelsBefore || (key == variables.label && variables.labelsAfter[key] == 'true')))
    - message: hostdrift may not change annotations, owners or finalizers
      expression: |-
        request.operation != 'UPDATE' || ['annotations', 'ownerReferences', 'finalizers']
          .all(field, variables.after.metadata[?field] == variables.before.metadata[?field])
    # Or it could create the switch.
    - message: hostdrift may write no ConfigMap but its state
      expression: variables.kind != 'ConfigMap' || variables.after.metadata.name == 'hostdrift-state'
    # Kubernetes would fill a Secret of the token type with another account's token.
    - message: hostdrift may write only its own Secret
      expression: |-
        variables.kind != 'Secret' || (variables.after.metadata.name == 'hostdrift-tls'
          && variables.after.type != 'kubernetes.io/service-account-token')
    # With a webhook of its own choosing, it could rewrite any object in the cluster.
    - message: hostdrift may change nothing in its webhooks but the caBundle
      expression: |-
        !variables.kind.endsWith('WebhookConfiguration') || (
          size(variables.after.webhooks) == size(variables.before.webhooks)
          && variables.after.webhooks.all(after, variables.before.webhooks.exists(before,
               size(after) == size(before)
               && after.all(field, field == 'clientConfig' || after[?field] == before[?field])
               && ['service', 'url'].all(field, after.clientConfig[?field] == before.clientConfig[?field]))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hostdrift
  labels:
    app.kubernetes.io/name: hostdrift
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: hostdrift
  validationActions: [Deny]
