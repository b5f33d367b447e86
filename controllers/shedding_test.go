package controllers

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// limit has the controller admit a share of calls.
func (s *scene) limit(reason circuit.Concern, share float64) {
	s.state.Control = &circuit.Control{Usual: circuit.Usual{Latency: 0.05}, Limit: circuit.Limit{
		Reason: reason, Share: share, Seen: circuit.Sighting{Offered: 1000, Served: 400, Latency: 2},
	}}
}

func TestAnAutomaticBreakersStory(t *testing.T) {
	s := newScene(t, "")
	s.cb.Spec.Trip = v1alpha1.Trip{}
	s.look(0)
	want(t, "the rules", s.cb.Status.Rules, "automatic")
	for _, c := range []struct {
		second       int
		happens      func(when time.Duration)
		status       string
		percent      int32
		changes      bool
		statusEvents string
	}{
		{10, func(when time.Duration) { s.step(circuit.Tripped, when) }, "Red 10s Ready Tripped", 0, true, ""},
		{40, nil, "Red 10s Ready Tripped", 0, false, ""},
		{80, nil, "Yellow 10s Ready Tripped", 0, true, ""}, // nobody calls
		{81, func(when time.Duration) { s.step(circuit.RecoveryFailed, when) }, "Red 10s Ready Tripped", 0, true, ""},
		{90, func(when time.Duration) { s.step(circuit.Recovered, when); s.limit(circuit.RampingUp, 0.1) }, "Yellow 10s Ready", 10, true, ""},
		{91, func(time.Duration) { s.limit(circuit.Overloaded, 0.4) }, "Yellow 10s Ready Shedding", 40, true, "Overloaded"},
		{92, func(time.Duration) { s.limit(circuit.Failing, 0.47) }, "Yellow 10s Ready Shedding", 40, false, ""},
		{93, func(time.Duration) { s.limit(circuit.Failing, 0.9) }, "Yellow 10s Ready Shedding", 90, true, ""},
		{94, func(time.Duration) { s.limit("", 0) }, "Yellow 10s Ready Shedding", 90, false, ""},
		{96, func(time.Duration) { s.limit(circuit.Failing, 0.95) }, "Yellow 10s Ready Shedding", 90, false, ""},
		{200, func(time.Duration) { s.limit("", 0) }, "Yellow 10s Ready Shedding", 90, false, ""},
		{210, nil, "Green 3m30s Ready", 100, true, "NotShedding"},
		{300, func(time.Duration) { s.limit(circuit.Overloaded, 0.02) }, "Yellow 5m0s Ready Shedding", 2, true, "Overloaded"},
		{301, func(when time.Duration) { s.step(circuit.Tripped, when) }, "Red 5m0s Ready Tripped", 0, true, "NotShedding"},
	} {
		when, old := time.Duration(c.second)*time.Second, s.cb.Status
		if c.happens != nil {
			c.happens(when)
		}
		what := fmt.Sprint("at ", when, ", ")
		want(t, what+"a change", s.look(when), c.changes)
		want(t, what+"the status", s.summary(), c.status)
		want(t, what+"the percent", *s.cb.Status.AdmittedPercent, c.percent)
		want(t, what+"the Events", reasons(statusEvents(&old, &s.cb, start)), c.statusEvents)
	}
}

func TestSheddingSaysWhatWasSeenUnlessALockHidesIt(t *testing.T) {
	s := newScene(t, "")
	s.limit(circuit.Overloaded, 0.4)
	s.look(0)
	want(t, "the message", meta.FindStatusCondition(s.cb.Status.Conditions, v1alpha1.ConditionShedding).Message,
		"Calls queue up faster than they are served: of 1000 a second, 400 succeeded, and took 2s where 50ms is usual")
	s.lock(&v1alpha1.Lock{Color: "Green"})
	s.look(time.Second)
	want(t, "the status", s.summary(), "Green 1s Ready")
	want(t, "the percent", *s.cb.Status.AdmittedPercent, 100)
}

func TestOnlyAnObserverCountsWhatItWouldReject(t *testing.T) {
	s := newScene(t, "")
	for rejected, shown := range map[int64]int64{0: 0, 7: 7, 19: 10, 3999: 3000} {
		for mode, shown := range map[v1alpha1.Mode]int64{v1alpha1.ModeObserve: shown, v1alpha1.ModeEnforce: 0} {
			s.cb.Spec.Mode, s.fleet.rejected = mode, rejected
			s.look(0)
			want(t, fmt.Sprint("the count of ", rejected, " under ", mode), s.cb.Status.WouldReject, shown)
		}
	}
}
