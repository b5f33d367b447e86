package bench

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/sim"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

var arenaSeed = flag.Uint64("seed", 1, "the seed of BenchmarkArena's traffic")

// tooManyRequests is a 429 with no Retry-After.
type tooManyRequests struct{}

func (tooManyRequests) Error() string             { return "HTTP 429" }
func (tooManyRequests) FailureClass() string      { return "HTTP 429" }
func (tooManyRequests) RetryAfter() time.Duration { return 0 }

func errorOf(ending protocol.Ending) error {
	switch {
	case ending.Outcome == circuit.Success:
		return nil
	case ending.Timeout:
		return context.DeadlineExceeded
	case ending.Throttled:
		return tooManyRequests{}
	}
	return breakerhttp.StatusError(503)
}

// trial is one fleet in one incident, in real time.
type trial struct {
	*sim.Incident
	client string
	// call starts a call and does not wait for it, since the traffic is open-loop.
	call  func(sim.Arrival)
	start time.Time
	calls sync.WaitGroup
	// late is how long after its time each call was started.
	late []time.Duration

	mu         sync.Mutex
	dependency sim.Dependency
	tally      sim.Tally
}

func newTrial(in *sim.Incident, client string) *trial {
	return &trial{Incident: in, client: client, dependency: sim.Dependency{Incident: in}}
}

// send gives a call to the dependency, and returns how long it takes and how it ends.
func (t *trial) send(arrival *sim.Arrival) (time.Duration, protocol.Ending) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Since(t.start)
	end, ending := t.dependency.Serve(arrival, now)
	t.tally.Sent(t.Incident, arrival.At, ending.Outcome)
	return end - now, ending
}

func (t *trial) run(start time.Time, seed uint64) {
	t.start = start
	traffic := t.Traffic(seed)
	for arrival := traffic(); arrival.At < t.Length(); arrival = traffic() {
		time.Sleep(arrival.At - time.Since(start))
		t.late = append(t.late, time.Since(start)-arrival.At)
		t.mu.Lock()
		t.tally.Arrived(t.Incident, arrival.At)
		t.mu.Unlock()
		t.call(arrival)
	}
	t.calls.Wait()
}

// peerTrial needs only a timer for each call, since no peer waits or takes a context.
func peerTrial(in *sim.Incident, peer contender) *trial {
	t, pods := newTrial(in, peer.name), peer.fleet(in.Pods)
	t.call = func(arrival sim.Arrival) {
		done, runs := pods[arrival.Pod]()
		if !runs {
			return
		}
		if takes, ending := t.send(&arrival); done != nil {
			err := errorOf(ending)
			time.AfterFunc(takes, func() { done(err) })
		}
	}
	return t
}

// signalboxTrial needs a goroutine for each call, since a probe waits for Redis.
func signalboxTrial(b *testing.B, in *sim.Incident, redis *lab.Redis) *trial {
	resource := lab.Define(b, lab.OpenStore(b, redis.URL()), in.Name, circuit.Spec{})
	t, pods := newTrial(in, "signalbox"), make([]*breaker.Breaker, in.Pods)
	for i := range pods {
		pods[i] = open(b, newClient(b, redis.URL(), fmt.Sprint("node-", i%in.Nodes)), in.Name)
		b.Cleanup(func() { lab.Must(b, lab.Equal("being attached at the end", pods[i].Stats().Shared, true)) })
	}
	resource.AwaitClients(in.Pods)
	t.call = func(arrival sim.Arrival) {
		t.calls.Go(func() {
			ctx, cancel := context.WithDeadline(context.Background(), t.start.Add(arrival.At+in.Deadline))
			defer cancel()
			_ = pods[arrival.Pod].Do(ctx, func(ctx context.Context) error {
				takes, ending := t.send(&arrival)
				if ending.Timeout {
					<-ctx.Done()
				} else {
					time.Sleep(takes)
				}
				return errorOf(ending)
			})
		})
	}
	return t
}

// BenchmarkArena plays the ten incidents at once, in real time, to Signalbox with an
// empty spec and to each contender. Every fleet has a dependency of its own, and in
// an incident all of them meet the same calls.
func BenchmarkArena(b *testing.B) {
	redis, incidents := lab.StartRedis(b), sim.Arena()
	trials := make([][]*trial, len(incidents))
	for i := range incidents {
		trials[i] = append(trials[i], signalboxTrial(b, &incidents[i], redis))
		for _, peer := range contenders {
			trials[i] = append(trials[i], peerTrial(&incidents[i], peer))
		}
	}
	var running sync.WaitGroup
	start := time.Now()
	for _, t := range slices.Concat(trials...) {
		running.Go(func() { t.run(start, *arenaSeed) })
	}
	running.Wait()

	for i, in := range incidents {
		ideal := in.Ideal(*arenaSeed)
		b.Run("incident="+in.Name+"/client=ideal", func(b *testing.B) { reportTally(b, ideal, ideal) })
		for _, t := range trials[i] {
			b.Run("incident="+in.Name+"/client="+t.client, func(b *testing.B) {
				reportTally(b, &t.tally, ideal)
				b.ReportMetric(millis(quantile(t.late, 0.99)), "late-p99-ms")
				b.ReportMetric(millis(slices.Max(t.late)), "late-max-ms")
			})
		}
	}
}

func reportTally(b *testing.B, tally, ideal *sim.Tally) {
	score := tally.Score(ideal)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(score.Served, "served-%")
	b.ReportMetric(score.Wasted, "wasted-%")
	for second, successes := range tally.Goodput {
		b.ReportMetric(float64(successes), fmt.Sprintf("goodput-%02d", second))
	}
}
