{{- if eq .Values.priorityClassName "hostdrift" }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "hostdrift.clusterMetadata" . | nindent 2 }}
description: Puts hostdrift first in the scheduler's queue, and removes no pod for it.
# The highest that a class outside Kubernetes' own may have.
value: 1000000000
# The scheduler would otherwise remove any pod that holds one of hostdrift's host ports.
preemptionPolicy: Never
{{- end }}
