package keys_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

func TestOneFailureInEachPodTripsAKeyAndNothingElse(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 6)
	f.kill(dead)
	bystander := f.all[5] // it never called the key
	var open *breaker.OpenError
	if _, err := bystander.For(dead).Allow(t.Context()); !errors.As(err, &open) || open.Key != dead || open.Cause != breaker.CauseTripped || open.RetryAfter() < forever/2 {
		t.Fatalf("a call got %v", err)
	}
	lab.Must(t, errors.Join(lab.All(breaker.Green, f.all...)(), lab.All(breaker.Green, lab.On("healthy", f.all...)...)(), f.lists(dead)()))
	failing := bystander.FailingKeys()
	if len(failing) != 1 || failing[0].Key != dead || !failing[0].Shared || failing[0].Rule != "ConsecutiveFailures" || time.Since(failing[0].Since) > time.Minute {
		t.Errorf("the failing keys are %+v", failing)
	}
	lab.Eventually(t, func() error {
		authors := 0
		for _, p := range f.all[:5] {
			told := p.Transitions()
			if len(told) != 1 || told[0].Key != dead || told[0].Reason != breaker.ReasonTripped || !told[0].Shared {
				return fmt.Errorf("%s was told %+v", p.Node, told)
			}
			if told[0].Author {
				authors++
			}
		}
		return lab.Equal("the authors", authors, 1)
	})
	lab.Must(t, f.addPod().On(dead).Rejects()) // on its very first call
}

func TestAnyStringIsAKey(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 5)
	keys := []string{"", " ", "{other/breaker}:config", "a\x00b\xff\r\n", "*", "naïve 鍵", strings.Repeat("k", breaker.MaxKeyLength)}
	f.kill(keys...)
	lab.Must(t, f.lists(keys...)())
	lab.Must(t, lab.All(breaker.Green, f.all...)())
	f.Delete()
	lab.Must(t, lab.Equal("what is left", f.dataOfKeys(), ""))
}

func TestASuccessInAnotherPodEndsAKeysStreak(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 7)
	for i, p := range lab.On(dead, f.all...) {
		if time.Sleep(20 * time.Millisecond); i == 3 {
			p.Succeed(1) // which it has no cause to report
		} else {
			p.Fail(1)
		}
	}
	lab.Consistently(t, verdictTime, lab.All(breaker.Green, lab.On(dead, f.all...)...))
	for _, p := range lab.On(dead, f.all[:5]...) {
		p.Try(lab.ErrDown)
	}
	lab.Eventually(t, f.tripped(dead))
}

func TestARateRuleCountsTheSuccessesThatPodsHaveNotReported(t *testing.T) {
	f := newFleet(t, breaker.Config{Trip: breaker.Trip{FailureRate: breaker.FailureRate{Percent: 50, MinimumCalls: 6}}, Recovery: breaker.Recovery{CoolOff: forever}}, 5)
	pods := lab.On(dead, f.all...)
	pods[4].Succeed(10)
	for _, p := range pods[:4] {
		p.Fail(2)
	}
	lab.Consistently(t, verdictTime, lab.All(breaker.Green, pods...))
	for _, p := range pods[:3] {
		p.Fail(1)
	}
	lab.Eventually(t, f.tripped(dead))
}

func TestAnAutomaticKeyTripsOnFailuresOverTimeAndNotOnABlip(t *testing.T) {
	f := newFleet(t, breaker.Config{}, 6)
	for _, p := range lab.On("blip", f.all...) {
		p.Fail(1)
	}
	for _, p := range lab.On(dead, f.all...) {
		p.Try(lab.ErrDown)
		time.Sleep(100 * time.Millisecond)
	}
	lab.Eventually(t, f.tripped(dead))
	lab.Must(t, lab.Equal("the rule", f.FailingKeys()[dead].LastTrip.Cause.Rule, "Dead"))
	f.all[0].On(dead).Probe(nil)
	lab.Eventually(t, lab.All(breaker.Green, lab.On(dead, f.all...)...))
	lab.Must(t, f.lists()())
}

func TestHealthyKeysCostRedisNothing(t *testing.T) {
	f := newFleet(t, breaker.Config{}, 2)
	began, scripts := time.Now(), f.redis.Scripts()
	for range 20 { // enough for some to be watched
		for _, host := range hosts("up-", 1000) {
			f.all[0].On(host).Succeed(1)
		}
	}
	lab.Eventually(t, func() error { return lab.Equal("the parent's successes", f.all[0].Stats().Successes, 20_000) })
	time.Sleep(2 * time.Second)
	if n, most := f.redis.Scripts()-scripts, 10+2*int64(time.Since(began).Seconds()); n > most || f.dataOfKeys() != "" {
		t.Errorf("Redis ran %d scripts, and holds %q", n, f.dataOfKeys())
	}
	lab.Must(t, lab.Equal("log lines in "+f.all[0].Log.String(), f.all[0].Logged("\n"), 0))
}

func TestAKeyHasOneProbeAtATimeAndRecoversEverywhere(t *testing.T) {
	f := newFleet(t, fiveInARow(200*time.Millisecond), 5)
	f.kill(dead)
	pods := lab.On(dead, f.all...)
	probe := pods[0].Lease()
	for _, p := range pods {
		lab.Consistently(t, 100*time.Millisecond, p.Rejects)
	}
	probe.Done(lab.ErrDown)
	pods[1].Probe(nil)
	lab.Eventually(t, lab.All(breaker.Green, pods...))
	lab.Must(t, errors.Join(f.lists()(), lab.Equal("the failing keys", len(f.all[4].FailingKeys()), 0)))

	// A pod that starts now has never heard of the key, and its failures must count.
	f.addPod().On(dead).Fail(3)
	pods[0].Fail(2)
	lab.Eventually(t, f.tripped(dead))
}

func TestOneNodeThatCannotReachAHostDoesNotStopTheOthers(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 3)
	pods := lab.On(dead, f.all...)
	pods[1].Succeed(1)
	time.Sleep(1500 * time.Millisecond)
	pods[0].Fail(5)
	lab.Must(t, pods[0].Rejects())
	lab.Consistently(t, verdictTime, lab.All(breaker.Green, pods[1:]...))
	if failing := f.all[0].FailingKeys(); len(failing) != 1 || failing[0].Shared {
		t.Errorf("the failing keys are %+v", failing)
	}
}

func TestABadNodeDoesNotMarkHostsThatOnlyItCalls(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 3)
	bad, healthy := f.all[0], f.all[1]
	for _, host := range hosts("up-", 50) {
		bad.On(host).Fail(5)
	}
	lab.Consistently(t, 6*time.Second, func() error {
		healthy.On("another host").Succeed(1)
		return f.lists()()
	})
	lab.Must(t, bad.On("up-7.example.com").Rejects())

	// A host that a working pod alone calls does trip for all.
	healthy.On(dead).Fail(5)
	lab.Eventually(t, f.tripped(dead))
	lab.Must(t, f.lists(dead)())
}

func TestWhenEveryHostFailsForEveryPodTheyAllTrip(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 5)
	all := hosts("down-", 600) // more than a page
	for _, p := range f.all {
		for _, host := range all {
			p.On(host).Try(lab.ErrDown)
		}
	}
	lab.Within(t, 2*lab.Patience, f.lists(all...))
	late := f.addPod()
	lab.Eventually(t, func() error { return lab.Equal("a new pod's failing keys", len(late.FailingKeys()), len(all)) })
	if n := f.all[0].Logged("key changed color"); n < 1 || n > 20 {
		t.Errorf("%d changes were logged", n)
	}
}

func TestLocks(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 5)
	f.kill(dead)
	p := f.all[0]
	kept := p.On("kept") // with no call yet
	colors := func(ofDead, ofKept, ofNew breaker.Color) func() error {
		return func() error {
			return errors.Join(lab.All(ofDead, p.On(dead))(), lab.All(ofKept, kept)(), lab.All(ofNew, p.On(fmt.Sprint(time.Now())))())
		}
	}
	f.Edit(func(s *circuit.Spec) {
		s.KeyLocks = map[string]*circuit.Lock{dead: {Color: circuit.Green}, "kept": {Color: circuit.Red, Reason: "abuse"}}
	})
	lab.Eventually(t, colors(breaker.Green, breaker.Red, breaker.Green))
	if _, err := kept.Allow(t.Context()); err == nil || !strings.Contains(err.Error(), `key "kept" (locked Red: abuse)`) {
		t.Errorf("a call got %v", err)
	}
	f.Edit(func(s *circuit.Spec) { s.Lock = &circuit.Lock{Color: circuit.Red} })
	lab.Eventually(t, colors(breaker.Red, breaker.Red, breaker.Red))
	f.Edit(func(s *circuit.Spec) { s.Lock = &circuit.Lock{Color: circuit.Green} })
	lab.Eventually(t, colors(breaker.Green, breaker.Green, breaker.Green))
	kept.Fail(20)

	f.Edit(func(s *circuit.Spec) {
		s.Lock, s.KeyLocks = nil, map[string]*circuit.Lock{"kept": {Color: circuit.Red, Until: time.Now().Add(2 * time.Second)}}
	})
	lab.Eventually(t, colors(breaker.Red, breaker.Red, breaker.Green))
	lab.Eventually(t, colors(breaker.Red, breaker.Green, breaker.Green))
}

func TestResettingAKeyOrItsParent(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 5)
	f.kill("one", "two", "three")
	f.all[1].On("isolated").Succeed(1)
	f.all[0].On("isolated").Fail(5)
	lab.Consistently(t, verdictTime, f.lists("one", "two", "three"))

	f.ResetKey("one")
	f.ResetKey("isolated")
	lab.Eventually(t, lab.All(breaker.Green, slices.Concat(lab.On("one", f.all...), lab.On("isolated", f.all...))...))
	lab.Must(t, errors.Join(f.tripped("two")(), f.lists("two", "three")()))

	f.Reset()
	lab.Eventually(t, func() error { // with no call of the key
		told := f.all[4].Transitions()
		return lab.Equal("being told", slices.ContainsFunc(told, func(t breaker.Transition) bool { return t.Key == "three" && t.Reason == breaker.ReasonReset }), true)
	})
	lab.Eventually(t, lab.All(breaker.Green, lab.On("two", f.all...)...))
	lab.Consistently(t, verdictTime, f.lists())
	f.kill("two")
}

func TestJobsThatFailOnceAndExitTripAKey(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 1)
	for range 5 {
		job := f.addPod()
		job.On(dead).Fail(1)
		lab.Must(t, job.Client.Close())
	}
	lab.Eventually(t, f.all[0].On(dead).Rejects)
}

func TestSuccessesThatHaveLeftTheWindowHideNoOutage(t *testing.T) {
	rate := breaker.FailureRate{Percent: 50, MinimumCalls: 6}
	f := newFleet(t, breaker.Config{Window: 4 * time.Second, Trip: breaker.Trip{FailureRate: rate}, Recovery: breaker.Recovery{CoolOff: forever}}, 5)
	pods := lab.On(dead, f.all...)
	pods[0].Succeed(100)
	pods[0].Fail(1) // so that they are reported
	time.Sleep(5 * time.Second)
	for _, p := range slices.Concat(pods[1:], pods[1:]) {
		p.Try(lab.ErrDown)
	}
	lab.Eventually(t, f.tripped(dead))
}

func TestCallsFromBeforeAResetDoNotCount(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 1)
	p := f.all[0].On(dead)
	var underWay [5]breaker.Permit
	for i := range underWay {
		underWay[i], _ = p.Allow(t.Context())
	}
	p.Fail(5)
	lab.Eventually(t, f.lists(dead))
	f.Reset()
	lab.Eventually(t, lab.All(breaker.Green, p))
	for i := range underWay {
		underWay[i].Done(lab.ErrDown)
	}
	lab.Must(t, lab.All(breaker.Green, p)())
}

func TestAPodThatHasNotHeardOfAFailedProbeGetsTheNext(t *testing.T) {
	f := newFleet(t, fiveInARow(time.Second), 5)
	f.kill(dead)
	for turn := range 4 { // a busy machine may be late with a lease, but not each time
		f.all[3+turn%2].On(dead).Probe(lab.ErrDown)
		time.Sleep(1500 * time.Millisecond)
		if f.all[0].On(dead).Try(nil) {
			return
		}
	}
	t.Error("its call was rejected each time, though no probe was running")
}

func TestASlowNodeDoesNotMarkHostsAndIsTrustedOnceItIsWell(t *testing.T) {
	f := newFleet(t, slowRule(), 3)
	f.callSlowly(f.all[0], hosts("up-", 20)...)
	lab.Consistently(t, 6*time.Second, func() error {
		f.all[1].On("another host").Succeed(1)
		return f.lists()()
	})
	f.all[0].On("another host").Succeed(5)
	f.callSlowly(f.all[0], dead)
	lab.Eventually(t, f.lists(dead))
}
