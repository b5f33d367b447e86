package library_test

import (
	"errors"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// brokenNode has two pods of one node go Red by themselves, beside three healthy nodes.
func brokenNode(t *testing.T, coolOff time.Duration) (f *fleet, broken, healthy []*lab.Pod) {
	t.Helper()
	f = newFleet(t, lab.FiveInARow(coolOff))
	healthy = f.pods(3)
	broken = []*lab.Pod{f.pod("broken"), f.pod("broken")}
	for _, p := range healthy {
		p.Succeed(1)
	}
	f.AwaitCalls(3, 0)
	for _, p := range broken {
		p.Fail(5)
	}
	return f, broken, healthy
}

func TestOneBadNodeDoesNotStopTheFleet(t *testing.T) {
	t.Parallel()
	f, broken, healthy := brokenNode(t, forever)
	f.staysGreen(healthy...)
	for _, p := range broken {
		var open *breaker.OpenError
		if _, err := p.Allow(t.Context()); !errors.As(err, &open) || open.Cause != breaker.CauseIsolated || !p.Metadata().Isolated {
			t.Fatalf("a pod on the broken node got %v", err)
		}
	}

	healthy[0].Fail(1) // a stray failure is no second failing node
	f.staysGreen(healthy...)

	for range 2 { // now the dependency really dies
		for _, p := range healthy {
			p.Try(lab.ErrDown)
		}
	}
	f.awaitTrips(1, append(broken, healthy...)...)
}

func TestIsolatedPodsProbeByThemselves(t *testing.T) {
	t.Parallel()
	f, broken, healthy := brokenNode(t, 200*time.Millisecond)
	broken[0].Probe(lab.ErrDown)
	for _, p := range broken {
		p.Probe(nil)
	}
	f.staysGreen(append(broken, healthy...)...)
	want(t, "shared trips", f.State().Trips, 0)
}

func TestAFleetOnOneNodeTrips(t *testing.T) {
	t.Parallel()
	f := newFleet(t, lab.FiveInARow(forever))
	a, b, c := f.pod("node-a"), f.pod("node-a"), f.pod("node-a")
	a.Fail(3)
	b.Fail(2)
	lab.Eventually(t, c.Rejects)
}

func TestNodesThatAllGoRedAtOnceTripTheFleet(t *testing.T) {
	t.Parallel()
	f := newFleet(t, lab.FiveInARow(forever))
	pods := f.pods(4)
	for _, p := range pods {
		p.Succeed(1)
	}
	f.AwaitCalls(4, 0)
	time.Sleep(100 * time.Millisecond) // so that the order is not in doubt
	for _, p := range pods[:3] {
		for p.Try(lab.ErrDown) {
			continue
		}
	}
	lab.Eventually(t, pods[3].Rejects)
}
