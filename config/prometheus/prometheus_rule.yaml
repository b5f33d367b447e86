# Generated from charts/signalbox/templates/prometheus_rule.yaml by "make generate". DO NOT EDIT.
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: signalbox
  namespace: "signalbox-system"
  labels:
    app.kubernetes.io/component: monitoring
    app.kubernetes.io/name: signalbox
spec:
  groups:
  - name: signalbox
    rules:
    - alert: SignalboxBreakerRedTooLong
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.name }} has been Red for 10 minutes.'
      expr: |
        max by (namespace, name) (max_over_time(signalbox_breaker_color{color="Red"}[5m])) == 1
        and on (namespace, name) signalbox_breaker_tripped == 1
        unless on (namespace, name) signalbox_breaker_locked
      for: 10m
      labels:
        severity: critical
    - alert: SignalboxBreakerShedding
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.name }} has been shedding calls
          for 10 minutes.'
      expr: |
        max by (namespace, name) (max_over_time(signalbox_breaker_shedding[2m])) == 1
        and on (namespace, name) signalbox_breaker_window_calls > 0
      for: 10m
      labels:
        severity: warning
    - alert: SignalboxBreakerFlapping
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.name }} has tripped 5 times or
          more in 30 minutes.'
      expr: increase((max by (namespace, name) (signalbox_breaker_trips_total))[30m:1m])
        >= 5
      labels:
        severity: warning
    - alert: SignalboxClockSkewed
      annotations:
        summary: The clock of {{ $labels.node }} disagrees with Redis's.
      expr: max by (node) (signalbox_breaker_node_clock_skewed) == 1
      for: 10m
      labels:
        severity: warning
    - alert: SignalboxNodeIsolated
      annotations:
        summary: Pods on {{ $labels.node }} are Red for {{ $labels.namespace }}/{{ $labels.name
          }}, and the fleet is not.
      expr: max by (namespace, name, node) (signalbox_breaker_node_isolated) == 1
      for: 10m
      labels:
        severity: warning
    - alert: SignalboxWorkloadIsolated
      annotations:
        summary: Pods of {{ $labels.workload }} are Red for {{ $labels.namespace }}/{{
          $labels.name }}, and other workloads are not.
      expr: max by (namespace, name, workload) (signalbox_breaker_workload_isolated)
        == 1
      for: 10m
      labels:
        severity: warning
    - alert: SignalboxPodsIsolated
      annotations:
        summary: Some pods are Red for {{ $labels.namespace }}/{{ $labels.name }}, and
          no node or workload is to blame.
      expr: |
        max by (namespace, name, reason) (
          max_over_time(signalbox_breaker_isolated_clients{reason=~"PodsFailingAlone|ScatteredFailures"}[2m])) > 0
      for: 10m
      labels:
        severity: warning
    - alert: SignalboxLockForgotten
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.name }} has been locked {{ $labels.color
          }} for 4 hours, with no end set.'
      expr: max by (namespace, name, color) (max_over_time(signalbox_breaker_locked{expires="false"}[5m]))
        == 1
      for: 4h
      labels:
        severity: warning
    - alert: SignalboxBreakerNotReady
      annotations:
        summary: The config of {{ $labels.namespace }}/{{ $labels.name }} has not reached
          Redis.
      expr: max by (namespace, name) (signalbox_breaker_ready) == 0 unless on () signalbox_redis_up
        == 0
      for: 10m
      labels:
        severity: warning
    - alert: SignalboxPodsRunningAlone
      annotations:
        summary: '{{ $labels.breaker }} is running alone in {{ $value }} of its processes.'
      expr: sum by (breaker) (signalbox_client_alone) > 0 unless on () signalbox_redis_up
        == 0
      for: 10m
      labels:
        severity: warning
    - alert: SignalboxOperatorDown
      annotations:
        summary: No Signalbox operator is leading, or Prometheus cannot scrape it.
      expr: absent(signalbox_redis_up)
      for: 5m
      labels:
        severity: critical
    - alert: SignalboxRedisDown
      annotations:
        summary: The Signalbox operator cannot write to Redis.
      expr: max(signalbox_redis_up) == 0
      for: 2m
      labels:
        severity: critical
