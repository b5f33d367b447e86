{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: signalbox
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "signalbox.labels" "operator" | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "signalbox.labels" "operator" | nindent 6 }}
  # Egress is left open: a policy cannot name the API server.
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics}, {port: health}]
{{- if include "signalbox.bundled" . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: signalbox-redis
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "signalbox.labels" "redis" | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "signalbox.labels" "redis" | nindent 6 }}
  # With no egress rule, Redis can open no connection.
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchLabels:
              {{- include "signalbox.labels" "operator" | nindent 14 }}
        {{- with .Values.networkPolicy.redisFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
