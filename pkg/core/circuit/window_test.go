package circuit_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

func TestStreakAgesOnlyUnderAWindow(t *testing.T) {
	for window, want := range map[time.Duration]circuit.Counts{
		0:           {Failures: 1, ConsecutiveFailures: 2},
		time.Minute: {Failures: 1, ConsecutiveFailures: 1},
	} {
		c := resolve(t, circuit.Config{Window: window})
		var l circuit.Window
		l.Fail(c, at(0))
		l.Slow(c, at(0))
		l.Fail(c, at(30*sec))
		equal(t, "just inside", l.Counts(c, at(time.Minute-1)), circuit.Counts{Failures: 2, SlowCalls: 1, ConsecutiveFailures: 2})
		equal(t, "a minute on", l.Counts(c, at(time.Minute)), want)
	}
}

func TestEachOutcomeEndsTheOthersRun(t *testing.T) {
	c := resolve(t, circuit.Config{})
	var l circuit.Window
	l.Fail(c, at(0))
	l.Succeed(c, 10_000, at(ms))
	equal(t, "consecutive successes", l.ConsecutiveSuccesses, 10_000)
	l.Fail(c, at(2*ms))
	equal(t, "consecutive successes", l.ConsecutiveSuccesses, 0)
	equal(t, "counts", l.Counts(c, at(2*ms)), circuit.Counts{Successes: 10_000, Failures: 2, ConsecutiveFailures: 1})
}

func TestWindowSlidesAndDoesNotStartAfresh(t *testing.T) {
	c := resolve(t, circuit.Config{Window: 10 * sec})
	var l circuit.Window
	for d := time.Duration(0); d < 10*sec; d += ms {
		l.Succeed(c, 1, at(d))
	}
	for range 900 {
		l.Fail(c, at(10*sec+ms))
	}
	equal(t, "counts", l.Counts(c, at(10*sec+ms)), circuit.Counts{Successes: 9000, Failures: 900, ConsecutiveFailures: 900})
}

func TestClearKeepsOnlyTheLastTimes(t *testing.T) {
	c := resolve(t, circuit.Config{})
	var l circuit.Window
	l.Succeed(c, 1, at(0))
	l.Fail(c, at(sec))
	l.Clear()
	a := l.Snapshot(c, at(sec))
	equal(t, "counts", a.Counts, circuit.Counts{})
	equal(t, "runs", len(a.Streak), 0)
	equal(t, "the last times", [2]circuit.Instant{a.LastSuccess, l.LastFailure}, [2]circuit.Instant{at(0), at(sec)})
}

func TestWideningTheWindowLosesNoCall(t *testing.T) {
	var l circuit.Window
	var now time.Duration
	for _, window := range []time.Duration{10 * sec, time.Hour} {
		c := resolve(t, circuit.Config{Window: window})
		for range 9 {
			now += c.BucketWidth()
			l.Succeed(c, 1, at(now))
		}
	}
	equal(t, "successes", l.Counts(&circuit.Config{Window: time.Hour}, at(now)).Successes, 18)
}

func TestAccountDatesItsOldestAndNewestBadCalls(t *testing.T) {
	c := resolve(t, circuit.Config{})
	var l circuit.Window
	l.Succeed(c, 1, at(0))
	l.Fail(c, at(10*sec))
	l.Succeed(c, 1, at(20*sec))
	l.Slow(c, at(20*sec))
	a := l.Snapshot(c, at(30*sec))
	equal(t, "the dates", [2]circuit.Instant{a.OldestBad, a.LastBad}, [2]circuit.Instant{at(10 * sec), at(20 * sec)})
}

func TestCallCountsForAllButATenthOfTheWindowAndNoLonger(t *testing.T) {
	c := resolve(t, circuit.Config{Window: 10 * sec})
	rapid.Check(t, func(t *rapid.T) {
		var l circuit.Window
		var now time.Duration
		var calls []time.Duration
		for _, pause := range rapid.SliceOfN(rapid.IntRange(0, 30), 20, 60).Draw(t, "pauses") {
			now += time.Duration(pause) * 100 * ms
			l.Succeed(c, 1, at(now))
			calls = append(calls, now)
			var least, most int64
			for _, call := range calls {
				if now-call <= 9*sec {
					least++
				}
				if now-call < 10*sec {
					most++
				}
			}
			if got := l.Counts(c, at(now)).Successes; got < least || got > most {
				t.Fatalf("at %v it counts %d calls, want %d to %d", now, got, least, most)
			}
		}
	})
}

func TestLongStreakStaysSmallAndNoFailureLooksNewer(t *testing.T) {
	c := resolve(t, circuit.Config{})
	rapid.Check(t, func(t *rapid.T) {
		var l circuit.Window
		now := at(0)
		var failures []circuit.Instant
		for _, pause := range rapid.SliceOfN(rapid.IntRange(0, 1000), circuit.MaxRuns+1, 60).Draw(t, "pauses") {
			now = now.Add(time.Duration(pause) * ms)
			l.Fail(c, now)
			failures = append(failures, now)
		}
		streak := l.Snapshot(c, now).Streak
		equal(t, "the number of runs", len(streak), circuit.MaxRuns)
		for _, run := range streak {
			equal(t, "a run's date", run.At, failures[0])
			failures = failures[run.N:]
		}
		equal(t, "failures in no run", len(failures), 0)
	})
}
