{{/*
A cluster has one operator, so names are fixed and do not hold the release's.
A second release is then refused, where it would otherwise fight the first.
*/}}

{{/* The labels of a component, given its name. */}}
{{- define "signalbox.labels" -}}
app.kubernetes.io/name: signalbox
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The labels of a component and the user's, given both in a list. Ours win, since selectors need them. */}}
{{- define "signalbox.labelsWith" -}}
{{ merge (include "signalbox.labels" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}

{{/* Not empty if the chart runs Redis. */}}
{{- define "signalbox.bundled" -}}
{{ if not (or .Values.redis.url .Values.redis.urlSecret.name) }}true{{ end }}
{{- end }}

{{/* Not empty if the operator makes the bundled Redis's password. */}}
{{- define "signalbox.generatesPassword" -}}
{{ if and (include "signalbox.bundled" .) (not .Values.redis.passwordSecret.name) }}true{{ end }}
{{- end }}

{{/* Not empty if the operator gives each namespace a user and a Secret. */}}
{{- define "signalbox.managesUsers" -}}
{{ if kindIs "bool" .Values.redis.manageUsers | ternary .Values.redis.manageUsers (include "signalbox.bundled" .) }}true{{ end }}
{{- end }}

{{/* A value as it was typed. Helm reads 1234567 as a number, and would print 1.234567e+06. */}}
{{- define "signalbox.text" -}}
{{ if kindIs "float64" . }}{{ int64 . }}{{ else }}{{ . }}{{ end }}
{{- end }}

{{- define "signalbox.redisURL" -}}
{{ .Values.redis.url | default (printf "redis://signalbox-redis.%s.svc:6379" .Release.Namespace) }}
{{- end }}

{{/* The name of the Secret with Redis's password, if there is one. */}}
{{- define "signalbox.passwordSecret" -}}
{{ .Values.redis.passwordSecret.name | default (include "signalbox.bundled" . | empty | ternary "" "signalbox-redis") }}
{{- end }}

{{- define "signalbox.passwordVolume" -}}
- name: redis-password
  secret:
    secretName: {{ include "signalbox.passwordSecret" . | quote }}
    items:
      - {key: {{ .Values.redis.passwordSecret.key | quote }}, path: password}
{{- end }}

{{- define "signalbox.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* The pod fields that are copied from values, of those given, that are not empty. */}}
{{- define "signalbox.optional" -}}
{{- range $field, $value := . }}
{{- if $value }}
{{- dict $field $value | toYaml | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
