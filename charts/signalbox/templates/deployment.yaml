{{- $redis := .Values.redis }}
{{- $generates := include "signalbox.generatesPassword" . }}
{{- $password := and (not $generates) (include "signalbox.passwordSecret" .) }}
{{- $mounts := or $password $redis.caSecret.name $redis.clientCertSecret .Values.metrics.certSecret -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: signalbox
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "signalbox.labels" "operator" | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "signalbox.labels" "operator" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "signalbox.labelsWith" (list "operator" .Values.podLabels) | nindent 8 }}
      {{- include "signalbox.optional" (dict "annotations" .Values.podAnnotations) }}
    spec:
      serviceAccountName: signalbox
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "signalbox.labels" "operator" | nindent 14 }}
      {{- include "signalbox.optional" (pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity") }}
      containers:
        - name: operator
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | include "signalbox.text") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --leader-elect
            - --log-level={{ .Values.logLevel }}
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8443
            - --metrics-secure={{ .Values.metrics.secure }}
            {{- if .Values.metrics.certSecret }}
            - --metrics-cert-dir=/etc/signalbox/metrics-cert
            {{- end }}
            {{- if $password }}
            - --redis-password-file=/etc/signalbox/redis-password/password
            {{- end }}
            {{- if $redis.caSecret.name }}
            - --redis-ca-file=/etc/signalbox/redis-ca/ca.crt
            {{- end }}
            {{- if $generates }}
            - --generate-redis-password=signalbox-redis/{{ $redis.passwordSecret.key }}
            {{- end }}
            {{- if $redis.clientCertSecret }}
            - --redis-cert-file=/etc/signalbox/redis-cert/tls.crt
            - --redis-key-file=/etc/signalbox/redis-cert/tls.key
            {{- end }}
            {{- with $redis.takeOverPrefixFrom }}
            - {{ printf "--take-over-prefix-from=%s" . | quote }}
            {{- end }}
            {{- if include "signalbox.managesUsers" . }}
            - --manage-users
            {{- end }}
          env:
            - name: SIGNALBOX_REDIS_URL
              {{- if $redis.urlSecret.name }}
              valueFrom: {secretKeyRef: {{ toJson $redis.urlSecret }}}
              {{- else }}
              value: {{ include "signalbox.redisURL" . | quote }}
              {{- end }}
            - name: SIGNALBOX_KEY_PREFIX
              value: {{ include "signalbox.text" $redis.keyPrefix | quote }}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: metrics, containerPort: 8443}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- include "signalbox.containerSecurity" . | nindent 12 }}
          {{- if $mounts }}
          volumeMounts:
            {{- if $password }}
            - {name: redis-password, mountPath: /etc/signalbox/redis-password, readOnly: true}
            {{- end }}
            {{- if $redis.caSecret.name }}
            - {name: redis-ca, mountPath: /etc/signalbox/redis-ca, readOnly: true}
            {{- end }}
            {{- if $redis.clientCertSecret }}
            - {name: redis-cert, mountPath: /etc/signalbox/redis-cert, readOnly: true}
            {{- end }}
            {{- if .Values.metrics.certSecret }}
            - {name: metrics-cert, mountPath: /etc/signalbox/metrics-cert, readOnly: true}
            {{- end }}
      volumes:
        {{- if $password }}
        {{- include "signalbox.passwordVolume" . | nindent 8 }}
        {{- end }}
        {{- if $redis.caSecret.name }}
        - name: redis-ca
          secret:
            secretName: {{ $redis.caSecret.name | quote }}
            items:
              - {key: {{ $redis.caSecret.key | quote }}, path: ca.crt}
        {{- end }}
        {{- with $redis.clientCertSecret }}
        - name: redis-cert
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.metrics.certSecret }}
        - name: metrics-cert
          secret: {secretName: {{ quote . }}}
        {{- end }}
          {{- end }}
