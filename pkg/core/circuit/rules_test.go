package circuit_test

import (
	"testing"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

func TestRuleIsMetAtItsThresholdAndNotBefore(t *testing.T) {
	type counts = circuit.Counts
	rate := circuit.Trip{FailureRate: circuit.FailureRate{Percent: 40, MinimumCalls: 10}}
	slow := circuit.Trip{SlowCallRate: circuit.SlowCallRate{Percent: 80, MinimumCalls: 10, SlowerThan: sec}}
	for _, c := range []struct {
		trip      circuit.Trip
		short, at counts
		rule      string
	}{
		{circuit.Trip{ConsecutiveFailures: 3}, counts{Failures: 99, ConsecutiveFailures: 2}, counts{ConsecutiveFailures: 3}, "ConsecutiveFailures"},
		{circuit.Trip{Failures: 10}, counts{Failures: 9, ConsecutiveFailures: 99}, counts{Failures: 10, Successes: 1e6}, "Failures"},
		{rate, counts{Failures: 9}, counts{Failures: 10}, "FailureRate"},
		{rate, counts{Successes: 601, Failures: 399}, counts{Successes: 6, Failures: 4}, "FailureRate"},
		{slow, counts{Successes: 9, SlowCalls: 9}, counts{Successes: 5, Failures: 5, SlowCalls: 8}, "SlowCallRate"},
		{slow, counts{Failures: 10, SlowCalls: 7}, counts{Successes: 10, SlowCalls: 8}, "SlowCallRate"},
		{circuit.Trip{ConsecutiveFailures: 5, FailureRate: circuit.FailureRate{Percent: 50}}, counts{Successes: 1, Failures: 18}, counts{Successes: 2, Failures: 18}, "FailureRate"},
		{circuit.Trip{ConsecutiveFailures: 5, FailureRate: circuit.FailureRate{Percent: 50}}, counts{ConsecutiveFailures: 4}, counts{Failures: 20, ConsecutiveFailures: 20}, "ConsecutiveFailures"},
	} {
		rules := resolve(t, circuit.Config{Trip: c.trip}).Trip.Rules()
		if rule, met := rules.Met(c.short); met {
			t.Errorf("%+v meets %s of %+v", c.short, rule, c.trip)
		}
		if rule, met := rules.Met(c.at); !met || rule != c.rule {
			t.Errorf("%+v meets %q of %+v, want %s", c.at, rule, c.trip, c.rule)
		}
	}
}

func TestOnlyASuccessThatReachesTheMinimumCanTrip(t *testing.T) {
	trip := circuit.Trip{FailureRate: circuit.FailureRate{Percent: 50, MinimumCalls: 4}}
	for counts, want := range map[circuit.Counts]bool{{Failures: 1}: false, {Failures: 2}: true, {Failures: 2, Successes: 3}: false} {
		equal(t, "whether a success can trip", trip.SuccessCanTrip(counts), want)
	}
}
