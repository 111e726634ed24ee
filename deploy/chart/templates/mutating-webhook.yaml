apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "hostdrift.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: pods.hostdrift.internal
    {{- include "hostdrift.mutatingWebhook" . | nindent 4 }}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    objectSelector:
      matchExpressions:
        - {key: {{ include "hostdrift.label" . }}, operator: DoesNotExist}
    matchConditions:
      - name: host-network
        expression: has(object.spec.hostNetwork) && object.spec.hostNetwork
  {{- if eq .Values.stamp "templates" }}
  - name: workloads.hostdrift.internal
    {{- include "hostdrift.mutatingWebhook" . | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers]}
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [daemonsets, deployments, replicasets, statefulsets]}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    matchConditions:
      {{- include "hostdrift.notAControlledReplicaSet" . | nindent 6 }}
      - name: needs-change
        expression: |-
          {{- include "hostdrift.templateNeedsChange" ".?spec" | nindent 10 }}
  - name: cronjobs.hostdrift.internal
    {{- include "hostdrift.mutatingWebhook" . | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
    matchConditions:
      - name: needs-change
        expression: |-
          {{- include "hostdrift.templateNeedsChange" ".?spec.?jobTemplate.?spec" | nindent 10 }}
  - name: podtemplates.hostdrift.internal
    {{- include "hostdrift.mutatingWebhook" . | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [podtemplates]}
    matchConditions:
      - name: needs-change
        expression: |-
          {{- include "hostdrift.templateNeedsChange" "" | nindent 10 }}
  {{- end }}
