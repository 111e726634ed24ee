{{- if eq .Values.certificates.source "cert-manager" }}
{{- $issuer := .Values.certificates.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "hostdrift.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "hostdrift.servingSecret" . }}
  commonName: hostdrift
  dnsNames: [hostdrift.{{ .Release.Namespace }}.svc]
  issuerRef: {{ $issuer | default (dict "name" "hostdrift") | toJson }}
{{- if not $issuer }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "hostdrift.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
