# Generated from charts/signalbox/templates/network_policy.yaml by "make generate". DO NOT EDIT.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: signalbox
  namespace: "signalbox-system"
  labels:
    app.kubernetes.io/name: signalbox
    app.kubernetes.io/component: operator
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: signalbox
      app.kubernetes.io/component: operator
  # Egress is left open: a policy cannot name the API server.
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics}, {port: health}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: signalbox-redis
  namespace: "signalbox-system"
  labels:
    app.kubernetes.io/name: signalbox
    app.kubernetes.io/component: redis
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: signalbox
      app.kubernetes.io/component: redis
  # With no egress rule, Redis can open no connection.
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: signalbox
              app.kubernetes.io/component: operator
        - namespaceSelector: {}
