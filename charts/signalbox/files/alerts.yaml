# Signalbox's alerts, as a plain rule file. The PrometheusRule is made from it.
# Each has a runbook under its name in docs/operations.md.
#
# Only the leader has breaker series. "max by" drops the labels of its pod, so that
# an alert goes on under the next leader.
groups:
  - name: signalbox
    rules:
      # A breaker whose probes are slow to fail is Yellow at times, which must not
      # restart the wait. One that stays Yellow has no calls, and rejects none.
      - alert: SignalboxBreakerRedTooLong
        expr: |
          max by (namespace, name) (max_over_time(signalbox_breaker_color{color="Red"}[5m])) == 1
          and on (namespace, name) signalbox_breaker_tripped == 1
          unless on (namespace, name) signalbox_breaker_locked
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has been Red for 10 minutes."

      # Shedding comes and goes near a quota, which must not restart the wait. A breaker
      # whose calls have stopped keeps its last share, and rejects none.
      - alert: SignalboxBreakerShedding
        expr: |
          max by (namespace, name) (max_over_time(signalbox_breaker_shedding[2m])) == 1
          and on (namespace, name) signalbox_breaker_window_calls > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has been shedding calls for 10 minutes."

      - alert: SignalboxBreakerFlapping
        expr: increase((max by (namespace, name) (signalbox_breaker_trips_total))[30m:1m]) >= 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has tripped 5 times or more in 30 minutes."

      - alert: SignalboxClockSkewed
        expr: max by (node) (signalbox_breaker_node_clock_skewed) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.node }} disagrees with Redis's."

      - alert: SignalboxNodeIsolated
        expr: max by (namespace, name, node) (signalbox_breaker_node_isolated) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pods on {{ $labels.node }} are Red for {{ $labels.namespace }}/{{ $labels.name }}, and the fleet is not."

      - alert: SignalboxWorkloadIsolated
        expr: max by (namespace, name, workload) (signalbox_breaker_workload_isolated) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pods of {{ $labels.workload }} are Red for {{ $labels.namespace }}/{{ $labels.name }}, and other workloads are not."

      # Pods that trip by chance come and go, which must not restart the wait.
      - alert: SignalboxPodsIsolated
        expr: |
          max by (namespace, name, reason) (
            max_over_time(signalbox_breaker_isolated_clients{reason=~"PodsFailingAlone|ScatteredFailures"}[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Some pods are Red for {{ $labels.namespace }}/{{ $labels.name }}, and no node or workload is to blame."

      # The range keeps a change of leader from restarting so long a wait.
      - alert: SignalboxLockForgotten
        expr: max by (namespace, name, color) (max_over_time(signalbox_breaker_locked{expires="false"}[5m])) == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has been locked {{ $labels.color }} for 4 hours, with no end set."

      # This and the next are silent while Redis is down, which has one alert of its own.
      - alert: SignalboxBreakerNotReady
        expr: max by (namespace, name) (signalbox_breaker_ready) == 0 unless on () signalbox_redis_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The config of {{ $labels.namespace }}/{{ $labels.name }} has not reached Redis."

      - alert: SignalboxPodsRunningAlone
        expr: sum by (breaker) (signalbox_client_alone) > 0 unless on () signalbox_redis_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.breaker }} is running alone in {{ $value }} of its processes."

      - alert: SignalboxOperatorDown
        expr: absent(signalbox_redis_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Signalbox operator is leading, or Prometheus cannot scrape it.

      - alert: SignalboxRedisDown
        expr: max(signalbox_redis_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The Signalbox operator cannot write to Redis.
