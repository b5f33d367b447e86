package library_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

const (
	saidSkewed = "check NTP"
	saidInSync = "agrees with Redis's again"
)

// wallClock is a clock that a test can set.
type wallClock struct{ offset atomic.Int64 }

func (c *wallClock) now() time.Time      { return time.Now().Add(time.Duration(c.offset.Load())).Round(0) }
func (c *wallClock) set(d time.Duration) { c.offset.Store(int64(d)) }

// wrongClocks starts a pod for each way in which a wall clock can be wrong.
func wrongClocks(f *fleet) (pods []*lab.Pod) {
	for _, offset := range []time.Duration{7 * time.Second, -7 * time.Second, time.Hour, -time.Hour, 24 * time.Hour, -24 * time.Hour} {
		pods = append(pods, f.pod(fmt.Sprint("off by ", offset), breaker.WithWallClock(func() time.Time { return time.Now().Add(offset) })))
	}
	start := time.Now()
	for name, clock := range map[string]func() time.Time{
		"stepping": func() time.Time {
			return time.Now().Add(time.Duration(time.Since(start).Milliseconds()/50%3-1) * time.Hour)
		},
		"slewing": func() time.Time { return start.Add(time.Since(start) * 11 / 12) },
		"racing":  func() time.Time { return start.Add(time.Since(start) * 100) },
		"stopped": func() time.Time { return start },
	} {
		pods = append(pods, f.pod(name, breaker.WithWallClock(clock)))
	}
	return pods
}

// lasts waits until over holds, and fails if that is before least has passed
// since began. Every wrong clock here would be off by more than the slack.
func lasts(t *testing.T, what string, began time.Time, least time.Duration, over func() error) {
	t.Helper()
	const slack = 5 * time.Second
	lab.Within(t, least+slack-time.Since(began), over)
	if took := time.Since(began); took < least {
		t.Fatalf("%s lasted %v, want %v", what, took, least)
	}
}

func anyOf(color breaker.Color, pods ...*lab.Pod) func() error {
	return func() error {
		for _, p := range pods {
			if p.Color() == color {
				return nil
			}
		}
		return fmt.Errorf("no pod is %v", color)
	}
}

// recoverInTime follows a trip that began no earlier than began: the cool-off and
// a lease both last 2 s on every pod. during runs in the Red and in the Yellow.
func recoverInTime(t *testing.T, began time.Time, pods []*lab.Pod, during func(breaker.Color)) {
	t.Helper()
	during(breaker.Red)
	lasts(t, "the first pod's cool-off", began, 2*time.Second, anyOf(breaker.Yellow, pods...))
	lasts(t, "the last pod's cool-off", began, 2*time.Second, lab.All(breaker.Yellow, pods...))

	began = time.Now()
	pods[0].Lease()
	during(breaker.Yellow)
	lasts(t, "the lease", began, 2*time.Second, func() error {
		for _, p := range pods {
			if p.Try(nil) {
				return nil
			}
		}
		return errors.New("no pod may probe")
	})
	lab.Eventually(t, lab.All(breaker.Green, pods...))
}

func twoSeconds() breaker.Config {
	config := threeInARow(2 * time.Second)
	config.Recovery.ProbeTimeout = 2 * time.Second
	return config
}

func TestNoNodesClockChangesACoolOffOrALease(t *testing.T) {
	t.Parallel()
	f := newFleet(t, twoSeconds())
	pods := wrongClocks(f)
	began := time.Now()
	for _, p := range pods[2:5] {
		p.Fail(1)
	}
	f.awaitTrips(1, pods...)
	recoverInTime(t, began, pods, func(breaker.Color) {})
}

func TestNoNodesClockChangesAWindow(t *testing.T) {
	t.Parallel()
	f := newFleet(t, breaker.Config{Window: 3 * time.Second, Trip: breaker.Trip{Failures: 100}})
	pods := wrongClocks(f)
	began := time.Now()
	for _, p := range pods {
		p.Fail(1)
	}
	f.AwaitCalls(0, int64(len(pods)))
	for _, p := range pods {
		lasts(t, "the window on "+p.Node, began, 3*time.Second, func() error { return lab.Equal("failures", p.Metadata().Failures, 0) })
	}
}

func TestStepsOfRedissClockChangeNothing(t *testing.T) {
	t.Parallel()
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		for _, when := range []breaker.Color{breaker.Green, breaker.Red, breaker.Yellow} {
			t.Run(fmt.Sprint(step, " in ", when), func(t *testing.T) {
				t.Parallel()
				redis, setClock := lab.StartRedisWithClock(t)
				f := newFleetOn(t, redis, twoSeconds())
				pods := f.pods(3)
				during := func(color breaker.Color) {
					if color == when {
						setClock(step)
						f.Edit(func(s *circuit.Spec) { s.SkewTolerance = time.Minute }) // so that every pod reads again
					}
				}
				poolTrip := func(trips int64) time.Time {
					began := time.Now()
					for _, p := range pods {
						p.Fail(1)
					}
					f.awaitTrips(trips, pods...)
					return began
				}
				pods[0].Succeed(1)
				f.AwaitCalls(1, 0)
				time.Sleep(100 * time.Millisecond) // so that the order is not in doubt
				if when == breaker.Green {
					setClock(step)
				}
				recoverInTime(t, poolTrip(1), pods, during)
				poolTrip(2)
			})
		}
	}
}

func TestAPodThatStartsAfterAStepIsOffByAtMostOneCoolOff(t *testing.T) {
	t.Parallel()
	config := threeInARow(time.Minute)
	redis, setClock := lab.StartRedisWithClock(t)
	f := newFleetOn(t, redis, config)
	f.trip(f.pod("node-a"))

	setClock(-time.Hour)
	if left := retryAfter(t, f.launch(lab.PodSpec{Node: "node-b"})); left > time.Minute || left < time.Minute-lab.Patience {
		t.Fatalf("after a step back a new pod waits %v", left)
	}
	setClock(time.Hour)
	early := f.launch(lab.PodSpec{Node: "node-c"})
	early.Lease()

	// It is not off about a lease at all.
	setClock(2 * time.Hour)
	lab.Consistently(t, 300*time.Millisecond, f.launch(lab.PodSpec{Node: "node-d"}).Rejects)
}

func TestALockEndsByTheStopwatch(t *testing.T) {
	t.Parallel()
	redis, setClock := lab.StartRedisWithClock(t)
	f := newFleetOn(t, redis, twoSeconds())
	a := f.pod("node-a", breaker.WithWallClock(func() time.Time { return time.Now().Add(time.Hour) }))
	began := time.Now()
	f.lock(&circuit.Lock{Color: breaker.Red, Until: began.Add(3 * time.Second)})
	lab.Eventually(t, a.Rejects)
	setClock(time.Hour)
	f.Edit(func(s *circuit.Spec) { s.Lock.Reason = "edited" })
	lasts(t, "the lock", began, 3*time.Second, lab.All(breaker.Green, a))
}

func TestSkewIsLoggedOnceAtEachEnd(t *testing.T) {
	t.Parallel()
	f := newFleet(t, breaker.Config{})
	var clock wallClock
	a := f.pod("node-a", breaker.WithWallClock(clock.now))
	quiet := f.pod("node-b", breaker.WithWallClock(clock.now), breaker.WithoutSkewReport())
	_, err := a.Client.Breaker(t.Context(), "other")
	lab.Must(t, err)

	clock.set(time.Minute)
	lab.Eventually(t, func() error { return lab.Equal("warnings", a.Logged(saidSkewed), 1) })
	for _, words := range []string{"offset=+1m0s", "nodeTime=", "redisTime="} {
		want(t, "lines with "+words, a.Logged(words), 1)
	}
	a.Succeed(1)
	quiet.Succeed(1)
	f.AwaitCalls(2, 0)
	clock.set(0)
	lab.Eventually(t, func() error { return lab.Equal("all-clears", a.Logged(saidInSync), 1) })
	want(t, "warnings", a.Logged(saidSkewed), 1)
	want(t, "warnings with the report off", quiet.Logged(saidSkewed), 0)
}
