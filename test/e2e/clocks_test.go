package e2e_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func offBy(offset time.Duration) breaker.ClientOption {
	return breaker.WithWallClock(func() time.Time { return time.Now().Add(offset) })
}

func skewed(nodes string) check {
	return func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("skewedNodes", fmt.Sprint(cb.Status.SkewedNodes), nodes)
	}
}

func skewedNodesAreNamed(t *testing.T, s *site) {
	r := s.create(t, "{trip: {consecutiveFailures: 3}, minimumNodes: 1, recovery: {coolOff: 3s}}")
	r.await(condition(v1alpha1.ConditionClockSkewed, metav1.ConditionUnknown, v1alpha1.ReasonNoMeasurement))
	ahead, behind := r.pod("ahead", offBy(time.Minute)), r.pod("behind", offBy(-time.Minute))
	r.pod("silent", offBy(time.Hour), breaker.WithoutSkewReport())
	r.await(clients(3), skewed("[{ahead +1m0s} {behind -1m0s}]"),
		condition(v1alpha1.ConditionClockSkewed, metav1.ConditionTrue, v1alpha1.ReasonNodeClockSkewed))

	began := time.Now()
	ahead.Fail(3)
	lab.Eventually(t, func() error { return lab.Equal("trips", behind.Metadata().Trips, 1) })
	lab.Eventually(t, func() error {
		if (ahead.Color() != breaker.Red || behind.Color() != breaker.Red) && time.Since(began) < 3*time.Second {
			t.Fatalf("a cool-off of 3s ended after %v", time.Since(began))
		}
		return lab.All(breaker.Yellow, ahead, behind)()
	})

	lab.Must(t, ahead.Client.Close())
	r.await(skewed("[{behind -1m0s}]"))
	r.patch("{clockSkew: {tolerance: 2m}}")
	r.await(condition(v1alpha1.ConditionClockSkewed, metav1.ConditionFalse, v1alpha1.ReasonClocksInSync))
	r.patch("{clockSkew: {tolerance: 1s, disabled: true}}")
	r.await(skewed("[]"), func(cb *v1alpha1.CircuitBreaker) error { return lab.Equal("skew", cb.Status.Skew, "off") })
}

func skewComesAndGoes(t *testing.T, s *site) {
	const promised = 15 * time.Second
	r := s.create(t, "{}")
	var offset atomic.Int64
	p := r.pod("node-a", breaker.WithWallClock(func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }))
	r.pod("node-b")
	r.await(clients(2), condition(v1alpha1.ConditionClockSkewed, metav1.ConditionFalse, v1alpha1.ReasonClocksInSync))
	go func() {
		for tick := time.Tick(20 * time.Millisecond); t.Context().Err() == nil; <-tick {
			p.Try(nil)
		}
	}()
	step := func(to time.Duration, shows check) {
		offset.Store(int64(to))
		lab.Within(t, promised, func() error { return shows(r.await()) })
	}

	// Half-way between two whole seconds is where rounding would flap.
	step(7500*time.Millisecond, condition(v1alpha1.ConditionClockSkewed, metav1.ConditionTrue, v1alpha1.ReasonNodeClockSkewed))
	version := r.await(func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("having traffic", cb.Status.Traffic != nil, true)
	}).ResourceVersion
	r.awaitEvents(1, v1alpha1.ReasonNodeClockSkewed)
	lab.Consistently(t, 12*time.Second, func() error { // longer than a poll
		return lab.Equal("the resourceVersion", r.await().ResourceVersion, version)
	})
	step(0, skewed("[]"))
	r.awaitEvents(1, v1alpha1.ReasonClocksInSync)
}

func oneSharedOffsetPointsAtRedis(t *testing.T, s *site) {
	r := s.create(t, "{}")
	for i := range v1alpha1.MaxListedNodes + 2 {
		r.pod(fmt.Sprint("node-", i), offBy(-time.Hour))
	}
	status := r.await(clients(v1alpha1.MaxListedNodes+2),
		condition(v1alpha1.ConditionClockSkewed, metav1.ConditionTrue, v1alpha1.ReasonRedisClockSkewed),
		func(cb *v1alpha1.CircuitBreaker) error {
			return lab.Equal("skewedNodesTotal", cb.Status.SkewedNodesTotal, v1alpha1.MaxListedNodes+2)
		}).Status
	want(t, "the column", status.Skew, "Redis +1h0m0s")
	want(t, "nodes listed", len(status.SkewedNodes), v1alpha1.MaxListedNodes)
}
