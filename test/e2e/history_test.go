package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// callers is pods that call a dependency, and what they have met.
type callers struct {
	*resource
	down             atomic.Bool
	failed, rejected atomic.Int64
}

// start has a new pod make 200 calls a second. Stopping it closes its client.
func (c *callers) start(node string) (stop func()) {
	pod := c.pod(node)
	ctx, cancel := context.WithCancel(c.t.Context())
	var calling sync.WaitGroup
	calling.Go(func() {
		for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-tick {
			err := pod.Do(context.Background(), func(context.Context) error {
				if c.down.Load() {
					c.failed.Add(1)
					return lab.ErrDown
				}
				return nil
			})
			if errors.Is(err, breaker.ErrOpen) {
				c.rejected.Add(1)
			}
		}
	})
	c.t.Cleanup(calling.Wait)
	return func() {
		cancel()
		calling.Wait()
		lab.Must(c.t, pod.Client.Close())
	}
}

func (c *callers) awaitMoreRejections() {
	c.t.Helper()
	before := c.rejected.Load()
	lab.Eventually(c.t, func() error { return lab.Equal("600 more rejections", c.rejected.Load() > before+600, true) })
}

// awaitIncident waits until the newest incident is over, and has the callers' counts within 1%.
func (c *callers) awaitIncident() v1alpha1.Incident {
	c.t.Helper()
	near := func(what string, counted, met int64) error {
		return lab.Equal(fmt.Sprintf("%d %s calls being within 1%% of %d", counted, what, met), 100*max(counted-met, met-counted) <= met, true)
	}
	incident := c.await(func(cb *v1alpha1.CircuitBreaker) error {
		if len(cb.Status.Incidents) == 0 || cb.Status.Incidents[0].End == nil {
			return errors.New("no incident has ended")
		}
		return errors.Join(near("failed", cb.Status.Incidents[0].Failed, c.failed.Load()), near("rejected", cb.Status.Incidents[0].Rejected, c.rejected.Load()))
	}).Status.Incidents[0]
	c.t.Logf("callers met %d failures and %d rejections; status has %+v", c.failed.Swap(0), c.rejected.Swap(0), incident)
	return incident
}

func TestHistoryCountsWhatCallersMetThroughFaults(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// With so short a window, Redis soon drops the snapshot of a pod that has gone.
	c := &callers{resource: s.create(t, "{window: 1s}")}
	c.start("node-a")
	c.start("node-b")
	leave := c.start("node-c")
	c.await(clients(3), func(cb *v1alpha1.CircuitBreaker) error {
		traffic := cb.Status.Traffic
		return lab.Equal(fmt.Sprintf("there being traffic in %+v", traffic), traffic != nil && traffic.CallsPerSecond > 100 && traffic.CallsPerSecond < 700, true)
	})

	c.down.Store(true)
	c.awaitColor(red)
	c.awaitMoreRejections()
	leave()
	c.awaitMoreRejections()
	s.redis.Do("FLUSHALL")
	c.awaitMoreRejections()
	c.awaitEvents(1, "Restored")

	s.operator.Kill()
	leave = c.start("node-d") // the operator never sees this one
	c.awaitMoreRejections()
	leave()
	c.awaitMoreRejections()
	s.operator = s.startOperator(t)
	c.down.Store(false)
	first := c.awaitIncident()
	want(t, "the cause", first.Cause, "Dead")
	c.awaitSeries(`signalbox_breaker_calls_total{verdict="rejected"}`)

	// A second one is over before the operator is back, and the first stays as it was.
	s.operator.Kill()
	c.down.Store(true)
	c.awaitMoreRejections()
	c.down.Store(false)
	lab.Eventually(t, func() error {
		before := c.rejected.Load()
		time.Sleep(time.Second)
		return lab.Equal("the rejections of a second", c.rejected.Load()-before, 0)
	})
	s.operator = s.startOperator(t)
	c.awaitIncident()
	incidents := c.await().Status.Incidents
	want(t, "the incidents", len(incidents), 2)
	want(t, "the start of the first", incidents[1].Start, first.Start)
}

// The pods are only their reports, since a thousand clients would starve the other tests.
func aLargeFleetHasASmallStatus(t *testing.T, s *site) {
	r := s.create(t, "{}")
	name, uid, redis := store.Name{Namespace: r.namespace, Name: r.name}, string(r.await().UID), lab.OpenStore(t, s.redis.URL())
	for i := range 1000 {
		lab.Eventually(t, func() error {
			report := &protocol.Report{Seq: 1}
			report.Node, report.Workload, report.AsOf = fmt.Sprint("node-", i%100), fmt.Sprintf("%063d", i%200), circuit.Instant(time.Now().UnixNano())
			reply, err := redis.Do(t.Context(), name, &protocol.Request{Client: fmt.Sprint("pod-", i), Query: protocol.Query{UID: uid, Span: time.Minute}, Report: report})
			return errors.Join(err, lab.Equal("the report being accepted", reply.Accepted, true))
		})
	}
	status := r.await(clients(1000)).Status
	want(t, "the workloads", fmt.Sprint(len(status.Workloads), status.WorkloadsTotal, status.Workloads[0].Clients), "20 200 5")
	encoded, err := json.Marshal(status)
	lab.Must(t, err)
	want(t, fmt.Sprint(len(encoded), " bytes being under 16 KB"), len(encoded) < 16_000, true)
}

func TestTrafficFollowsABreakerThatFlaps(t *testing.T) {
	t.Parallel()
	r := newSite(t).create(t, "{trip: {consecutiveFailures: 20}, minimumNodes: 1, recovery: {coolOff: 2s}}")
	pod := r.pods("node-a")[0]
	var calling sync.WaitGroup
	t.Cleanup(calling.Wait)
	calling.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); t.Context().Err() == nil; <-tick {
			if pod.Color() == breaker.Green {
				pod.Try(lab.ErrDown)
			} else {
				pod.Try(nil) // every probe passes
			}
		}
	})
	r.await(func(cb *v1alpha1.CircuitBreaker) error {
		traffic := cb.Status.Traffic
		return lab.Equal(fmt.Sprintf("most calls failing in %+v", traffic), traffic != nil && traffic.FailurePercent > 50, true)
	})
}
