# With no rule listed the breaker is automatic: it stops calls to a dependency that
# is dead or hung, sheds a share under overload, and lets them back in by itself.
apiVersion: signalbox.dev/v1alpha1
kind: CircuitBreaker
metadata:
  name: payments
spec: {}
