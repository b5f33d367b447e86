package library_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// These tests are about fleets whose pods differ: in rate, in health and in distance.

// every runs call at each tick, on a goroutine of its own, until stop is called or
// the test ends.
func every(t *testing.T, gap time.Duration, call func()) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var caller sync.WaitGroup
	caller.Go(func() {
		for tick := time.Tick(gap); ctx.Err() == nil; <-tick {
			call()
		}
	})
	stop = func() {
		cancel()
		caller.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func succeedOnce(pods []*lab.Pod) {
	for _, p := range pods {
		p.Succeed(1)
	}
}

func isolated(pods ...*lab.Pod) func() error {
	return func() error {
		shared := func(p *lab.Pod) bool { return !p.Metadata().Isolated }
		return lab.Equal("the first pod that is not isolated", slices.IndexFunc(pods, shared), -1)
	}
}

func TestABusyBrokenNodeDoesNotTripAQuietFleetAgain(t *testing.T) {
	t.Parallel()
	for name, coolOff := range map[string]time.Duration{"after a reset": forever, "after a recovery": 500 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, lab.FiveInARow(coolOff))
			healthy, broken := f.pods(50), f.pod("broken")
			succeedOnce(healthy)
			f.AwaitCalls(50, 0)
			every(t, 5*time.Millisecond, func() { broken.Try(lab.ErrDown) })
			lab.Eventually(t, isolated(broken))

			lab.Eventually(t, func() error { // a real outage, which two healthy nodes meet
				healthy[0].Try(lab.ErrDown)
				healthy[1].Try(lab.ErrDown)
				return lab.Equal("shared trips", f.State().Trips, 1)
			})
			f.awaitTrips(1, append(healthy, broken)...)
			if coolOff == forever {
				f.Reset()
			} else {
				healthy[2].Probe(nil)
			}

			// No healthy node calls, as between calls that are 10 s apart.
			lab.Eventually(t, lab.All(breaker.Green, healthy...))
			lab.Eventually(t, isolated(broken))
			f.staysGreen(healthy...)
			want(t, "shared trips", f.State().Trips, 1)
		})
	}
}

func TestFailingCanariesDoNotHideAnOutage(t *testing.T) {
	t.Parallel()
	for name, workload := range map[string]string{"of the same workload": "shop", "of their own workload": "shop-canary"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, lab.FiveInARow(forever))
			launch := func(node int, workload string) *lab.Pod {
				return f.launch(lab.PodSpec{Node: fmt.Sprint("node-", node), Client: []breaker.ClientOption{breaker.WithWorkload(workload)}})
			}
			var good, canaries []*lab.Pod
			for node := range 5 {
				canaries = append(canaries, launch(node, workload))
				for range 6 {
					good = append(good, launch(node, "shop"))
				}
			}
			quiet := launch(5, "shop")
			f.AwaitClients(f.started)
			quiet.Succeed(1)
			succeedOnce(good)
			f.AwaitCalls(31, 0)
			for _, canary := range canaries {
				for canary.Try(lab.ErrDown) {
					succeedOnce(good)
				}
			}
			lab.Eventually(t, isolated(canaries...))
			f.staysGreen(good...)

			for range 4 { // too few for any pod to trip by itself
				for _, p := range good {
					p.Try(lab.ErrDown)
				}
			}
			f.awaitTrips(1, quiet)
			lab.Must(t, quiet.Rejects())
		})
	}
}

func TestARolloutThatLeavesOnlyRedPodsTripsTheFleet(t *testing.T) {
	t.Parallel()
	f := newFleet(t, breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 3}, Recovery: breaker.Recovery{CoolOff: 10 * time.Minute}})
	old := []*lab.Pod{f.pod("node-a"), f.pod("node-a"), f.pod("node-a")}
	succeedOnce(old)
	var fresh []*lab.Pod
	for len(old) > 0 {
		p := f.pod("node-a")
		fresh = append(fresh, p)
		for p.Try(lab.ErrDown) {
			succeedOnce(old)
		}
		lab.Eventually(t, isolated(fresh...))
		if len(old) == 1 {
			f.staysGreen(old...)
		}
		lab.Must(t, old[0].Client.Close())
		old, f.started = old[1:], f.started-1
	}
	f.awaitTrips(1, fresh...)
	want(t, "tripped in Redis", f.State().Tripped(), true)
}

func TestARollCallWaitsForDistantHealthyPods(t *testing.T) {
	t.Parallel()
	f := newFleet(t, breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 5}, Recovery: breaker.Recovery{CoolOff: forever}})
	near := f.pods(6)
	far, farLink := f.proxied("far")
	slow, slowLink := f.proxied("slow")
	farLink.Delay(40*time.Millisecond, 40*time.Millisecond)
	slowLink.Delay(0, 80*time.Millisecond) // like a pod short of CPU, it is late to hear
	busy := []*lab.Pod{far, slow}
	for range 4 { // too few for any pod to trip by itself
		for _, p := range near {
			p.Fail(1)
			for range 4 {
				time.Sleep(10 * time.Millisecond)
				succeedOnce(busy)
			}
		}
	}
	f.staysGreen(append(near, busy...)...)
	want(t, "shared trips", f.State().Trips, 0)
}
