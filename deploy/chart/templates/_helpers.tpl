{{/* Names are fixed, since the program looks its objects up by them. So a cluster has one install. */}}

{{- define "hostdrift.selector" -}}
app.kubernetes.io/name: hostdrift
{{- end }}

{{- define "hostdrift.labels" -}}
{{ include "hostdrift.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "hostdrift.clusterMetadata" -}}
name: hostdrift
labels:
  {{- include "hostdrift.labels" . | nindent 2 }}
{{- end }}

{{/* Ends with the labels, so that a caller can add more. */}}
{{- define "hostdrift.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "hostdrift.clusterMetadata" . }}
{{- end }}

{{- define "hostdrift.label" -}}
operator.tigera.io/hostNetworked
{{- end }}

{{/* The Secret to mount, or nothing where hostdrift keeps its own certificates. */}}
{{- define "hostdrift.servingSecret" -}}
{{- if eq .Values.certificates.source "provided" -}}
{{ required "certificates.provided.secretName is required" .Values.certificates.provided.secretName }}
{{- else if eq .Values.certificates.source "cert-manager" -}}
hostdrift-serving
{{- end }}
{{- end }}

{{- define "hostdrift.webhookMetadata" -}}
{{ include "hostdrift.clusterMetadata" . }}
annotations:
  # AKS would rewrite the selectors otherwise.
  admissions.enforcer/disabled: "true"
  {{- if eq .Values.certificates.source "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/hostdrift
  {{- end }}
{{- end }}

{{/* What all webhooks share. Takes the root context and a path. */}}
{{- define "hostdrift.webhook" -}}
{{- $root := index . 0 -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Ignore
timeoutSeconds: 2
clientConfig:
  service:
    namespace: {{ $root.Release.Namespace | quote }}
    name: hostdrift
    path: {{ index . 1 }}
    port: 443
  {{- with $root.Values.certificates }}
  {{- if eq .source "provided" }}
  caBundle: {{ required "certificates.provided.ca is required" .provided.ca | b64enc }}
  {{- end }}
  {{- end }}
{{- end }}

{{- define "hostdrift.namespaceSelector" -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ prepend (.Values.admission.excludeNamespaces | default list) .Release.Namespace | uniq | toJson }}
{{- end }}

{{- define "hostdrift.mutatingWebhook" -}}
{{ include "hostdrift.webhook" (list . "/mutate") }}
{{ include "hostdrift.namespaceSelector" . }}
# A later webhook may undo this one's change, or the reason for it.
reinvocationPolicy: IfNeeded
{{- end }}
