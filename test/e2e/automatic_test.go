package e2e_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
)

// traffic has two pods each make 100 calls a second until the test ends. A call
// succeeds if works says so.
func (r *resource) traffic(works func() bool) {
	var callers sync.WaitGroup
	pods := r.pods("node-a", "node-b")
	r.t.Cleanup(callers.Wait)
	for _, p := range pods {
		callers.Go(func() {
			for tick := time.Tick(10 * time.Millisecond); r.t.Context().Err() == nil; <-tick {
				_ = p.Do(context.Background(), func(context.Context) error {
					if works() {
						return nil
					}
					return lab.ErrDown
				})
			}
		})
	}
}

func admitsSome(cb *v1alpha1.CircuitBreaker) error {
	percent := *cb.Status.AdmittedPercent
	return lab.Equal("some calls being admitted, and not all", percent > 0 && percent < 100, true)
}

func anEmptySpecTrips(t *testing.T, s *site) {
	r := s.create(t, "")
	var calls atomic.Int64
	r.traffic(func() bool { return calls.Add(1)%10 == 0 })
	r.await(func(cb *v1alpha1.CircuitBreaker) error { return lab.Equal("having tripped", cb.Status.Trips > 0, true) })
}

func anAutomaticOutageIsCalm(t *testing.T, s *site) {
	r := s.create(t, "{}")
	var failed atomic.Int64
	var mended atomic.Bool
	r.traffic(func() bool { return mended.Load() || failed.Add(1) < 0 })
	r.await(kubelab.HasColor(red), condition(v1alpha1.ConditionTripped, metav1.ConditionTrue, "Dead"),
		condition(v1alpha1.ConditionClockSkewed, metav1.ConditionFalse, v1alpha1.ReasonClocksInSync))
	r.awaitEvents(1, "Tripped: Red until a probe succeeds. Tripped as Dead")

	// Figures are written every 10 s, which a slow machine may reach.
	withoutFigures := func(cb *v1alpha1.CircuitBreaker) string {
		cb.Status.Traffic, cb.Status.IncidentTotals, cb.Status.Incidents[0].Failed, cb.Status.Incidents[0].Rejected = nil, nil, 0, 0
		status, err := json.Marshal(cb.Status)
		lab.Must(t, err)
		return string(status)
	}
	before, probes := withoutFigures(r.awaitColor(red)), failed.Load()
	lab.Eventually(t, func() error { return lab.Equal("30 probes having failed", failed.Load() > probes+30, true) })
	want(t, "the status", withoutFigures(r.await()), before)

	mended.Store(true)
	r.awaitColor(green)
	r.awaitEvents(1, "Recovered: Letting calls back in")
	r.awaitEvents(2, "")
}

func aQuotaIsShed(t *testing.T, s *site) {
	r := s.create(t, "{}")
	quota := rate.NewLimiter(10000, 5)
	r.traffic(quota.Allow)
	lab.Eventually(t, func() error { // until it has seen what is usual
		return lab.Equal("having calls", strings.Contains(r.series(), `window_calls{outcome="success"} 0`), false)
	})
	quota.SetLimit(80)
	r.await(kubelab.HasColor(yellow), admitsSome, condition(v1alpha1.ConditionShedding, metav1.ConditionTrue, "Failing"))
	r.awaitSeries("signalbox_breaker_shedding 1")
	r.awaitSeries("signalbox_breaker_admitted_ratio 0.")
	lab.Eventually(t, func() error { return holds(strings.Join(r.events(), "\n"), "Failing: More calls fail than usual") })

	quota.SetLimit(rate.Inf)
	r.await(kubelab.HasColor(green), condition(v1alpha1.ConditionShedding, metav1.ConditionFalse, v1alpha1.ReasonNotShedding))
}

func aRuleMustHoldAndCallsRampUp(t *testing.T, s *site) {
	r := s.create(t, "{trip: {consecutiveFailures: 3, for: 2s}, recovery: {coolOff: 100ms, rampUp: 8s}}")
	var mended atomic.Bool
	began := time.Now()
	r.traffic(mended.Load)
	status := r.awaitColor(red).Status
	want(t, "the rule having held", time.Since(began) >= 2*time.Second, true)
	want(t, "the rules", status.Rules, "3 in a row, held for 2s")

	mended.Store(true)
	cb := r.await(kubelab.HasColor(yellow), admitsSome, condition(v1alpha1.ConditionShedding, metav1.ConditionFalse, v1alpha1.ReasonRampingUp))
	want(t, "since", cb.Status.Since.Time, status.Since.Time)
	r.awaitColor(green)
}

func anObserverSaysWhatItWouldReject(t *testing.T, s *site) {
	r := s.create(t, "{mode: Observe}")
	r.traffic(func() bool { return false })
	r.await(kubelab.HasColor(red), func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("counting calls that it would reject", cb.Status.WouldReject > 0, true)
	})
	lab.Must(t, holds(strings.Join(strings.Fields(r.kubectl("get")), " "), "pay Red 0 Observe"))
	r.awaitSeries(`signalbox_breaker_calls_total{verdict="rejected"}`)
}
