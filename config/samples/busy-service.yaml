# Rules of one's own, for a contract that says what counts as down. At thousands of
# calls a second a few failures in a row are only chance, so it judges rates alone.
apiVersion: signalbox.dev/v1alpha1
kind: CircuitBreaker
metadata:
  name: search
spec:
  window: 10s
  trip:
    failureRate: {percent: 40, minimumCalls: 200}
    slowCallRate: {percent: 80, slowerThan: 2s, minimumCalls: 200}
    for: 2s
  minimumNodes: 3
  recovery:
    coolOff: 2s
    maxCoolOff: 30s
    successes: 10
    allowedFailures: 2
    concurrentProbes: 5
    rampUp: 30s
