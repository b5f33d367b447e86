package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) *metav1.Time { return &metav1.Time{Time: noon.Add(-d)} }

type trait func(*v1alpha1.CircuitBreaker)

// fixture returns a breaker that has been Green and in use for a day, with traits.
func fixture(traits ...trait) Breaker {
	cb := &v1alpha1.CircuitBreaker{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "payments", Generation: 1, CreationTimestamp: *ago(24 * time.Hour)},
		Spec: v1alpha1.CircuitBreakerSpec{
			Mode: v1alpha1.ModeEnforce, Trip: v1alpha1.Trip{ConsecutiveFailures: 5, FailureRate: &v1alpha1.Rate{Percent: 50}},
			Recovery: v1alpha1.Recovery{CoolOff: "5s", MaxCoolOff: "1m"},
		},
		Status: v1alpha1.CircuitBreakerStatus{ObservedGeneration: 1, Color: v1alpha1.ColorGreen, Since: ago(24 * time.Hour), Clients: new(int32(12))},
	}
	condition(v1alpha1.ConditionClockSkewed, metav1.ConditionFalse, v1alpha1.ReasonClocksInSync, "")(cb)
	for _, apply := range traits {
		apply(cb)
	}
	return Breaker{cb, noon}
}

func condition(kind string, status metav1.ConditionStatus, reason, message string) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		meta.SetStatusCondition(&cb.Status.Conditions, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message})
	}
}

func called(name string) trait { return func(cb *v1alpha1.CircuitBreaker) { cb.Name = name } }

// trippedOnce is a trip that the breaker has since left behind.
func trippedOnce(cb *v1alpha1.CircuitBreaker) {
	cb.Status.Trips = 1
	cb.Status.LastTrip = &v1alpha1.LastTrip{Time: *ago(time.Minute), Rule: "FailureRate", Successes: 9, Failures: 31, LastError: "HTTP 503"}
}

func open(color v1alpha1.Color, coolOffLeft time.Duration) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		trippedOnce(cb)
		cb.Status.Color, cb.Status.Since, cb.Status.RecoveryScheduledAfter = color, ago(time.Minute), ago(-coolOffLeft)
		condition(v1alpha1.ConditionTripped, metav1.ConditionTrue, "FailureRate", "")(cb)
	}
}

func automatic(cb *v1alpha1.CircuitBreaker) {
	cb.Spec.Trip, cb.Spec.Recovery = v1alpha1.Trip{}, v1alpha1.Recovery{}
}

func admitting(percent int32) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		cb.Status.Color, cb.Status.AdmittedPercent = v1alpha1.ColorYellow, &percent
	}
}

var cooling = open(v1alpha1.ColorRed, 23*time.Second)

// locked sets a lock that has left to run, or no end if that is zero.
func locked(color v1alpha1.Color, reason string, left time.Duration) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		cb.Spec.Lock = &v1alpha1.Lock{Color: color, Reason: reason}
		if left != 0 {
			cb.Spec.Lock.Until = instant(noon.Add(left))
		}
		cb.Status.Color, cb.Status.Lock = color, cb.Spec.Lock.DeepCopy()
	}
}

const lockFields = `{"f:spec":{"f:lock":{"f:color":{}}}}`

func managed(manager string, operation metav1.ManagedFieldsOperationType, fields string, since time.Duration) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		cb.ManagedFields = append(cb.ManagedFields, metav1.ManagedFieldsEntry{
			Manager: manager, Operation: operation, Time: ago(since), FieldsV1: metav1.NewFieldsV1(fields),
		})
	}
}

func statusWritten(since time.Duration) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		cb.ManagedFields = append(cb.ManagedFields, metav1.ManagedFieldsEntry{Manager: "signalbox", Subresource: "status", Time: ago(since)})
	}
}

func edited(since time.Duration) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		cb.Generation++
		managed("helm", "Update", `{"f:spec":{"f:window":{}}}`, since)(cb)
	}
}

func unknown(reason, message string) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		cb.Status.Color, cb.Status.Clients = v1alpha1.ColorUnknown, nil
		condition(v1alpha1.ConditionTripped, metav1.ConditionUnknown, reason, message)(cb)
	}
}

var redisDown = unknown(v1alpha1.ReasonRedisUnavailable, "Redis refused the connection")

func unreconciled(cb *v1alpha1.CircuitBreaker) {
	cb.Status = v1alpha1.CircuitBreakerStatus{ObservedGeneration: -1}
}

func observing(cb *v1alpha1.CircuitBreaker) { cb.Spec.Mode = v1alpha1.ModeObserve }

func unused(cb *v1alpha1.CircuitBreaker) { cb.Status.Clients = new(int32(0)) }

func isolated(total int32, nodes ...string) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		cb.Status.IsolatedNodes, cb.Status.IsolatedNodesTotal = nodes, total
		condition(v1alpha1.ConditionNodesIsolated, metav1.ConditionTrue, v1alpha1.ReasonNodesFailingAlone, "")(cb)
	}
}

func workloads(n int32) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		for i := range n {
			cb.Status.Workloads = append(cb.Status.Workloads, v1alpha1.Workload{Namespace: "shop", Name: fmt.Sprint("app", i), Clients: 2, Rejecting: 1})
		}
		cb.Status.WorkloadsTotal = n
	}
}

func failing(percent int32) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		cb.Status.Traffic = &v1alpha1.Traffic{CallsPerSecond: 1200, FailurePercent: percent, Time: *ago(time.Second)}
	}
}

func skewed(node string) trait {
	return func(cb *v1alpha1.CircuitBreaker) {
		cb.Status.SkewedNodes, cb.Status.SkewedNodesTotal, cb.Status.Skew = []v1alpha1.SkewedNode{{Name: node, Offset: "+7s"}}, 1, node+" +7s"
		condition(v1alpha1.ConditionClockSkewed, metav1.ConditionTrue, v1alpha1.ReasonNodeClockSkewed, "")(cb)
	}
}

func redisBehind(cb *v1alpha1.CircuitBreaker) {
	cb.Status.SkewedNodes, cb.Status.Skew = []v1alpha1.SkewedNode{{Name: "a", Offset: "+2m0s"}, {Name: "b", Offset: "+2m0s"}}, "Redis -2m0s"
	condition(v1alpha1.ConditionClockSkewed, metav1.ConditionTrue, v1alpha1.ReasonRedisClockSkewed, "")(cb)
}

// wantWords checks that got has each of the words, and none of those that begin with "!".
func wantWords(t *testing.T, got string, words ...string) {
	t.Helper()
	for _, w := range words {
		if w, absent := strings.CutPrefix(w, "!"); strings.Contains(got, w) == absent {
			t.Errorf("has %q: %v, in:\n%s", w, absent, got)
		}
	}
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
