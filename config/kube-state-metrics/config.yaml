# For kube-state-metrics's --custom-resource-state-config-file. These series come
# from status, and need no scrape of the operator.
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: signalbox.dev, version: v1alpha1, kind: CircuitBreaker}
      metricNamePrefix: kube_circuitbreaker
      labelsFromPath:
        namespace: [metadata, namespace]
        name: [metadata, name]
      # A field that is absent, as clients is while Redis is down, is no error.
      errorLogV: 5
      metrics:
        - name: color
          help: 1 for the breaker's color, and 0 for the others.
          each:
            type: StateSet
            stateSet:
              path: [status, color]
              labelName: color
              list: [Green, Yellow, Red, Unknown]
        - name: condition
          help: 1 for each condition's status, and 0 for the others.
          each:
            type: StateSet
            stateSet:
              path: [status, conditions]
              valueFrom: [status]
              labelName: status
              list: ["True", "False", Unknown]
              labelsFromPath:
                type: [type]
        - name: since_timestamp_seconds
          help: When the breaker took its color.
          each:
            type: Gauge
            gauge: {path: [status, since]}
        - name: admitted_percent
          help: About how many of the fleet's calls are let through.
          each:
            type: Gauge
            gauge: {path: [status, admittedPercent]}
        - name: trips
          help: Changes from Green to Red.
          each:
            type: Gauge
            gauge: {path: [status, trips], nilIsZero: true}
        - name: clients
          help: Attached processes.
          each:
            type: Gauge
            gauge: {path: [status, clients]}
        - name: lock_info
          help: 1 while a lock is in force, with its color and any end.
          each:
            type: Info
            info:
              path: [status, lock]
              labelsFromPath:
                color: [color]
                until: [until]
