package controllers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

var start = time.Date(2027, 3, 1, 4, 0, 0, 0, time.UTC)

func at(d time.Duration) circuit.Moment {
	return circuit.Moment{Mono: circuit.Instant(time.Hour).Add(d), Wall: start.Add(d)}
}

// scene is a resource and what Redis holds of it. Times count from start.
type scene struct {
	t        *testing.T
	cb       v1alpha1.CircuitBreaker
	state    circuit.State
	fleet    fleet
	totals   protocol.Totals
	meter    meter
	problem  *problem
	shedding shedding
}

func newScene(t *testing.T, coolOff v1alpha1.Duration) *scene {
	s := &scene{t: t, state: circuit.State{Last: circuit.Transition{Epoch: 1, Kind: circuit.Created, Time: start}}}
	s.cb.Generation, s.cb.Spec.Trip.ConsecutiveFailures, s.cb.Spec.Recovery.CoolOff = 1, 3, coolOff
	return s
}

func (s *scene) spec() *circuit.Spec {
	s.t.Helper()
	spec, err := s.cb.Spec.Resolve()
	if err != nil {
		s.t.Fatal(err)
	}
	return &spec
}

// step puts the state through a transition.
func (s *scene) step(kind circuit.Kind, when time.Duration) {
	last := circuit.Transition{Epoch: s.state.Last.Epoch + 1, Kind: kind, Time: at(when).Wall, Cause: circuit.Cause{
		Rule: circuit.RuleConsecutiveFailures, Counts: circuit.Counts{Failures: 3, ConsecutiveFailures: 3}, LastFailure: "timeout",
	}}
	if kind == circuit.Tripped || kind == circuit.RecoveryFailed {
		last.CoolOff = max(s.spec().Recovery.CoolOff, circuit.MinWait)
	}
	s.state.Last, s.state.WaitEnds = last, at(when+last.CoolOff).Mono
	if kind == circuit.Tripped {
		s.state.Trips, s.state.LastTrip = s.state.Trips+1, last
	}
}

func (s *scene) isolate(nodes ...string) {
	if s.fleet.blame = (blame{}); len(nodes) > 0 {
		s.fleet.blame = blame{reason: v1alpha1.ReasonNodesFailingAlone, message: strings.Join(nodes, " "), nodes: nodes}
	}
}

func (s *scene) lock(lock *v1alpha1.Lock) {
	s.cb.Spec.Lock = lock
	s.cb.Generation++
}

// look does as a reconcile would, and reports whether status changed.
func (s *scene) look(when time.Duration) bool {
	now, spec := at(when), s.spec()
	hold := circuit.TimedLock{}.Update(spec.Lock, now)
	seen := &observation{spec: spec, problem: s.problem}
	if s.problem == nil {
		seen.written, seen.now, seen.state, seen.fleet, seen.totals = true, now, &s.state, s.fleet, s.totals
		seen.lock, seen.color = hold.Active(now.Mono), hold.Over(s.state.Color(now.Mono), now.Mono)
		s.shedding = s.shedding.update(&s.state, now.Mono)
		seen.shedding = s.shedding
		s.meter.update(seen)
		seen.traffic = s.meter.last
	}
	old := s.cb.Status
	s.cb.Status, _ = wantedStatus(&s.cb, seen)
	return !equality.Semantic.DeepEqual(old, s.cb.Status)
}

// summary returns the color, when it began, and the conditions that are True.
func (s *scene) summary() string {
	words := []string{string(s.cb.Status.Color)}
	if s.problem == nil {
		words = append(words, s.cb.Status.Since.Sub(start).String())
	}
	for _, c := range s.cb.Status.Conditions {
		if c.Status == metav1.ConditionTrue {
			words = append(words, c.Type)
		}
	}
	return strings.Join(words, " ")
}

func want[V comparable](t *testing.T, what string, got, wanted V) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s is %v, want %v", what, got, wanted)
	}
}

func TestWantedStatus(t *testing.T) {
	down := &problem{v1alpha1.ReasonRedisUnavailable, "Redis refused the connection"}
	trip := func(s *scene) {
		s.step(circuit.Tripped, 10*sec)
		s.look(10 * sec)
	}
	for name, c := range map[string]struct {
		story func(*scene)
		at    time.Duration
		want  string
	}{
		"untouched":                          {func(*scene) {}, 5 * sec, "Green 0s Ready"},
		"tripped":                            {trip, 11 * sec, "Red 10s Ready Tripped"},
		"a Yellow that has only just begun":  {trip, 40*sec + sec/2, "Red 10s Ready Tripped"},
		"a lasting Yellow dates from a trip": {trip, 42 * sec, "Yellow 10s Ready Tripped"},
		"so does Red after a failed probe":   {func(s *scene) { trip(s); s.look(42 * sec); s.step(circuit.RecoveryFailed, 43*sec) }, 44 * sec, "Red 10s Ready Tripped"},
		"recovered":                          {func(s *scene) { trip(s); s.step(circuit.Recovered, 41*sec) }, 50 * sec, "Green 41s Ready"},
		"a whole outage between two looks":   {func(s *scene) { s.step(circuit.Tripped, sec); s.step(circuit.Recovered, 32*sec) }, 50 * sec, "Green 32s Ready"},
		"a Red lock":                         {func(s *scene) { s.lock(&v1alpha1.Lock{Color: "Red"}); s.look(7 * sec) }, 20 * sec, "Red 7s Ready"},
		"a Green lock over a trip":           {func(s *scene) { trip(s); s.lock(&v1alpha1.Lock{Color: "Green"}) }, 20 * sec, "Green 20s Ready Tripped"},
		"a lock that ends over a trip": {func(s *scene) {
			trip(s)
			s.lock(&v1alpha1.Lock{Color: "Green", Until: "2027-03-01T04:00:25Z"})
			s.look(20 * sec)
		}, 26 * sec, "Red 10s Ready Tripped"},
		"a lock that is lifted":          {func(s *scene) { s.lock(&v1alpha1.Lock{Color: "Red"}); s.look(sec); s.lock(nil) }, 9 * sec, "Green 9s Ready"},
		"Redis is down":                  {func(s *scene) { s.problem = down }, sec, "Unknown Ready"},
		"an edit while Redis is down":    {func(s *scene) { s.problem = down; s.cb.Generation++ }, sec, "Unknown Reconciling"},
		"Redis is back during an outage": {func(s *scene) { trip(s); s.problem = down; s.look(12 * sec); s.problem = nil }, 20 * sec, "Red 10s Ready Tripped"},
		"another cluster's prefix":       {func(s *scene) { s.problem = &problem{v1alpha1.ReasonPrefixTaken, "taken"} }, sec, "Unknown Stalled"},
		"an isolated node":               {func(s *scene) { s.isolate("a") }, sec, "Green 0s Ready NodesIsolated"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "30s")
			s.look(0)
			c.story(s)
			s.look(c.at)
			want(t, "the status", s.summary(), c.want)
			want(t, "a change on the same facts", s.look(c.at), false)
		})
	}
}

func TestStatusShowsTheLockInForce(t *testing.T) {
	s := newScene(t, "30s")
	s.cb.Spec.Lock = &v1alpha1.Lock{Color: "Red", Reason: "manifest"}
	s.cb.Spec.EmergencyLock = &v1alpha1.Lock{Color: "Green", Reason: "emergency", Until: "2027-03-01 04:00:10+0000"}
	for when, lock := range map[time.Duration]*v1alpha1.Lock{0: s.cb.Spec.EmergencyLock, time.Minute: s.cb.Spec.Lock} {
		s.look(when)
		want(t, "the lock", *s.cb.Status.Lock, *lock)
		want(t, "the color", s.cb.Status.Color, lock.Color)
	}
}

func TestQuickProbesLeaveStatusAlone(t *testing.T) {
	for coolOff, writes := range map[v1alpha1.Duration]int{"": 0, "100ms": 0, "4s": 0, "10s": 20} {
		s := newScene(t, coolOff)
		s.step(circuit.Tripped, 0)
		s.look(0)
		changes, period := 0, s.state.Last.CoolOff+50*time.Millisecond
		for when := period; when <= 20*period; when += period {
			want(t, "a change as the cool-off ends", s.look(when-time.Millisecond) && writes == 0, false)
			if s.step(circuit.RecoveryFailed, when); s.look(when) {
				changes++
			}
			want(t, "the status", s.summary(), "Red 0s Ready Tripped")
		}
		want(t, fmt.Sprint("the changes at a cool-off of ", coolOff), changes, writes)
	}
}

func TestARuleNameFromRedisCannotSpoilAStatus(t *testing.T) {
	for rule, reason := range map[string]string{"MyRule2": "MyRule2", "my rule": "Tripped", "": "Tripped"} {
		s := newScene(t, "30s")
		s.step(circuit.Tripped, 0)
		s.state.LastTrip.Cause.Rule = rule
		s.look(0)
		want(t, "the reason of "+rule, meta.FindStatusCondition(s.cb.Status.Conditions, v1alpha1.ConditionTripped).Reason, reason)
	}
}

func TestClocksInStatus(t *testing.T) {
	off := func(d time.Duration) protocol.Clock {
		return protocol.Clock{Verdict: skew.Skewed, Offset: skew.Offset{Value: d}}
	}
	inSync := protocol.Clock{Verdict: skew.InSync}
	for _, c := range []struct {
		clocks         map[string]protocol.Clock
		column, reason string
	}{
		{nil, "unknown", v1alpha1.ReasonNoMeasurement},
		{map[string]protocol.Clock{"a": inSync}, "none", v1alpha1.ReasonClocksInSync},
		{map[string]protocol.Clock{"a": inSync, "b": off(time.Minute)}, "b +1m0s", v1alpha1.ReasonNodeClockSkewed},
		{map[string]protocol.Clock{"a": off(-time.Minute), "b": off(time.Minute)}, "a -1m0s and 1 more", v1alpha1.ReasonNodeClockSkewed},
		{map[string]protocol.Clock{"a": off(time.Minute), "b": off(time.Minute)}, "Redis -1m0s", v1alpha1.ReasonRedisClockSkewed},
	} {
		s := newScene(t, "30s")
		s.fleet.clocks = c.clocks
		s.look(0)
		want(t, "the column", s.cb.Status.Skew, c.column)
		want(t, "the reason", meta.FindStatusCondition(s.cb.Status.Conditions, v1alpha1.ConditionClockSkewed).Reason, c.reason)
	}
}

func TestRecallFromStatus(t *testing.T) {
	for name, c := range map[string]struct {
		story []circuit.Kind
		at    time.Duration
		color circuit.Color
		// left is the cool-off that remains.
		left time.Duration
	}{
		"never tripped":             {nil, time.Minute, circuit.Green, 0},
		"recovered":                 {[]circuit.Kind{circuit.Tripped, circuit.Recovered}, time.Minute, circuit.Green, 0},
		"Red":                       {[]circuit.Kind{circuit.Tripped}, 10 * time.Second, circuit.Red, 20 * time.Second},
		"the cool-off has ended":    {[]circuit.Kind{circuit.Tripped}, time.Hour, circuit.Yellow, 0},
		"Redis's clock is far back": {[]circuit.Kind{circuit.Tripped}, -30 * time.Minute, circuit.Red, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "30s")
			s.cb.Annotations = map[string]string{v1alpha1.ResetAnnotation: "handled"}
			for _, kind := range c.story {
				s.step(kind, 0)
			}
			s.look(0)
			var m memory
			now := at(c.at)
			m.recall(&s.cb, s.spec(), now)
			state := &m.mirror.State
			want(t, "the color", state.Color(now.Mono), c.color)
			want(t, "the cool-off left", max(0, state.WaitEnds.Sub(now.Mono)), c.left)
			want(t, "trips", state.Trips, s.state.Trips)
			want(t, "the cause", state.LastTrip.Cause.Counts, s.state.LastTrip.Cause.Counts)
			want(t, "the reset", state.ResetID, store.Digest("handled"))
		})
	}
}
