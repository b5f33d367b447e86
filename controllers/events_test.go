package controllers

import (
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

func reasons(events []event) string {
	var words []string
	for _, e := range events {
		words = append(words, e.reason)
	}
	return strings.Join(words, " ")
}

func TestAnOutageIsItsStartAndItsEnd(t *testing.T) {
	for _, c := range []struct {
		story string
		limit int
		want  string
	}{
		{"", 10, ""},
		{"Tripped", 10, "Tripped"},
		{"Tripped RecoveryFailed RecoveryFailed Recovered", 10, "Tripped Recovered"},
		{"Tripped Reset Tripped", 10, "Tripped Reset Tripped"},
		{"Tripped Recovered Tripped Recovered Tripped Reset", 2, "Tripped Reset"},
		{"Tripped Unheard", 10, "Tripped"},
	} {
		s := newScene(t, "30s")
		var log []store.Logged
		for _, kind := range strings.Fields(c.story) {
			s.step(circuit.Kind(kind), 0)
			log = append(log, store.Logged{Transition: s.state.Last})
		}
		events, rest := transitionEvents(log, &s.spec().Recovery, c.limit)
		want(t, "the Events of "+c.story, reasons(events), c.want)
		want(t, "the entries that leave the log after "+c.story, len(events)+len(rest), len(log))
	}
}

func TestAnHourOfFailedProbesIsFiveReminders(t *testing.T) {
	s := newScene(t, "1s")
	s.step(circuit.Tripped, 0)
	var ages []string
	var last string
	for when := time.Second; when <= time.Hour; when += time.Second {
		s.step(circuit.RecoveryFailed, when)
		if e, due := reminder(&s.state, at(when).Wall); due && e.id != last {
			last, ages = e.id, append(ages, strings.Fields(e.message)[3])
		}
	}
	want(t, "the reminders", strings.Join(ages, " "), "1m 15m 30m 45m 1h")
}

func TestTheEventsAndPriorityOfAStatusWrite(t *testing.T) {
	nothing := func(*scene) {}
	locked := func(s *scene) { s.lock(&v1alpha1.Lock{Color: "Red", Until: "2027-03-01T04:00:30Z"}) }
	isolated := func(nodes ...string) func(*scene) { return func(s *scene) { s.isolate(nodes...) } }
	tripped := func(s *scene) { s.step(circuit.Tripped, 0) }
	for name, c := range map[string]struct {
		before, after func(*scene)
		events        string
		priority      int
	}{
		"a lock":             {nothing, func(s *scene) { s.lock(&v1alpha1.Lock{Color: "Red"}) }, "Locked", asked},
		"a lock's end":       {locked, nothing, "Unlocked", asked},
		"an edit":            {nothing, func(s *scene) { s.cb.Generation++ }, "", asked},
		"a reset":            {nothing, func(s *scene) { s.cb.Annotations = map[string]string{v1alpha1.ResetAnnotation: "1"} }, "", asked},
		"a trip":             {nothing, tripped, "", alarm},
		"a recovery":         {tripped, func(s *scene) { s.step(circuit.Recovered, 0) }, "", recolor},
		"a cool-off's end":   {tripped, func(s *scene) { s.state.WaitEnds = at(0).Mono }, "", detail},
		"a client":           {nothing, func(s *scene) { s.fleet.pods = make([]pod, 1) }, "", detail},
		"an isolated node":   {nothing, isolated("a"), "NodesFailingAlone", detail},
		"the same node":      {isolated("a"), nothing, "", detail},
		"one more node":      {isolated("a"), isolated("a", "b"), "NodesFailingAlone", detail},
		"no node any more":   {isolated("a"), isolated(), "NoneIsolated", detail},
		"an outage of Redis": {nothing, func(s *scene) { s.problem = &problem{v1alpha1.ReasonRedisUnavailable, "down"} }, "", recolor},
		"a stall":            {nothing, func(s *scene) { s.problem = &problem{v1alpha1.ReasonPrefixTaken, "taken"} }, "PrefixTaken", recolor},
	} {
		s := newScene(t, "1h")
		c.before(s)
		s.look(0)
		old := s.cb.Status
		c.after(s)
		s.look(time.Minute)
		want(t, "the Events of "+name, reasons(statusEvents(&old, &s.cb, start)), c.events)
		want(t, "the priority of "+name, statusPriority(&old, &s.cb.Status), c.priority)
	}
}
