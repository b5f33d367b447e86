{{- if include "signalbox.bundled" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: signalbox-redis
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "signalbox.labels" "redis" | nindent 4 }}
spec:
  replicas: 1
  # Two servers behind the Service would split the fleet.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "signalbox.labels" "redis" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "signalbox.labels" "redis" | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        {{- with .Values.bundledRedis.runAsUser }}
        runAsUser: {{ int64 . }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      {{- include "signalbox.optional" (pick .Values "imagePullSecrets" "priorityClassName") }}
      {{- include "signalbox.optional" (pick .Values.bundledRedis "nodeSelector" "tolerations") }}
      containers:
        - name: redis
          image: {{ .Values.bundledRedis.image | quote }}
          # The shell drops a final newline from the password, as the operator does,
          # and refuses an empty one, which Redis would take for none.
          command:
            - sh
            - -c
            - |
              password=`cat /etc/signalbox/redis-password/password`
              exec redis-server "$@" --requirepass "${password:?is empty}"
            - redis
          # What waits for a frozen subscriber counts towards maxmemory, so it is cut off early.
          args: [--port, "6379", --maxmemory, {{ .Values.bundledRedis.maxMemory }}, --maxmemory-policy, noeviction, --save, "",
            --client-output-buffer-limit, pubsub, 1mb, 256kb, "10"]
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          resources:
            {{- toYaml .Values.bundledRedis.resources | nindent 12 }}
          securityContext:
            {{- include "signalbox.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: redis-password, mountPath: /etc/signalbox/redis-password, readOnly: true}
      volumes:
        {{- include "signalbox.passwordVolume" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: signalbox-redis
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "signalbox.labels" "redis" | nindent 4 }}
spec:
  selector:
    {{- include "signalbox.labels" "redis" | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
