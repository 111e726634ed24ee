{{- $secret := include "hostdrift.servingSecret" . -}}
{{- include "hostdrift.checkValues" .Values -}}
{{- with .Values -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hostdrift.metadata" $ | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels:
      {{- include "hostdrift.selector" $ | nindent 6 }}
  strategy:
    # A second pod could never start on a single node, where the first holds the ports.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels:
        {{- include "hostdrift.labels" $ | nindent 8 }}
        {{ include "hostdrift.label" $ }}: "true"
        {{- with .podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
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
      {{- range $field, $value := pick . "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- if $value }}{{ dict $field $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      {{- if and (gt (int .replicas) 1) (not .topologySpreadConstraints) }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "hostdrift.selector" $ | nindent 14 }}
      {{- end }}
      containers:
        - name: hostdrift
          {{- with .image }}
          image: {{ printf "%s%s" .repository (ternary (printf "@%s" .digest) (printf ":%s" (.tag | default $.Chart.AppVersion)) (ne .digest "")) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - serve
            - --port={{ .port }}
            - --health-port={{ .healthPort }}
            - --recovery={{ .recovery }}
            - --settle={{ .settle }}
            - --max-deletes-per-second={{ .maxDeletesPerSecond }}
            - --pacing={{ .pacing }}
            - --log-level={{ .logLevel }}
            {{- range $flag, $list := dict "hold" .hold "first" .first "exclude-namespaces" .excludeNamespaces }}
            {{- with $list }}
            - --{{ $flag }}={{ join "," . }}
            {{- end }}
            {{- end }}
            {{- with .host }}
            - "--host={{ . }}"
            {{- end }}
            {{- if not .backfill }}
            - --no-backfill
            {{- end }}
            {{- if not (and .preflight .confinement) }}
            - --no-preflight
            {{- end }}
            {{- if $secret }}
            - --cert-dir=/certs
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            {{- if .apiServer.host }}
            - {name: KUBERNETES_SERVICE_HOST, value: {{ .apiServer.host | quote }}}
            - {name: KUBERNETES_SERVICE_PORT, value: {{ .apiServer.port | quote }}}
            {{- end }}
            {{- with .extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: https, containerPort: {{ .port }}}
            - {name: health, containerPort: {{ .healthPort }}}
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
          resources: {{- toYaml .resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if $secret }}
          volumeMounts:
            - {name: certs, mountPath: /certs, readOnly: true}
      volumes:
        - name: certs
          secret: {secretName: {{ $secret | quote }}}
      {{- end }}
{{- end }}
