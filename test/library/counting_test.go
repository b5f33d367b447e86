package library_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

func cancelCalls(p *lab.Pod, n int) {
	for range n {
		ctx, cancel := context.WithCancel(context.Background())
		_ = p.Do(ctx, func(ctx context.Context) error {
			cancel()
			return ctx.Err()
		})
	}
}

// Each story brings one pod to the brink; one more failure then trips it.
func TestTripsOnTheVeryCallThatMeetsARule(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		trip  breaker.Trip
		brink func(*lab.Pod)
		rule  string
	}{
		"nine in ten fail, by streak": {lab.FiveInARow(0).Trip, func(p *lab.Pod) { p.Succeed(1); p.Fail(4) }, "ConsecutiveFailures"},
		"nine in ten fail, by count":  {breaker.Trip{Failures: 10}, func(p *lab.Pod) { p.Fail(9); p.Succeed(1) }, "Failures"},
		"every other fails, by rate": {lab.FiveInARow(0).Trip, func(p *lab.Pod) {
			for range 9 {
				p.Succeed(1)
				p.Fail(1)
			}
			p.Succeed(1)
		}, "FailureRate"},
		"the minimum is reached": {breaker.Trip{FailureRate: breaker.FailureRate{Percent: 50, MinimumCalls: 20}}, func(p *lab.Pod) { p.Fail(19) }, "FailureRate"},
		"the rate is reached":    {breaker.Trip{FailureRate: breaker.FailureRate{Percent: 40, MinimumCalls: 10}}, func(p *lab.Pod) { p.Succeed(6); p.Fail(3) }, "FailureRate"},
		"a success ends a streak": {breaker.Trip{ConsecutiveFailures: 2}, func(p *lab.Pod) {
			p.Fail(1)
			p.Succeed(10_000)
			p.Fail(1)
		}, "ConsecutiveFailures"},
		"cancellations do not": {breaker.Trip{ConsecutiveFailures: 3}, func(p *lab.Pod) { p.Fail(2); cancelCalls(p, 100) }, "ConsecutiveFailures"},
	} {
		config := breaker.Config{Trip: tc.trip, Recovery: breaker.Recovery{CoolOff: forever}}
		t.Run(name+", in memory", func(t *testing.T) {
			p := inMemory(t, config)
			tc.brink(p)
			p.Fail(1)
			lab.Must(t, p.Rejects())
			lab.Eventually(t, func() error { return lab.Equal("transitions", len(p.Transitions()), 1) })
			want(t, "the rule", p.Transitions()[0].Rule, tc.rule)
		})
		t.Run(name+", shared", func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, config)
			a, b := f.pod("node-a"), f.pod("node-b")
			tc.brink(a)
			f.staysGreen(a, b)
			a.Fail(1)
			lab.Must(t, a.Rejects())
			lab.Eventually(t, b.Rejects)
			want(t, "the rule", f.State().LastTrip.Cause.Rule, tc.rule)
		})
	}
}

func TestPodsPoolTheirFailures(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		trip breaker.Trip
		pods int
	}{
		"ConsecutiveFailures": {breaker.Trip{ConsecutiveFailures: 3}, 3},
		"Failures":            {breaker.Trip{Failures: 100}, 100},
		"FailureRate":         {breaker.Trip{FailureRate: breaker.FailureRate{Percent: 50, MinimumCalls: 20}}, 20},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, breaker.Config{Trip: tc.trip, Recovery: breaker.Recovery{CoolOff: forever}})
			pods := f.pods(tc.pods + 1)
			for _, p := range pods[1:tc.pods] {
				p.Fail(1)
			}
			f.staysGreen(pods...)
			pods[0].Fail(1)
			lab.Eventually(t, lab.All(breaker.Red, pods...))
			cause := f.State().LastTrip.Cause
			want(t, "the rule", cause.Rule, name)
			want(t, "failures", cause.Failures, int64(tc.pods))
		})
	}
}

func TestAnotherPodsUnreportedSuccessesEndAStreak(t *testing.T) {
	t.Parallel()
	config := threeInARow(forever)
	config.Trip.ConsecutiveFailures = 2
	f := newFleet(t, config)
	a, b, c := f.pod("node-a"), f.pod("node-b"), f.pod("node-c")
	b.Succeed(1) // so that b's next report is a second away
	f.AwaitCalls(1, 0)
	a.Fail(1)
	b.Succeed(10_000)
	c.Fail(1)
	f.staysGreen(a, b, c)

	// They end only the streak before them.
	for _, p := range f.pods(2) {
		p.Try(lab.ErrDown)
	}
	lab.Eventually(t, b.Rejects)
}

func TestFailuresOfPodsThatHaveExitedStillCount(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	for range 3 {
		job := f.launch(lab.PodSpec{Node: "node-a"})
		job.Fail(1)
		lab.Must(t, job.Client.Close())
	}
	lab.Must(t, f.launch(lab.PodSpec{Node: "node-a"}).Rejects())
}

func TestTheWindowSlides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := inMemory(t, breaker.Config{Window: 10 * time.Second, Trip: breaker.Trip{FailureRate: breaker.FailureRate{Percent: 50}}})
		for range 10_000 {
			p.Succeed(1)
			time.Sleep(time.Millisecond)
		}
		p.Fail(900)
		m := p.Metadata()
		if rate := float64(m.Failures) / float64(m.Calls()); m.Color != breaker.Green || rate < 0.08 || rate > 0.10 {
			t.Fatalf("%v at a failure rate of %.3f, want Green at about 0.09", m.Color, rate)
		}
		time.Sleep(10 * time.Second)
		want(t, "calls a window later", p.Metadata().Calls(), 0)
	})
}

func TestAStreakAgesOnlyWithAWindow(t *testing.T) {
	for window, color := range map[time.Duration]breaker.Color{0: breaker.Red, time.Minute: breaker.Green} {
		synctest.Test(t, func(t *testing.T) {
			config := threeInARow(forever)
			config.Window = window
			p := inMemory(t, config)
			p.Fail(2)
			time.Sleep(2 * time.Minute)
			p.Fail(1)
			want(t, "the color", p.Color(), color)
		})
	}
}

func TestPooledFailuresAgeOut(t *testing.T) {
	t.Parallel()
	f := newFleet(t, breaker.Config{Window: time.Second, Trip: breaker.Trip{ConsecutiveFailures: 3, Failures: 3}})
	pods := f.pods(3)
	pods[0].Fail(1)
	pods[1].Fail(1)
	f.staysGreen(pods...)
	pods[2].Fail(1)
	f.staysGreen(pods...)
}

func TestRejectedCallsChangeNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a := f.pod("node-a")
	f.trip(a)
	before, version := a.Metadata(), f.State().Version
	for range 1000 {
		lab.Must(t, a.Rejects())
	}
	after := a.Metadata()
	want(t, "counts", after.Counts, before.Counts)
	want(t, "the deadline", after.RecoveryScheduledAfter, before.RecoveryScheduledAfter)
	want(t, "the version", f.State().Version, version)
	want(t, "stats", a.Stats(), breaker.Stats{Failures: 3, Rejected: 1000, Color: breaker.Red, Shared: true})
}

func TestCountsFromBeforeARecoveryAreGone(t *testing.T) {
	t.Parallel()
	config := threeInARow(100 * time.Millisecond)
	config.Trip.Failures = 3
	f := newFleet(t, config)
	a, b := f.pod("node-a"), f.pod("node-b")
	var late [3]breaker.Permit
	for i := range late {
		late[i] = b.Lease()
	}
	f.trip(a, b)
	a.Probe(nil)
	lab.Eventually(t, lab.All(breaker.Green, a, b))
	for i := range late {
		late[i].Done(lab.ErrDown)
	}
	a.Fail(1)
	f.staysGreen(a, b)
	f.AwaitCalls(0, 1)
}

func TestSlowCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := inMemory(t, breaker.Config{Trip: breaker.Trip{SlowCallRate: breaker.SlowCallRate{Percent: 50, SlowerThan: time.Second, MinimumCalls: 4}}, Recovery: lab.FiveInARow(0).Recovery})
		call := func(d time.Duration) {
			lab.Must(t, p.Do(t.Context(), func(context.Context) error { time.Sleep(d); return nil }))
		}
		call(time.Second)
		call(0)
		call(2 * time.Second)
		want(t, "counts", p.Metadata().Counts, breaker.Counts{Successes: 3, SlowCalls: 1})
		call(2 * time.Second)
		want(t, "the color", p.Color(), breaker.Red)

		time.Sleep(5 * time.Second)
		call(2 * time.Second)
		want(t, "the color after a slow probe", p.Color(), breaker.Red)
		time.Sleep(10 * time.Second)
		call(0)
		want(t, "the color after a quick probe", p.Color(), breaker.Green)
	})
}

func TestSlowCallsArePooled(t *testing.T) {
	t.Parallel()
	f := newFleet(t, breaker.Config{
		Trip:     breaker.Trip{SlowCallRate: breaker.SlowCallRate{Percent: 100, SlowerThan: time.Millisecond, MinimumCalls: 3}},
		Recovery: breaker.Recovery{CoolOff: forever},
	})
	pods := f.pods(3)
	for _, p := range pods {
		lab.Must(t, p.Do(t.Context(), func(context.Context) error { time.Sleep(5 * time.Millisecond); return nil }))
	}
	lab.Eventually(t, lab.All(breaker.Red, pods...))
	want(t, "the cause", f.State().LastTrip.Cause, circuit.Cause{Rule: "SlowCallRate", Counts: circuit.Counts{Successes: 3, SlowCalls: 3}})
}

func TestAProgramsOwnRuleSeesPooledCounts(t *testing.T) {
	t.Parallel()
	f := newFleet(t, breaker.Config{Trip: breaker.Trip{Failures: 1000}, Recovery: breaker.Recovery{CoolOff: forever}})
	rules := []breaker.Option{
		breaker.WithTripRule("Panics", func(breaker.Metadata) bool { panic("oops") }),
		breaker.WithTripRule("TwoFailures", func(m breaker.Metadata) bool { return m.Failures >= 2 }),
	}
	a, b := f.start(lab.PodSpec{Node: "node-a", Options: rules}), f.start(lab.PodSpec{Node: "node-b", Options: rules})
	a.Fail(1)
	b.Fail(1)
	lab.Eventually(t, lab.All(breaker.Red, a, b))
	want(t, "the rule", f.State().LastTrip.Cause.Rule, "TwoFailures")
}

func TestAnEditKeepsCountsAndState(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a, b := f.pod("node-a"), f.pod("node-b")
	// The lock's reason is only there to show that an edit has arrived.
	edit := func(change func(*circuit.Spec)) {
		f.Edit(change)
		f.Edit(func(s *circuit.Spec) { s.Lock = &circuit.Lock{Color: breaker.Red} })
		for _, p := range []*lab.Pod{a, b} {
			lab.Eventually(t, func() error { return lab.Equal("locked", p.Metadata().Lock != nil, true) })
		}
		f.Edit(func(s *circuit.Spec) { s.Lock = nil })
		for _, p := range []*lab.Pod{a, b} {
			lab.Eventually(t, func() error { return lab.Equal("locked", p.Metadata().Lock != nil, false) })
		}
	}
	a.Fail(2)
	edit(func(s *circuit.Spec) { s.Trip.ConsecutiveFailures = 10 })
	a.Fail(3)
	b.Fail(4)
	f.staysGreen(a, b)
	b.Fail(1)
	f.awaitTrips(1, a, b)

	deadline := a.Metadata().RecoveryScheduledAfter
	edit(func(s *circuit.Spec) { s.Recovery.CoolOff = 100 * time.Millisecond })
	lab.Consistently(t, 300*time.Millisecond, lab.All(breaker.Red, a, b))
	want(t, "the deadline", a.Metadata().RecoveryScheduledAfter, deadline)
}

// flaky deals out results that fail at the given rate, and never five in a row.
// Holding its lock through each call makes that the real order too.
type flaky struct {
	mu     sync.Mutex
	random *rand.Rand
	rate   float64
	streak int
	failed int64
}

func (d *flaky) call(p *lab.Pod) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.random.Float64() >= d.rate || d.streak == 4 {
		d.streak = 0
		p.Try(nil)
		return
	}
	d.streak++
	d.failed++
	p.Try(lab.ErrDown)
}

func TestBatchingCausesNoTrip(t *testing.T) {
	for name, tc := range map[string]struct {
		pods, calls int
		pause       time.Duration
		rate        float64
	}{
		"a cold burst of 200 at 5%": {200, 20, 0, 0.05},
		"a steady 100 at 2%":        {100, 40, 200 * time.Millisecond, 0.02},
		"a steady 30 at 20%":        {30, 100, 40 * time.Millisecond, 0.2},
	} {
		t.Run(name, func(t *testing.T) {
			config := lab.FiveInARow(0)
			if tc.rate > 0.1 { // chance alone could meet the rate rule here
				config.Trip.FailureRate = breaker.FailureRate{}
			}
			f := newFleet(t, config)
			pods := f.pods(tc.pods)
			dependency := &flaky{random: rand.New(rand.NewPCG(1, 2)), rate: tc.rate}
			var callers sync.WaitGroup
			for _, p := range pods {
				callers.Go(func() {
					for range tc.calls {
						time.Sleep(rand.N(2*tc.pause + 1))
						dependency.call(p)
					}
				})
			}
			callers.Wait()
			f.staysGreen()
			want(t, "shared trips", f.State().Trips, 0)
			if tc.rate < 0.1 { // else a pod may have had five in a row of its own
				f.AwaitCalls(int64(tc.pods*tc.calls)-dependency.failed, dependency.failed)
			}
		})
	}
}
