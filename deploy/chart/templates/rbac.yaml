{{- /* docs/security.md gives the reason for each rule. */ -}}
{{- $ownCertificates := eq .Values.certificates.source "own" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hostdrift.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "hostdrift.clusterMetadata" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete{{ if .Values.backfill }}, patch{{ end }}]}
  {{- if and .Values.preflight .Values.confinement }}
  # The ValidatingAdmissionPolicy refuses all but dry runs.
  - {apiGroups: [""], resources: [pods], verbs: [create]}
  {{- end }}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  {{- if $ownCertificates }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [hostdrift]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "hostdrift.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [hostdrift], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [hostdrift-state], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [hostdrift], verbs: [get, update]}
  # RBAC cannot limit `create` to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  {{- if $ownCertificates }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [hostdrift-tls], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  {{- end }}
{{- range $role, $metadata := dict "ClusterRole" "hostdrift.clusterMetadata" "Role" "hostdrift.metadata" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  {{- include $metadata $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: hostdrift}
subjects:
  - {kind: ServiceAccount, name: hostdrift, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
