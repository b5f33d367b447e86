package circuit_test

import (
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// tripped returns a state that tripped at the start, and is Yellow from 5 s.
func tripped(c *circuit.Config) circuit.State {
	s, _ := circuit.State{}.Trip(c, circuit.Cause{Rule: "Failures", Counts: circuit.Counts{Failures: 7}}, "first", moment(0))
	return s
}

func probed(c *circuit.Config, s circuit.State, id uint64, outcome circuit.Outcome, now time.Duration) circuit.State {
	s, _ = s.Acquire(c, id, at(now))
	return s.Finish(c, id, circuit.ProbeResult{Author: "prober", Node: "node-a", Outcome: outcome}, moment(now))
}

func TestRecoveryRecordsItsAuthorProbesAndTimes(t *testing.T) {
	c := listed(t, circuit.Config{Recovery: circuit.Recovery{AllowedFailures: 1}})
	describe := func(s circuit.State, now time.Duration) (m circuit.Metadata) {
		s.Describe(&m, at(now))
		return m
	}
	s := tripped(c)
	want := circuit.Metadata{Trips: 1, BreachedAt: moment(0).Wall, RecoveryScheduledAfter: moment(5 * sec).Wall}
	equal(t, "Red", describe(s, sec), want)

	s = probed(c, s, 1, circuit.Failure, 6*sec)
	want.RecoveryStartedAt, want.ProbeFailures = moment(5*sec).Wall, 1
	equal(t, "Yellow", describe(s, 6*sec), want)

	s = probed(c, s, 2, circuit.Success, 7*sec)
	want.RecoveryScheduledAfter, want.RecoveredAt, want.ProbeFailures = time.Time{}, moment(7*sec).Wall, 0
	equal(t, "Green", describe(s, 7*sec), want)
	equal(t, "the last trip", s.LastTrip, tripped(c).Last)
	equal(t, "the recovery", s.Last, circuit.Transition{
		Epoch: 2, Kind: circuit.Recovered, Time: moment(7 * sec).Wall, Author: "prober",
		Cause: circuit.Cause{Rule: "Failures", Counts: circuit.Counts{Successes: 1, Failures: 1}},
	})
}

func TestNodeWhoseProbeFailedYieldsForASecond(t *testing.T) {
	c := listed(t, circuit.Config{})
	s := probed(c, tripped(c), 1, circuit.Failure, 5*sec) // Yellow again from 15 s
	equal(t, "that node yields", s.Yields(c, "node-a", at(16*sec-1)), true)
	equal(t, "another yields", s.Yields(c, "node-b", at(15*sec)), false)
	equal(t, "that node yields a second on", s.Yields(c, "node-a", at(16*sec)), false)
}

func TestCoolOffNeverOverflows(t *testing.T) {
	c := listed(t, circuit.Config{Recovery: circuit.Recovery{MaxCoolOff: circuit.MaxDuration}})
	s := tripped(c)
	for i := range 100 {
		s = probed(c, s, uint64(i), circuit.Failure, time.Duration(i+1)*circuit.MaxDuration)
	}
	equal(t, "failed recoveries", s.FailedRecoveries, 100)
	equal(t, "the cool-off", s.Last.CoolOff, circuit.MaxDuration)
}

func TestAutomaticProbesSlowDownWithTheOutagesAge(t *testing.T) {
	c := resolve(t, circuit.Config{})
	s, age := tripped(c), time.Duration(0)
	for id := uint64(0); age < 10*time.Minute; id++ {
		want := min(max(age/40, 100*ms), 2*sec)
		if wait := s.Last.CoolOff; (wait - want).Abs() > want/10 {
			t.Fatalf("%v into an outage it waits %v, want about %v", age, wait, want)
		}
		age += s.Last.CoolOff
		s = probed(c, s, id, circuit.Failure, age)
	}
}

func TestADependencysRetryAfterIsTheCoolOff(t *testing.T) {
	all, mixed := circuit.Counts{Failures: 9, ConsecutiveFailures: 9}, circuit.Counts{Successes: 9, Failures: 90, ConsecutiveFailures: 2}
	for name, tc := range map[string]struct {
		recovery    circuit.Recovery
		counts      circuit.Counts
		asked, want time.Duration
	}{
		"automatic":          {circuit.Recovery{}, all, 7 * sec, 7 * sec},
		"up to five minutes": {circuit.Recovery{CoolOff: sec}, all, time.Hour, 5 * time.Minute},
		"or maxCoolOff":      {circuit.Recovery{MaxCoolOff: 20 * time.Minute}, all, time.Hour, 20 * time.Minute},
		"at least 100 ms":    {circuit.Recovery{CoolOff: sec}, all, ms, 100 * ms},
		"among successes":    {circuit.Recovery{CoolOff: sec}, mixed, time.Minute, sec},
	} {
		c := resolve(t, circuit.Config{Recovery: tc.recovery})
		s, _ := circuit.State{}.Trip(c, circuit.Cause{Rule: circuit.RuleFailureRate, Counts: tc.counts, RetryAfter: tc.asked}, "pod", moment(0))
		equal(t, name, s.Last.CoolOff, tc.want)
	}
}

func TestRampUpRaisesTheShareInSteps(t *testing.T) {
	c := listed(t, circuit.Config{Recovery: circuit.Recovery{RampUp: 30 * sec}})
	s, now, share := probed(c, tripped(c), 1, circuit.Success, 5*sec), at(5*sec), 0.0
	for ; s.Color(now) == circuit.Yellow; now = s.NextChange(now) {
		equal(t, "the share growing by a little", s.Share(now) > share && s.Share(now) < share+0.05, true)
		share = s.Share(now)
	}
	equal(t, "the end of the ramp", now, at(35*sec))
}

func TestNextChangeIsTheNearestDeadline(t *testing.T) {
	c := listed(t, circuit.Config{})
	equal(t, "Green", new(circuit.State).NextChange(at(0)), circuit.Never)
	s := tripped(c)
	equal(t, "Red", s.NextChange(at(0)), at(5*sec))
	equal(t, "Yellow", s.NextChange(at(5*sec)), circuit.Never)
	s, _ = s.Acquire(c, 1, at(5*sec))
	equal(t, "probing", s.Probes.NextExpiry(at(6*sec)), at(35*sec))
	equal(t, "after the lease", s.Probes.NextExpiry(at(35*sec)), circuit.Never)
}

func TestGreenOutranksRedOnlyIfItSawTheTrip(t *testing.T) {
	c := listed(t, circuit.Config{})
	red, blank := tripped(c), circuit.State{Version: 99}
	setback := probed(c, red, 1, circuit.Failure, 5*sec)
	setback.Version += 99 // another history may have come further
	recovered := probed(c, red, 1, circuit.Success, 5*sec)
	again, _ := recovered.Trip(c, circuit.Cause{}, "first", moment(6*sec))
	order := []circuit.State{blank, red, setback, recovered, again}
	for i := range order {
		for j := range order {
			if got := order[i].Compare(&order[j]); (got < 0) != (i < j) || (got > 0) != (i > j) {
				t.Errorf("state %d compares to state %d as %d", i, j, got)
			}
		}
	}
}
