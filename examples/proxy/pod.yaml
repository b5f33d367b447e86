# A pod whose application calls https://pay.example.com through the breaker "payments".
# Put in your own images and URL. A native sidecar needs Kubernetes 1.29 or later.
apiVersion: v1
kind: Pod
metadata:
  name: storefront
spec:
  initContainers:
    - name: signalbox-proxy
      image: signalbox:0.2.0 # the operator's
      restartPolicy: Always # starts before the application, and stops after it
      command: [/signalbox-proxy]
      args:
        - --route=payments=https://pay.example.com,timeout=5s
        - --metrics-listen=:7490
      envFrom:
        - secretRef: {name: signalbox-credentials}
      env:
        - name: NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
      ports:
        - {name: proxy-metrics, containerPort: 7490}
      startupProbe:
        httpGet: {path: /healthz, port: 7490}
        periodSeconds: 1
        failureThreshold: 30
      livenessProbe:
        httpGet: {path: /healthz, port: 7490}
        timeoutSeconds: 5
      resources:
        requests: {cpu: 50m, memory: 32Mi}
        limits: {memory: 256Mi}
      securityContext:
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
  containers:
    - name: storefront
      image: storefront:1
      env:
        - {name: PAYMENTS_URL, value: 'http://127.0.0.1:7480/payments'}
