{{- if .Values.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hostdrift.labels" . | nindent 4 }}
    # Pod Security's baseline level refuses hostNetwork.
    pod-security.kubernetes.io/enforce: privileged
{{- end }}
{{- if .Values.priorityQuota }}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "hostdrift.metadata" . | nindent 2 }}
spec:
  hard:
    pods: "100"
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName | quote }}]}
{{- end }}
