package library_test

import (
	"errors"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// These tests are about news that is true but old.

func TestALeaseThatComesTooLateServesTheNextCall(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(100*time.Millisecond))
	a, link := f.proxied("node-a")
	f.trip(a)
	link.Delay(0, 300*time.Millisecond)
	a.Probe(nil)
	lab.Eventually(t, func() error { return lab.Equal("the last shared transition", f.State().Last.Kind, circuit.Recovered) })
	want(t, "lines on running alone", a.Logged(saidAlone), 0)
}

func TestALateLeaseThatNoCallTakesIsGivenBack(t *testing.T) {
	t.Parallel()
	config := threeInARow(100 * time.Millisecond)
	config.Recovery.ProbeTimeout = forever
	f := newFleet(t, config)
	a, link := f.proxied("node-a")
	f.trip(a)
	link.Delay(0, 700*time.Millisecond)
	lab.Eventually(t, lab.All(breaker.Yellow, a))
	lab.Must(t, a.Rejects())
	lab.Eventually(t, func() error { return lab.Equal("leases", len(f.State().Probes.Leases), 1) })
	f.pod("node-b").Probe(nil)
}

func TestAProbeFromBeforeAnOutageDoesNotEndALaterRed(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(200*time.Millisecond))
	a, link := f.proxied("node-a")
	f.trip(a)
	permit := a.Lease()
	link.Cut()
	lab.Eventually(t, lab.Sharing(false, a))
	permit.Done(nil)
	a.Probe(lab.ErrDown) // alone, and so seconds later

	link.Heal()
	lab.Eventually(t, func() error { return lab.Equal("leases", len(f.State().Probes.Leases), 0) })
	want(t, "tripped in Redis", f.State().Tripped(), true)
	want(t, "being Green", a.Color() == breaker.Green, false)
}

func TestAGreenFromAnotherHistoryDoesNotEndALaterRed(t *testing.T) {
	t.Parallel()
	for name, flush := range map[string]bool{"the Red is in Redis": false, "only a pod has the Red": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, threeInARow(100*time.Millisecond))
			a, linkA := f.proxied("node-a")
			b, linkB := f.proxied("node-b")
			replica := f.redis.StartReplica()
			replica.Do("REPLICAOF", "NO", "ONE")
			linkB.Redirect(replica.Addr)

			f.trip(a)
			a.Probe(nil)
			lab.Eventually(t, lab.All(breaker.Green, a))
			time.Sleep(1100 * time.Millisecond) // trips are told apart by the second
			lab.Eventually(t, lab.Sharing(true, b))
			b.Fail(3)
			lab.Eventually(t, func() error {
				return lab.Equal("having a shared trip", b.Metadata().Trips == 1 && !b.Metadata().Isolated, true)
			})

			if flush {
				linkB.Redirect(f.redis.Addr)
			} else {
				linkA.Redirect(replica.Addr)
			}
			lab.Eventually(t, func() error {
				want(t, "being Green", b.Color() == breaker.Green, false)
				return errors.Join(lab.All(breaker.Yellow, a, b)(), lab.Equal("trips", a.Metadata().Trips, 2))
			})
		})
	}
}

func TestAnOldSnapshotIsNotTakenForADeletion(t *testing.T) {
	t.Parallel()
	for name, deleted := range map[string]bool{"it holds an earlier resource": false, "it holds that one's marker": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, threeInARow(forever))
			if deleted {
				f.Delete()
			}
			snapshot := f.redis.StartReplica()
			snapshot.Do("REPLICAOF", "NO", "ONE")
			f = newFleetOn(t, f.redis, threeInARow(forever))
			a, link := f.proxied("node-a")
			f.trip(a)

			link.Redirect(snapshot.Addr)
			lab.Eventually(t, func() error { return lab.Equal("running alone", a.Stats().Shared, false) })
			lab.Consistently(t, settle, a.Rejects)

			// A deletion that the operator writes there is a real one.
			lab.Must(t, lab.OpenStore(t, snapshot.URL()).Delete(t.Context(), f.Name, 1))
			lab.Eventually(t, lab.All(breaker.Green, a))
		})
	}
}

func TestADeletionByANewLeaderIsNotTakenForOldNews(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	f.redis.Do("HSET", keyBase+"config", "serial", 1<<40) // the old leader had written much
	a := f.pod("node-a")
	f.Term++
	f.Edit(func(*circuit.Spec) {})
	f.trip(a)
	f.Delete()
	lab.Eventually(t, lab.All(breaker.Green, a))
}

func TestAPodWithNoConfigTakesUpARedThatIsPutBackLater(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a, link := f.proxied("node-a")
	f.trip(a)
	link.Cut()
	f.redis.Do("FLUSHALL")
	late := f.launch(lab.PodSpec{Node: "node-b"})
	want(t, "the newcomer's color", late.Color(), breaker.Green)
	link.Heal()
	lab.Eventually(t, lab.All(breaker.Red, late))
}

func TestAnIsolatedPodThatHasGoneIdleIsNoFailingNode(t *testing.T) {
	t.Parallel()
	f := newFleet(t, breaker.Config{Window: time.Second, Trip: lab.FiveInARow(0).Trip, Recovery: breaker.Recovery{CoolOff: 100 * time.Millisecond}})
	idle, bad, healthy := f.pod("node-a"), f.pod("node-b"), f.pod("node-c")
	healthy.Succeed(1)
	idle.Fail(5)
	for range 15 {
		healthy.Succeed(1)
		time.Sleep(100 * time.Millisecond)
	}
	bad.Fail(5)
	lab.Consistently(t, settle, func() error { return lab.Equal("a healthy node's call running", healthy.Try(nil), true) })
}

func TestAnAnswerThatMissesItsRollCallBringsAnother(t *testing.T) {
	t.Parallel()
	f := newFleet(t, breaker.Config{Trip: breaker.Trip{Failures: 5}, Recovery: breaker.Recovery{CoolOff: forever}})
	near := f.pod("node-a")
	far, link := f.proxied("node-b")
	link.Delay(300*time.Millisecond, 0)
	far.Fail(1)
	time.Sleep(100 * time.Millisecond) // so that the order is not in doubt
	near.Fail(5)                       // it calls the roll at once, and finds only one node failing
	f.awaitTrips(1, near, far)
}
