# Generated from charts/signalbox/templates/deployment.yaml by "make generate". DO NOT EDIT.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: signalbox
  namespace: "signalbox-system"
  labels:
    app.kubernetes.io/name: signalbox
    app.kubernetes.io/component: operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: signalbox
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/name: signalbox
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
              app.kubernetes.io/name: signalbox
              app.kubernetes.io/component: operator
      containers:
        - name: operator
          image: "signalbox:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - --leader-elect
            - --log-level=info
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8443
            - --metrics-secure=true
            - --redis-password-file=/etc/signalbox/redis-password/password
          env:
            - name: SIGNALBOX_REDIS_URL
              value: "redis://signalbox-redis.signalbox-system.svc:6379"
            - name: SIGNALBOX_KEY_PREFIX
              value: "signalbox"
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
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: redis-password, mountPath: /etc/signalbox/redis-password, readOnly: true}
      volumes:
        - name: redis-password
          secret:
            secretName: "signalbox-redis"
            items:
              - {key: "password", path: password}
