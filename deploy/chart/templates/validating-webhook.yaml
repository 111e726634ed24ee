apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "hostdrift.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: annotations.hostdrift.internal
    {{- include "hostdrift.webhook" (list . "/validate") | nindent 4 }}
    {{- include "hostdrift.namespaceSelector" . | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [nodes, pods, podtemplates, replicationcontrollers]}
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [daemonsets, deployments, replicasets, statefulsets]}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs, jobs]}
    matchConditions:
      - name: not-created-by-a-controller
        expression: |-
          request.operation == 'UPDATE'
          || !{{ include "hostdrift.controlled" . }}
      - name: introduces-an-annotation
        expression: |-
          {{- include "hostdrift.introducesAnnotation" (list "" ".?template" ".?spec.?template" ".?spec.?jobTemplate" ".?spec.?jobTemplate.?spec.?template") | nindent 10 }}
  # It skips no Namespace: it fails open, and is called only when someone writes a hostdrift annotation.
  - name: namespaces.hostdrift.internal
    {{- include "hostdrift.webhook" (list . "/validate") | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces], scope: Cluster}
    matchConditions:
      - name: introduces-an-annotation
        expression: |-
          {{- include "hostdrift.introducesAnnotation" (list "") | nindent 10 }}
