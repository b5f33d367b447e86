package circuit_test

import (
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

func TestEmptySpecTakesEveryDefault(t *testing.T) {
	spec, err := circuit.Spec{}.Resolve()
	equal(t, "the error", err, nil)
	equal(t, "the config", spec.Config, circuit.Config{
		MinimumNodes: 2,
		Recovery:     circuit.Recovery{Successes: 1, ConcurrentProbes: 1, ProbeTimeout: 30 * sec},
	})
	equal(t, "the skew tolerance", spec.SkewTolerance, 5*sec)
	equal(t, "having no lock, and checking clocks", spec.Lock == nil && spec.KeyLocks == nil && !spec.SkewDisabled, true)
	equal(t, "being automatic", spec.Automatic() && spec.Recovery.Automatic(), true)
	equal(t, "the span", spec.Span(), time.Minute)
	equal(t, "resolved again, it", *resolve(t, spec.Config), spec.Config)
}

func TestAListedRuleTakesItsDefaults(t *testing.T) {
	for given, want := range map[circuit.Trip]circuit.Trip{
		{Failures: 10}: {Failures: 10},
		{FailureRate: circuit.FailureRate{MinimumCalls: 5}}:   {FailureRate: circuit.FailureRate{Percent: 50, MinimumCalls: 5}},
		{SlowCallRate: circuit.SlowCallRate{SlowerThan: sec}}: {SlowCallRate: circuit.SlowCallRate{Percent: 50, SlowerThan: sec, MinimumCalls: 20}},
	} {
		equal(t, "trip", resolve(t, circuit.Config{Trip: given}).Trip, want)
	}
}

func TestForNeedsAListedRule(t *testing.T) {
	_, err := circuit.Config{Trip: circuit.Trip{For: sec}}.Resolve()
	equal(t, "naming the field", err != nil && strings.Contains(err.Error(), "trip.for"), true)
}

// limits checks that a field takes both ends of its range, and is refused by name
// beyond them.
func limits[V int | time.Duration](t *testing.T, name string, low, high V, field func(*circuit.Spec) *V) {
	t.Helper()
	for _, value := range []V{-1, low - 1, low, high, high + 1} {
		if value == 0 {
			continue // it stands for the default
		}
		var spec circuit.Spec
		spec.Trip.SlowCallRate.SlowerThan, spec.Recovery.CoolOff = sec, sec
		*field(&spec) = value
		_, err := spec.Resolve()
		if valid := low <= value && value <= high; valid != (err == nil) || !valid && !strings.Contains(err.Error(), name+" is ") {
			t.Errorf("%s of %v: %v", name, value, err)
		}
	}
}

func TestFieldOutOfRangeIsRefusedByName(t *testing.T) {
	const day, billion = 24 * time.Hour, 1_000_000_000
	type spec = circuit.Spec
	limits(t, "window", sec, day, func(s *spec) *time.Duration { return &s.Window })
	limits(t, "minimumNodes", 1, 10_000, func(s *spec) *int { return &s.MinimumNodes })
	limits(t, "trip.consecutiveFailures", 1, billion, func(s *spec) *int { return &s.Trip.ConsecutiveFailures })
	limits(t, "trip.failures", 1, billion, func(s *spec) *int { return &s.Trip.Failures })
	limits(t, "trip.failureRate.percent", 1, 100, func(s *spec) *int { return &s.Trip.FailureRate.Percent })
	limits(t, "trip.failureRate.minimumCalls", 1, billion, func(s *spec) *int { return &s.Trip.FailureRate.MinimumCalls })
	limits(t, "trip.slowCallRate.percent", 1, 100, func(s *spec) *int { return &s.Trip.SlowCallRate.Percent })
	limits(t, "trip.slowCallRate.minimumCalls", 1, billion, func(s *spec) *int { return &s.Trip.SlowCallRate.MinimumCalls })
	limits(t, "trip.slowCallRate.slowerThan", ms, day, func(s *spec) *time.Duration { return &s.Trip.SlowCallRate.SlowerThan })
	limits(t, "recovery.coolOff", 100*ms, day, func(s *spec) *time.Duration { return &s.Recovery.CoolOff })
	limits(t, "recovery.maxCoolOff", sec, day, func(s *spec) *time.Duration { return &s.Recovery.MaxCoolOff })
	limits(t, "recovery.rampUp", 100*ms, day, func(s *spec) *time.Duration { return &s.Recovery.RampUp })
	limits(t, "trip.for", 1, day, func(s *spec) *time.Duration { return &s.Trip.For })
	limits(t, "recovery.successes", 1, 1000, func(s *spec) *int { return &s.Recovery.Successes })
	limits(t, "recovery.allowedFailures", 0, 1000, func(s *spec) *int { return &s.Recovery.AllowedFailures })
	limits(t, "recovery.concurrentProbes", 1, 100, func(s *spec) *int { return &s.Recovery.ConcurrentProbes })
	limits(t, "recovery.probeTimeout", 100*ms, day, func(s *spec) *time.Duration { return &s.Recovery.ProbeTimeout })
	limits(t, "clockSkew.tolerance", 100*ms, day, func(s *spec) *time.Duration { return &s.SkewTolerance })
}

func TestEveryFaultOfASpecIsNamedAtOnce(t *testing.T) {
	spec := circuit.Spec{Lock: &circuit.Lock{Color: circuit.Yellow}}
	spec.MinimumNodes, spec.Trip.SlowCallRate.Percent = -5, 80
	_, err := spec.Resolve()
	for _, field := range []string{"lock.color", "minimumNodes", "slowerThan"} {
		if err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s is not named in: %v", field, err)
		}
	}
}
