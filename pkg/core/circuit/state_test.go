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
	p := circuit.Probe{ID: id, Epoch: s.Last.Epoch, Holder: "prober", Node: "node-a", Outcome: outcome}
	s, _ = s.Acquire(c, p, at(now))
	s, _ = s.Finish(c, p, moment(now))
	return s
}

func TestRecoveryRecordsItsAuthorProbesAndTimes(t *testing.T) {
	c := resolve(t, circuit.Config{Recovery: circuit.Recovery{AllowedFailures: 1}})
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
	c := resolve(t, circuit.Config{})
	s := probed(c, tripped(c), 1, circuit.Failure, 5*sec) // Yellow again from 15 s
	equal(t, "that node yields", s.Yields("node-a", at(16*sec-1)), true)
	equal(t, "another yields", s.Yields("node-b", at(15*sec)), false)
	equal(t, "that node yields a second on", s.Yields("node-a", at(16*sec)), false)
}

func TestCoolOffNeverOverflows(t *testing.T) {
	c := resolve(t, circuit.Config{Recovery: circuit.Recovery{MaxCoolOff: circuit.MaxDuration}})
	s := tripped(c)
	for i := range 100 {
		s = probed(c, s, uint64(i), circuit.Failure, time.Duration(i+1)*circuit.MaxDuration)
	}
	equal(t, "setbacks", s.Setbacks, 100)
	equal(t, "the cool-off", s.Last.CoolOff, circuit.MaxDuration)
}

func TestStateRemembersOnlyTheNewestProbes(t *testing.T) {
	c := resolve(t, circuit.Config{Recovery: circuit.Recovery{Successes: 1000}})
	s := tripped(c)
	for id := range uint64(300) {
		s = probed(c, s, id, circuit.Success, 5*sec)
	}
	equal(t, "good probes", s.ProbeSuccesses, 300)
	equal(t, "probes remembered", len(s.Counted), circuit.MaxCounted)
	equal(t, "the oldest of them", s.Counted[0], 300-circuit.MaxCounted)
}

func TestNextChangeIsTheNearestDeadline(t *testing.T) {
	c := resolve(t, circuit.Config{})
	equal(t, "Green", new(circuit.State).NextChange(at(0)), circuit.Never)
	s := tripped(c)
	equal(t, "Red", s.NextChange(at(0)), at(5*sec))
	equal(t, "Yellow", s.NextChange(at(5*sec)), circuit.Never)
	s, _ = s.Acquire(c, circuit.Probe{ID: 1, Epoch: s.Last.Epoch}, at(5*sec))
	equal(t, "probing", s.NextChange(at(6*sec)), at(35*sec))
	equal(t, "after the lease", s.NextChange(at(35*sec)), circuit.Never)
}

func TestGreenOutranksRedOnlyIfItSawTheTrip(t *testing.T) {
	c := resolve(t, circuit.Config{})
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

func TestOnlyTheFirstSightOfADeadlineCounts(t *testing.T) {
	known := tripped(resolve(t, circuit.Config{}))
	known.Leases = []circuit.Lease{{ID: 1, Until: at(35 * sec)}}
	read := known // after a step of Redis's clock
	read.RetryAt, read.Leases = at(time.Hour), []circuit.Lease{{ID: 1, Until: at(time.Hour)}, {ID: 2, Until: at(40 * sec)}}

	kept := read.KeepDeadlines(&known)
	equal(t, "the deadlines", [3]circuit.Instant{kept.RetryAt, kept.Leases[0].Until, kept.Leases[1].Until}, [3]circuit.Instant{at(5 * sec), at(35 * sec), at(40 * sec)})
	equal(t, "the lease of the state that was read", read.Leases[0].Until, at(time.Hour))
	read.Last.Epoch++
	equal(t, "a new Red's deadline", read.KeepDeadlines(&known).RetryAt, at(time.Hour))
}
