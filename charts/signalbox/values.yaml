image:
  # Where "make push" put the operator's image.
  repository: signalbox
  # By default the chart's appVersion. A digest may follow it: 0.2.0@sha256:...
  tag: ""
  pullPolicy: IfNotPresent
# For the operator and the bundled Redis, such as [{name: pull}].
imagePullSecrets: []

# One leads and the others stand by. With two or more there is a disruption budget.
replicas: 2
logLevel: info
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

# Every Secret named here is in the release's namespace.
redis:
  # Your own Redis, with no password in it: rediss://user@host:6379.
  # With neither url nor urlSecret, the chart runs the bundled Redis.
  url: ""
  # For a URL that has to hold a password.
  urlSecret: {name: "", key: url}
  # The password of your Redis, or of the bundled one in place of a generated password.
  passwordSecret: {name: "", key: password}
  # PEM certificates to trust for rediss://, in place of the public CAs.
  caSecret: {name: "", key: ca.crt}
  # A kubernetes.io/tls Secret with the operator's client certificate, for rediss://.
  clientCertSecret: ""
  # Whether the operator gives each namespace a Redis user and the Secret
  # signalbox-credentials. By default it does so only with the bundled Redis.
  manageUsers: null
  # Clusters that share a Redis each need their own. Workloads use the same one.
  keyPrefix: signalbox
  # The identity of a cluster that is gone, whose key prefix this one takes over.
  takeOverPrefixFrom: ""

# One pod, with nothing on disk.
bundledRedis:
  image: redis:8.8
  maxMemory: 128mb
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}
  # The image's redis user. Set it to null where the platform assigns user IDs.
  runAsUser: 999
  nodeSelector: {}
  tolerations: []

networkPolicy:
  enabled: true
  # Who may connect to the bundled Redis, besides the operator: by default any pod.
  redisFrom:
    - namespaceSelector: {}

metrics:
  # HTTPS, for callers bound to the ClusterRole signalbox-metrics-reader.
  # If false, plain HTTP for anyone who can reach the pod.
  secure: true
  # A Secret with tls.crt, tls.key and ca.crt, for signalbox-metrics.NAMESPACE.svc.
  # Without one the certificate is self-signed, and the ServiceMonitor does not verify it.
  certSecret: ""
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
    # Names of alerts to leave out.
    disabled: []
    # Where your copy of docs/operations.md is served. It gives each alert a runbook_url.
    runbookURL: ""
  # A ConfigMap for Grafana's sidecar to find.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
