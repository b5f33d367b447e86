package library_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func retryAfter(t *testing.T, p *lab.Pod) time.Duration {
	t.Helper()
	_, err := p.Allow(t.Context())
	var open *breaker.OpenError
	if !errors.As(err, &open) {
		t.Fatalf("Allow returned %v, want an OpenError", err)
	}
	return open.RetryAfter()
}

func TestAgeingNeverEndsRed(t *testing.T) {
	t.Parallel()
	config := threeInARow(forever)
	config.Window = time.Second
	f := newFleet(t, config)
	a, b := f.pod("node-a"), f.pod("node-b")
	alone := inMemory(t, config)
	alone.Fail(3)
	f.trip(a, b)
	lab.Consistently(t, 2500*time.Millisecond, lab.All(breaker.Red, a, b, alone))
}

func TestACoolOffDoublesToItsMaximum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := inMemory(t, lab.FiveInARow(0))
		p.Fail(5)
		for _, seconds := range []int{5, 10, 20, 40, 60, 60} {
			coolOff := time.Duration(seconds) * time.Second
			want(t, "the cool-off", retryAfter(t, p), coolOff)
			time.Sleep(coolOff - time.Nanosecond)
			want(t, "the color", p.Color(), breaker.Red)
			time.Sleep(time.Nanosecond)
			want(t, "the color", p.Color(), breaker.Yellow)
			p.Fail(1)
		}
		time.Sleep(time.Minute)
		p.Succeed(1)
		p.Fail(5)
		want(t, "the cool-off after a recovery", retryAfter(t, p), 5*time.Second)
	})
}

func TestABurstInYellowSendsOnlyTheAllowedProbes(t *testing.T) {
	t.Parallel()
	for _, slots := range []int{1, 3} {
		config := threeInARow(200 * time.Millisecond)
		config.Recovery.ConcurrentProbes, config.Recovery.ProbeTimeout = slots, forever
		f := newFleet(t, config)
		pods := f.pods(5)
		f.trip(pods...)
		lab.Eventually(t, lab.All(breaker.Yellow, pods...))

		var reached atomic.Int64
		var running sync.WaitGroup
		finish := make(chan struct{})
		burst := func() {
			var answered sync.WaitGroup
			for i := range 500 {
				answered.Add(1)
				running.Go(func() {
					if pods[i%5].Do(t.Context(), func(context.Context) error {
						reached.Add(1)
						answered.Done()
						<-finish
						return nil
					}) != nil {
						answered.Done()
					}
				})
			}
			answered.Wait()
		}
		// On a busy machine a burst's leases can take longer than a call waits.
		lab.Eventually(t, func() error {
			burst()
			return lab.Equal("having every slot taken", reached.Load() >= int64(slots), true)
		})
		burst()
		want(t, "calls that reached the dependency", reached.Load(), int64(slots))
		close(finish)
		running.Wait()
		lab.Eventually(t, lab.All(breaker.Green, pods...))
	}
}

func TestAnIgnoredProbeFreesItsSlot(t *testing.T) {
	t.Parallel()
	config := threeInARow(100 * time.Millisecond)
	config.Recovery.ProbeTimeout = forever
	f := newFleet(t, config)
	a, b := f.pod("node-a"), f.pod("node-b")
	f.trip(a, b)
	a.Probe(breaker.Ignore(lab.ErrDown))
	want(t, "the color", a.Color(), breaker.Yellow)
	b.Probe(nil)
	lab.Eventually(t, lab.All(breaker.Green, a, b))
}

func TestAHungProbeLosesItsSlotButItsResultCounts(t *testing.T) {
	t.Parallel()
	config := threeInARow(100 * time.Millisecond)
	config.Recovery.ProbeTimeout, config.Recovery.Successes = time.Second, 2
	f := newFleet(t, config)
	a, b := f.pod("node-a"), f.pod("node-b")
	f.trip(a, b)
	asked := time.Now()
	hung := a.Lease()
	b.Probe(nil)
	if waited := time.Since(asked); waited < time.Second {
		t.Fatalf("a second probe began after %v", waited)
	}
	want(t, "the color after one good probe", b.Color(), breaker.Yellow)
	hung.Done(nil)
	lab.Eventually(t, lab.All(breaker.Green, a, b))
}

func TestAnotherPodProbesWhenTheProbersDies(t *testing.T) {
	t.Parallel()
	config := threeInARow(100 * time.Millisecond)
	config.Recovery.ProbeTimeout = time.Second
	f := newFleet(t, config)
	a, link := f.proxied("node-a")
	b := f.pod("node-b")
	f.trip(a, b)
	a.Lease()
	link.Cut()
	b.Probe(nil)
	lab.Eventually(t, lab.All(breaker.Green, b))
}

func TestOneBadProbeMeansANewCoolOff(t *testing.T) {
	t.Parallel()
	f := newFleet(t, breaker.Config{
		Trip:     breaker.Trip{FailureRate: breaker.FailureRate{Percent: 50, MinimumCalls: 20}},
		Recovery: breaker.Recovery{CoolOff: 300 * time.Millisecond, MaxCoolOff: forever},
	})
	a, b := f.pod("node-a"), f.pod("node-b")
	a.Fail(20)
	f.awaitTrips(1, a, b)
	probe := a.Lease()
	failed := time.Now()
	probe.Done(lab.ErrDown)

	// Its node also lets the other go first.
	a.Lease()
	if waited := time.Since(failed); waited < 600*time.Millisecond+time.Second {
		t.Fatalf("the node whose probe failed probed again after %v", waited)
	}
	want(t, "the cool-off", f.State().Last.CoolOff, 600*time.Millisecond)
	want(t, "trips", f.State().Trips, 1)
}

func TestAllowedFailures(t *testing.T) {
	t.Parallel()
	config := threeInARow(100 * time.Millisecond)
	config.Recovery.Successes, config.Recovery.AllowedFailures = 2, 1
	f := newFleet(t, config)
	a, b := f.pod("node-a"), f.pod("node-b")
	f.trip(a, b)
	a.Probe(nil)
	b.Probe(lab.ErrDown)
	lab.Eventually(t, func() error {
		m := a.Metadata()
		return lab.Equal("color and probes", [3]int{int(m.Color), m.ProbeSuccesses, m.ProbeFailures}, [3]int{int(breaker.Yellow), 1, 1})
	})
	a.Probe(nil)
	lab.Eventually(t, lab.All(breaker.Green, a, b))
}

func TestLateFailuresAndNewPodsDoNotMoveTheDeadline(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a := f.pod("node-a")
	var calls [6]breaker.Permit
	for i := range calls {
		calls[i] = a.Lease()
	}
	for i := range 5 {
		calls[i].Done(lab.ErrDown)
	}
	f.awaitTrips(1, a)
	tripped := time.Now()
	for range 3 {
		time.Sleep(200 * time.Millisecond)
		calls[5].Done(lab.ErrDown)
		most := forever - time.Since(tripped) + 150*time.Millisecond // the slack is the reply's way back
		fresh := f.launch(lab.PodSpec{Node: "node-b"})
		for _, p := range []*lab.Pod{a, fresh} {
			if left := retryAfter(t, p); left > most+time.Since(tripped)/2 || left < forever-lab.Patience {
				t.Fatalf("%s has %v of the cool-off left, want about %v", p.Node, left, most)
			}
		}
		want(t, "the deadline", fresh.Metadata().RecoveryScheduledAfter, a.Metadata().RecoveryScheduledAfter)
	}
	want(t, "the version", f.State().Version, 1)
}

func TestAGoodProbeRacingLateFailuresLeavesNoRedWithoutADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := inMemory(t, threeInARow(time.Second))
		for range 10_000 {
			late := [...]breaker.Permit{p.Lease(), p.Lease(), p.Lease()}
			p.Fail(3)
			want(t, "the cool-off", retryAfter(t, p), time.Second)
			time.Sleep(time.Second)
			want(t, "the color", p.Color(), breaker.Yellow)
			var race sync.WaitGroup
			for i := range late {
				race.Go(func() { late[i].Done(lab.ErrDown) })
			}
			p.Succeed(1)
			race.Wait()
			want(t, "the color", p.Color(), breaker.Green)
		}
	})
}
