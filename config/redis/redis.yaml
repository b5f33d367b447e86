# Generated from charts/signalbox/templates/redis.yaml by "make generate". DO NOT EDIT.
---
apiVersion: v1
kind: Service
metadata:
  name: signalbox-redis
  namespace: "signalbox-system"
  labels:
    app.kubernetes.io/name: signalbox
    app.kubernetes.io/component: redis
spec:
  selector:
    app.kubernetes.io/name: signalbox
    app.kubernetes.io/component: redis
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: signalbox-redis
  namespace: "signalbox-system"
  labels:
    app.kubernetes.io/name: signalbox
    app.kubernetes.io/component: redis
spec:
  replicas: 1
  # Two servers behind the Service would split the fleet.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: signalbox
      app.kubernetes.io/component: redis
  template:
    metadata:
      labels:
        app.kubernetes.io/name: signalbox
        app.kubernetes.io/component: redis
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: "redis:8.8"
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
          args: [--port, "6379", --maxmemory, 128mb, --maxmemory-policy, noeviction, --save, "",
            --client-output-buffer-limit, pubsub, 1mb, 256kb, "10"]
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 2
          resources:
            limits:
              memory: 256Mi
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
