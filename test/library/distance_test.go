package library_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/proxy"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// These tests are about probes when Redis is a round trip away.

func (f *fleet) recovered() error {
	return lab.Equal("the last shared transition", f.State().Last.Kind, circuit.Recovered)
}

func TestTheWaitForALeaseLeavesAProbeItsDeadline(t *testing.T) {
	t.Parallel()
	const takes, allowed = 35 * time.Millisecond, 50 * time.Millisecond
	f := newFleet(t, threeInARow(100*time.Millisecond))
	a, link := f.proxied("node-a")
	link.Delay(10*time.Millisecond, 10*time.Millisecond)
	f.trip(a)
	lab.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), allowed)
		defer cancel()
		_ = a.Do(ctx, func(ctx context.Context) error {
			// It does not sleep its 35 ms, which a busy machine would stretch.
			if deadline, _ := ctx.Deadline(); time.Until(deadline) < takes {
				return context.DeadlineExceeded
			}
			return nil
		})
		return f.recovered()
	})
	want(t, "lines on running alone", a.Logged(saidAlone), 0)
	t.Logf("%d probes ran out of time", a.Stats().Failures-3)
}

// yellowAndFar returns a fleet that is Yellow and has no pod, and a link to it of 250 ms.
func yellowAndFar(t *testing.T) (*fleet, *proxy.Proxy) {
	t.Helper()
	f := newFleet(t, threeInARow(100*time.Millisecond))
	near := f.pod("node-a")
	f.trip(near)
	lab.Eventually(t, lab.All(breaker.Yellow, near))
	lab.Must(t, near.Client.Close())
	f.started--
	link := proxy.Start(t, f.redis.Addr)
	link.Delay(125*time.Millisecond, 125*time.Millisecond)
	return f, link
}

func TestOneCallJobsFarFromRedisRecoverTheFleet(t *testing.T) {
	t.Parallel()
	f, link := yellowAndFar(t)
	jobs := 0
	lab.Eventually(t, func() error {
		jobs++
		job := f.launch(lab.PodSpec{URL: link.URL(), Node: "node-b"})
		job.Try(nil)
		return errors.Join(job.Client.Close(), f.recovered())
	})
	t.Logf("it took %d jobs", jobs)
}

func TestRareCallsFarFromRedisRecoverTheFleet(t *testing.T) {
	t.Parallel()
	f, link := yellowAndFar(t)
	a := f.start(lab.PodSpec{URL: link.URL(), Node: "node-b"})
	lab.Eventually(t, lab.All(breaker.Yellow, a))
	calls := 0
	lab.Eventually(t, func() error {
		calls++
		a.Try(nil)
		time.Sleep(2 * time.Second) // longer than a late lease is kept
		return f.recovered()
	})
	t.Logf("it took %d calls", calls)
}

func TestACallAfterRetryAfterIsAProbe(t *testing.T) {
	t.Parallel()
	for name, shared := range map[string]bool{"told at once": false, "told once the trip is shared": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, threeInARow(2*time.Second))
			a, link := f.proxied("node-a")
			link.Delay(5*time.Millisecond, 5*time.Millisecond)
			if a.Fail(3); shared {
				f.awaitTrips(1, a)
			}
			var open *breaker.OpenError
			if _, err := a.Allow(t.Context()); !errors.As(err, &open) {
				t.Fatalf("a call after the trip got %v", err)
			}
			time.Sleep(open.RetryAfter())

			// On a busy machine the lease may come later than a call waits for it.
			asked := time.Now()
			if !a.Try(nil) {
				want(t, "the rejected call having waited for a lease", time.Since(asked) >= protocol.ProbeWait(forever), true)
				a.Probe(nil)
			}
			lab.Eventually(t, f.recovered)
		})
	}
}
