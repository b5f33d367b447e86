{{- /* What the schema cannot say, or would say by repeating a password. */}}
{{- with .Values.redis }}
{{- if and .url .urlSecret.name }}
{{- fail "set redis.url or redis.urlSecret.name, not both" }}
{{- end }}
{{- if and .url (not (regexMatch "^rediss?(\\+cluster|\\+sentinel)?://." .url)) }}
{{- fail "redis.url must look like redis://host:6379; the scheme is redis or rediss, and may end in +cluster or +sentinel" }}
{{- end }}
{{- if regexMatch "://.*:.*@|[?&]password=" (.url | default "") }}
{{- fail "redis.url holds a password, which anyone who can read the Deployment would see; use redis.passwordSecret or redis.urlSecret" }}
{{- end }}
{{- if and .caSecret.name (not .urlSecret.name) (not (hasPrefix "rediss" (.url | default ""))) }}
{{- fail "redis.caSecret needs a redis.url that begins with rediss" }}
{{- end }}
{{- if and .clientCertSecret (not .urlSecret.name) (not (hasPrefix "rediss" (.url | default ""))) }}
{{- fail "redis.clientCertSecret needs a redis.url that begins with rediss" }}
{{- end }}
{{- if and .manageUsers (contains "+sentinel:" (.url | default "")) }}
{{- fail "redis.manageUsers does not work with Sentinel, whose servers and sentinels each keep their own users" }}
{{- end }}
{{- end }}
{{- if and .Values.metrics.certSecret (not .Values.metrics.secure) }}
{{- fail "metrics.certSecret needs metrics.secure" }}
{{- end }}
