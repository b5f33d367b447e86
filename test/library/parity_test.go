package library_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// These tests hold a breaker on Redis and one in memory to the same result.

// inBoth runs a test on two pods of a fleet, and on a pod in memory that stands for both.
func inBoth(t *testing.T, config breaker.Config, test func(t *testing.T, a, b *lab.Pod), opts ...breaker.Option) {
	t.Run("on Redis", func(t *testing.T) {
		t.Parallel()
		f := newFleet(t, config)
		test(t, f.start(lab.PodSpec{Node: "node-a", Options: opts}), f.start(lab.PodSpec{Node: "node-b", Options: opts}))
	})
	t.Run("in memory", func(t *testing.T) {
		t.Parallel()
		p := inMemory(t, config, opts...)
		test(t, p, p)
	})
}

func TestANewerProbeOutweighsOneThatTimedOut(t *testing.T) {
	t.Parallel()
	config := threeInARow(100 * time.Millisecond)
	config.Recovery.ProbeTimeout = time.Second
	inBoth(t, config, func(t *testing.T, a, b *lab.Pod) {
		a.Fail(3)
		lab.Eventually(t, func() error { return lab.Equal("trips", b.Metadata().Trips, 1) })
		lab.Eventually(t, lab.All(breaker.Yellow, a, b))
		older := a.Lease()
		newer := b.Lease()
		older.Done(lab.ErrDown)
		lab.Consistently(t, 300*time.Millisecond, lab.All(breaker.Yellow, a, b))
		newer.Done(nil)
		lab.Eventually(t, lab.All(breaker.Green, a, b))
	})
}

func TestASuccessThatCompletesTheMinimumOfCallsTrips(t *testing.T) {
	t.Parallel()
	config := threeInARow(forever)
	config.Trip = breaker.Trip{FailureRate: breaker.FailureRate{Percent: 50, MinimumCalls: 3}}
	inBoth(t, config, func(t *testing.T, a, b *lab.Pod) {
		a.Fail(2)
		a.Succeed(1)
		lab.Must(t, a.Rejects())
		lab.Eventually(t, lab.All(breaker.Red, a, b))
	})
}

// nosyError uses the breaker that is looking at it.
type nosyError struct{ pod *lab.Pod }

func (e nosyError) Error() string { return e.pod.Stats().Color.String() }

func (e nosyError) FailureClass() string { return e.pod.Metadata().Color.String() + e.Error() }

func TestErrorsThatUseTheBreakerAndRulesThatExitHangNothing(t *testing.T) {
	t.Parallel()
	var asked atomic.Bool
	exits := breaker.WithTripRule("Exits", func(breaker.Metadata) bool {
		asked.Store(true)
		runtime.Goexit()
		return true
	})
	twice := breaker.WithTripRule("Twice", func(m breaker.Metadata) bool { return m.Failures >= 2 })
	config := threeInARow(forever)
	inBoth(t, config, func(t *testing.T, a, b *lab.Pod) {
		a.Run(2, nosyError{a})
		lab.Eventually(t, lab.All(breaker.Red, a, b)) // by the rule after the one that exits
		want(t, "the rule that exits having been asked", asked.Load(), true)
		lab.Must(t, a.Client.Close())
	}, exits, twice, breaker.WithErrorText())
}
