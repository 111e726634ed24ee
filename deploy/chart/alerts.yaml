groups:
  - name: hostdrift
    rules:
      - alert: HostdriftPodsHeld
        expr: sum by (reason) (hostdrift_stale_pods{action="hold"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Stale pods need a person ({{ $labels.reason }}). `hostdrift check` lists them."
      - alert: HostdriftPodsStale
        expr: sum(hostdrift_stale_pods{action!="hold"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods that hostdrift could recover have been stale for 15 minutes.
      - alert: HostdriftReplacementOverdue
        expr: sum(hostdrift_overdue_replacements) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A pod that hostdrift removed has not come back. `hostdrift check` says why.
      - alert: HostdriftNodeFlapping
        expr: sum(hostdrift_flapping_nodes) > 0
        labels: {severity: warning}
        annotations:
          summary: A node has changed its address three times within an hour. `hostdrift history` names it.
      - alert: HostdriftWatchBlind
        expr: max by (resource) (hostdrift_watch_silence_seconds) > 120
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "hostdrift cannot watch {{ $labels.resource }}."
      - alert: HostdriftNoLeader
        expr: absent(hostdrift_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No hostdrift replica leads, so no pod is recovered.
      - alert: HostdriftCertificateExpiring
        expr: min by (certificate) (hostdrift_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "hostdrift's {{ $labels.certificate }} certificate expires within a week."
