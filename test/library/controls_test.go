package library_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

func (f *fleet) lock(lock *circuit.Lock) {
	f.Edit(func(s *circuit.Spec) { s.Lock = lock })
}

func TestARedLockRejectsUntilItsEnd(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a := f.pod("node-a")
	until := time.Now().Add(3 * time.Second)
	f.lock(&circuit.Lock{Color: breaker.Red, Reason: "up\x1b[2Jgrade", Until: until})
	lab.Eventually(t, a.Rejects)
	var open *breaker.OpenError
	if _, err := a.Allow(t.Context()); !errors.As(err, &open) || open.Cause != breaker.CauseLocked || open.Reason != "up\uFFFD[2Jgrade" {
		t.Fatalf("Allow returned %#v", err)
	}
	f.redis.Kill()
	lab.Eventually(t, lab.All(breaker.Green, a))
	if early := time.Until(until); early > 0 {
		t.Fatalf("the lock ended %v early", early)
	}
}

func TestCallsUnderAGreenLockMoveNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a, b := f.pod("node-a"), f.pod("node-b")
	locked := func(want bool) {
		for _, p := range []*lab.Pod{a, b} {
			lab.Eventually(t, func() error { return lab.Equal("locked", p.Metadata().Lock != nil, want) })
		}
	}
	f.lock(&circuit.Lock{Color: breaker.Green})
	locked(true)
	a.Fail(50)
	b.Fail(50)
	f.AwaitCalls(0, 100)
	f.lock(nil)
	locked(false)
	a.Fail(2)
	f.staysGreen(a, b)
	f.AwaitCalls(0, 2)

	// The lock lies on top of a trip, which is still there afterwards.
	b.Fail(1)
	f.awaitTrips(1, a, b)
	f.lock(&circuit.Lock{Color: breaker.Green})
	locked(true)
	a.Succeed(50)
	f.lock(nil)
	lab.Eventually(t, lab.All(breaker.Red, a, b))
}

func TestObserveModeRejectsOnlyUnderARedLock(t *testing.T) {
	t.Parallel()
	config := threeInARow(forever)
	config.Observe = true
	f := newFleet(t, config)
	a := f.pod("node-a")
	f.trip(a)
	a.Succeed(10)
	a.Fail(10)
	want(t, "stats", a.Stats(), breaker.Stats{Successes: 10, Failures: 13, WouldReject: 20, Color: breaker.Red, Shared: true})
	want(t, "calls in the window", a.Metadata().Calls(), 20)
	want(t, "the color", a.Color(), breaker.Red)
	f.lock(&circuit.Lock{Color: breaker.Red})
	lab.Eventually(t, a.Rejects)
}

func TestObserveModeRecoversByProbes(t *testing.T) {
	t.Parallel()
	config := threeInARow(100 * time.Millisecond)
	config.Observe = true
	f := newFleet(t, config)
	a, b := f.pod("node-a"), f.pod("node-b")
	f.trip(a, b)
	lab.Eventually(t, func() error {
		b.Succeed(1)
		return lab.All(breaker.Green, a, b)()
	})
	want(t, "the last transition", f.State().Last.Kind, circuit.Recovered)
}

func TestAResourceOverridesCodeForAsLongAsItExists(t *testing.T) {
	t.Parallel()
	redis := lab.StartRedis(t)
	inCode := threeInARow(forever)
	inCode.Trip.ConsecutiveFailures = 2
	a := lab.StartPod(t, lab.PodSpec{URL: redis.URL(), Node: "node-a", Breaker: "payments", Options: []breaker.Option{breaker.WithConfig(inCode)}})
	lab.Eventually(t, func() error { return lab.Equal("warnings", a.Logged("runs alone on the config in code"), 1) })
	a.Succeed(5)
	lab.Eventually(t, func() error { // only the namespace's list of such names
		return lab.Equal("the keys of a breaker with no resource", fmt.Sprint(redis.Keys()), "[signalbox:v1:{default/-}:clients]")
	})

	f := newFleetOn(t, redis, threeInARow(forever))
	f.AwaitClients(1)
	f.trip(a)
	f.lock(&circuit.Lock{Color: breaker.Red})
	f.Delete()
	lab.Eventually(t, lab.All(breaker.Green, a))
	lab.Eventually(t, lab.Sharing(false, a))
	a.Fail(2)
	lab.Must(t, a.Rejects())

	// A resource that appears is not a probe.
	newFleetOn(t, redis, threeInARow(forever)).AwaitClients(1)
	lab.Must(t, a.Rejects())
}

func TestAReCreatedNameStartsFresh(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a := f.pod("node-a")
	f.trip(a)
	again := newFleetOn(t, f.redis, threeInARow(forever))
	lab.Eventually(t, lab.All(breaker.Green, a))
	want(t, "trips", again.State().Trips, 0)
}

func TestNamespacesAreApart(t *testing.T) {
	t.Parallel()
	redis := lab.StartRedis(t)
	pod := func(name string) *lab.Pod {
		return lab.StartPod(t, lab.PodSpec{URL: redis.URL(), Node: "node-a", Breaker: name})
	}
	for _, name := range []string{"ns1/pay", "ns2/pay"} {
		lab.Define(t, lab.OpenStore(t, redis.URL()), name, lab.Spec(threeInARow(forever)))
	}
	failing, same, other := pod("ns1/pay"), pod("ns1/pay"), pod("ns2/pay")
	failing.Fail(3)
	lab.Eventually(t, same.Rejects)
	lab.Consistently(t, settle, lab.All(breaker.Green, other))
}
