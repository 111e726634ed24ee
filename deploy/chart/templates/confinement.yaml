{{- if .Values.confinement }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "hostdrift.clusterMetadata" . | nindent 2 }}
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
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:hostdrift'
  variables:
    - {name: kind, expression: request.kind.kind}
    - {name: label, expression: "'{{ include "hostdrift.label" . }}'"}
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
  {{- include "hostdrift.clusterMetadata" . | nindent 2 }}
spec:
  policyName: hostdrift
  validationActions: [Deny]
{{- end }}
