package library_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func TestAnAutomaticFleetTripsOnADeadDependencyAndComesBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t, breaker.Config{})
	pods := f.pods(3)
	callers, idle := pods[:2], pods[2]
	var dead atomic.Bool
	for _, p := range callers {
		every(t, 10*time.Millisecond, func() {
			if dead.Load() {
				p.Try(lab.ErrDown)
			} else {
				p.Try(nil)
			}
		})
	}
	f.staysGreen(pods...)

	dead.Store(true)
	f.awaitTrips(1, pods...)
	want(t, "the rule", f.State().LastTrip.Cause.Rule, "Dead")

	dead.Store(false)
	lab.Eventually(t, lab.All(breaker.Green, pods...))
	idle.Succeed(100)
	lab.Eventually(t, func() error {
		last := idle.Transitions()
		return lab.Equal("having gone from Yellow to Green", slices.ContainsFunc(last, func(tr breaker.Transition) bool {
			return tr.From == breaker.Yellow && tr.To == breaker.Green && tr.Shared
		}), true)
	})
}
