package plugin_test

import (
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

func testNoCRD(t *testing.T, in *install) {
	in.fails(t, "doctor").prints(`^FAIL +CRD .*does not serve CircuitBreakers`, `^FAIL +Operator +There is no Deployment`, `^2 faults`)
	in.fails(t, "status").complains("does not serve CircuitBreakers")
	in.fails(t, "explain payments").complains("does not serve CircuitBreakers")
}

func testNoOperator(t *testing.T, in *install) {
	in.declare(t, "early", "payments", "{}")
	in.succeeds(t, "status -n early").prints(`^payments +Unknown +- +- +0 +(pending|stale): never reconciled$`)
	in.fails(t, "lock payments -n early --color red --timeout 200ms").prints(`\A\z`).
		complains("the change is saved, but the operator did not confirm within 200ms")
	in.wantLock(t, "early", "payments", redLock)
	in.succeeds(t, "unlock payments -n early --wait=false").prints(`is to be unlocked \(not confirmed\)`)

	aMinuteOn := in.as(in.front(t, time.Minute).kubeconfig)
	aMinuteOn.fails(t, "doctor").prints(`^ok +CRD`, `^FAIL +Operator`, `^FAIL +Breakers +Never reconciled: 1 breaker \(early/payments\)`)
}

func testOperatorOutside(t *testing.T, in *install) {
	in.StartOperator(t, in.redis.URL())
	in.Await(t, "early", "payments", kubelab.HasColor(v1alpha1.ColorGreen))
	in.attach(t, "early", "node-a")
	in.succeeds(t, "doctor").prints(`^ok +Operator .*outside the cluster`, `^ok +Redis`, `^ok +Access`, `^0 faults, 0 warnings`)
}

func hasProblem(reason string) func(*v1alpha1.CircuitBreaker) error {
	return func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("the reason", meta.FindStatusCondition(cb.Status.Conditions, v1alpha1.ConditionTripped).Reason, reason)
	}
}

func testRedisFaults(t *testing.T, in *install) {
	in.ready(t, "outage", "payments", "{}")
	in.redis.Kill()
	in.Await(t, "outage", "payments", hasProblem(v1alpha1.ReasonRedisUnavailable))
	in.fails(t, "doctor -n outage").prints(`^ok +Operator`, `^FAIL +Redis +RedisUnavailable on 1 breaker`)
	in.succeeds(t, "explain payments -n outage").prints("is Unknown", "The operator cannot tell the color. Redis ", "The color returns when Redis answers")
	in.fails(t, "lock payments -n outage --color red").complains("the change is saved, but the operator cannot confirm it until this is mended: Redis ")
	in.fails(t, "reset payments -n outage").complains("cannot confirm")

	in.redis.Restart()
	in.Await(t, "outage", "payments", kubelab.HasColor(v1alpha1.ColorRed))

	stamp := store.DefaultPrefix + ":v1:owner"
	ours := in.redis.Do("HGET", stamp, "cluster")
	in.redis.Do("HSET", stamp, "cluster", "another-cluster")
	in.Await(t, "outage", "payments", hasProblem(v1alpha1.ReasonPrefixTaken))
	in.fails(t, "doctor -n outage").prints(`^FAIL +Redis +PrefixTaken on 1 breaker.*--take-over-prefix-from=another-cluster`)
	in.redis.Do("HSET", stamp, "cluster", ours)
	in.Await(t, "outage", "payments", kubelab.HasColor(v1alpha1.ColorRed))
}

func testOperatorStopped(t *testing.T, in *install, operator *kubelab.Operator) {
	in.ready(t, "stopped", "payments", "{}")
	// No kubelet runs, so this Deployment never has a ready pod.
	in.Apply(t, `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: signalbox
  namespace: signalbox-system
  labels: &labels {app.kubernetes.io/name: signalbox, app.kubernetes.io/component: operator}
spec:
  replicas: 2
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: *labels}
    spec: {containers: [{name: operator, image: signalbox}]}
`)
	in.succeeds(t, "doctor -n stopped").prints(`^warn +Operator +Deployment signalbox-system/signalbox has 0 of 2 replicas ready`)

	operator.Signal(syscall.SIGTERM) // it gives up the Lease
	lab.Must(t, lab.Equal("the operator's exit code", operator.ExitCode(), 0))
	const noLeader = "No operator has held the Lease signalbox-system/signalbox"
	in.succeeds(t, "status -n stopped").prints(`^payments +Green`).complains(noLeader)
	in.fails(t, "reset payments -n stopped --timeout 200ms").complains("did not confirm")
	in.succeeds(t, "explain payments -n stopped").prints(`^Stale +Status is behind: a reset is not carried out yet`, noLeader)
	in.fails(t, "doctor -n stopped").prints(`^FAIL +Operator +Deployment`, `^FAIL +Operator +`+noLeader)
}
