# Shows what an automatic breaker would do, and rejects nothing. Remove the mode to
# let it act.
apiVersion: signalbox.dev/v1alpha1
kind: CircuitBreaker
metadata:
  name: reviews
spec:
  mode: Observe
