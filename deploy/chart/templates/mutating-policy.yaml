{{- /* Puts the label back on a template that is stored with it, inside the API server, so also while hostdrift is down. */ -}}
{{- $version := "" }}
{{- range list "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
{{- $version = . }}
{{- end }}
{{- end }}
{{- if and $version .Values.admission.mutatingPolicy (eq .Values.stamp "templates") }}
{{- $key := include "hostdrift.label" . | squote }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  {{- include "hostdrift.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  matchConstraints:
    {{- include "hostdrift.namespaceSelector" . | nindent 4 }}
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [podtemplates, replicationcontrollers]}
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [daemonsets, deployments, replicasets, statefulsets]}
      - {operations: [UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs, jobs]}
  matchConditions:
    {{- include "hostdrift.notAControlledReplicaSet" . | nindent 4 }}
    - name: drops-the-label
      expression: |-
        {{- range $index, $template := list ".?template" ".?spec.?template" ".?spec.?jobTemplate.?spec.?template" }}
        {{ if $index }}|| {{ end }}object{{ $template }}.?spec.?hostNetwork.orValue(false)
          && !object{{ $template }}.?metadata.?labels[?{{ $key }}].hasValue()
          && oldObject{{ $template }}.?metadata.?labels[?{{ $key }}].orValue('') == 'true'
        {{- end }}
  variables:
    - name: holder
      expression: |-
        request.kind.kind == 'PodTemplate' ? dyn(object)
        : request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec : dyn(object).spec
    - name: path
      expression: |-
        {'PodTemplate': '', 'CronJob': '/spec/jobTemplate/spec'}[?request.kind.kind].orValue('/spec')
        + '/template/metadata/labels'
  mutations:
    # An ApplyConfiguration would fail on a template that lists a variable or a port twice.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.holder.template.?metadata.?labels.hasValue()
          ? [JSONPatch{op: 'add', path: variables.path + '/' + jsonpatch.escapeKey({{ $key }}), value: 'true'}]
          : [JSONPatch{op: 'add', path: variables.path, value: { {{- $key }}: 'true'}}]
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  {{- include "hostdrift.clusterMetadata" . | nindent 2 }}
spec:
  policyName: hostdrift
{{- end }}
