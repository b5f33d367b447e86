package library_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func story(p *lab.Pod) (told string) {
	for _, t := range p.Transitions() {
		told += fmt.Sprintf("%v>%v:%s ", t.From, t.To, t.Reason)
	}
	return told
}

func TestEachSharedTransitionHasOneAuthor(t *testing.T) {
	f := newFleet(t, threeInARow(2*time.Second))
	pods := f.pods(20)
	everyPod := func(do func(*lab.Pod)) {
		var all sync.WaitGroup
		for _, p := range pods {
			all.Go(func() { do(p) })
		}
		all.Wait()
	}
	everyPod(func(p *lab.Pod) {
		for p.Try(lab.ErrDown) {
			continue
		}
	})
	f.awaitTrips(1, pods...)
	lab.Eventually(t, func() error {
		everyPod(func(p *lab.Pod) { p.Try(nil) })
		return lab.All(breaker.Green, pods...)()
	})

	authors := map[breaker.Reason]int{}
	for _, p := range pods {
		lab.Eventually(t, func() error {
			return lab.Equal(p.Node+"'s story", story(p), "Green>Red:Tripped Red>Yellow:CoolOffEnded Yellow>Green:Recovered ")
		})
		for _, transition := range p.Transitions() {
			if transition.Author && transition.Shared {
				authors[transition.Reason]++
			}
		}
	}
	want(t, "authors", fmt.Sprint(authors), "map[Recovered:1 Tripped:1]")
	want(t, "transitions recorded", len(f.Log()), 2)
}

func TestAnIsolatedPodIsToldOfItsOwnTrip(t *testing.T) {
	t.Parallel()
	_, broken, healthy := brokenNode(t, forever)
	lab.Eventually(t, func() error { return lab.Equal("the story", story(broken[0]), "Green>Red:Tripped ") })
	want(t, "the transition", broken[0].Transitions()[0], breaker.Transition{
		Name: "default/payments", From: breaker.Green, To: breaker.Red, Reason: breaker.ReasonTripped,
		Rule: "ConsecutiveFailures", Counts: breaker.Counts{Failures: 5, ConsecutiveFailures: 5}, Author: true,
	})
	want(t, "a healthy pod's story", story(healthy[0]), "")
}

func TestAQuietBreakerIsToldOfYellow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := inMemory(t, threeInARow(time.Second))
		p.Fail(3)
		time.Sleep(time.Second)
		synctest.Wait()
		want(t, "the story", story(p), "Green>Red:Tripped Red>Yellow:CoolOffEnded ")
		want(t, "log lines that name the breaker and the rule", p.Logged("breaker=default/payments from=Green to=Red reason=Tripped rule=ConsecutiveFailures"), 1)
	})
}

func TestABadCallbackHarmsNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p *lab.Pod
		stuck := make(chan struct{})
		p = lab.StartPod(t, lab.PodSpec{
			Node: "node-a", Breaker: "payments", Options: []breaker.Option{breaker.WithConfig(threeInARow(time.Second))},
			Client: []breaker.ClientOption{
				breaker.OnTransition(func(breaker.Transition) { <-stuck; p.Metadata() }),
				breaker.OnTransition(func(breaker.Transition) { panic("token-123") }),
				breaker.OnTransition(func(breaker.Transition) { runtime.Goexit() }),
			},
		})
		p.Fail(3)
		time.Sleep(time.Second)
		p.Succeed(10)
		close(stuck)
		synctest.Wait()
		want(t, "the story", story(p), "Green>Red:Tripped Red>Yellow:CoolOffEnded Yellow>Green:Recovered ")
		want(t, "panics logged", p.Logged("recovered from a panic"), 3)
		want(t, "panic values logged", p.Logged("token-123"), 0)
	})
}
