package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/sim"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// proxyTrial has a process of the proxy for each pod, with a route that has no options.
// Callers hang up at their deadline, and calls are scored as they saw them.
func proxyTrial(b *testing.B, in *sim.Incident, redis *lab.Redis) *trial {
	t := newTrial(in, "signalbox")
	var arrivals sync.Map // by the path of their request
	dependency := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrival, _ := arrivals.Load(r.URL.Path)
		t.mu.Lock()
		now := time.Since(t.start)
		end, ending := t.dependency.Serve(arrival.(*sim.Arrival), now)
		t.mu.Unlock()
		if ending.Timeout {
			<-r.Context().Done()
			return
		}
		time.Sleep(end - now)
		if ending.Throttled {
			w.WriteHeader(http.StatusTooManyRequests)
		} else if ending.Outcome != circuit.Success {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	b.Cleanup(dependency.Close)

	resource := lab.Define(b, lab.OpenStore(b, redis.URL()), in.Name, circuit.Spec{})
	pods := make([]*lab.Sidecar, in.Pods)
	for i := range pods {
		env := []string{fmt.Sprint("NODE_NAME=node-", i%in.Nodes), "SIGNALBOX_WORKLOAD=app", "GOMAXPROCS=1"} // twenty share this machine
		pods[i] = lab.StartSidecar(b, shippedProxy(b), redis.URL(), env, "--route", in.Name+"="+dependency.URL)
	}
	resource.AwaitClients(in.Pods)

	transport := &http.Transport{MaxIdleConnsPerHost: 100}
	b.Cleanup(transport.CloseIdleConnections)
	t.call = func(arrival sim.Arrival) {
		t.calls.Go(func() {
			ctx, cancel := context.WithDeadline(context.Background(), t.start.Add(arrival.At+in.Deadline))
			defer cancel()
			path := fmt.Sprintf("/%d-%d", arrival.Pod, arrival.At)
			arrivals.Store(path, &arrival)
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, pods[arrival.Pod].URL+"/"+in.Name+path, nil)
			outcome := circuit.Failure
			if response, err := transport.RoundTrip(request); err == nil {
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
				if response.Header.Get("Signalbox-Rejected") != "" {
					return
				} else if response.StatusCode == http.StatusOK {
					outcome = circuit.Success
				}
			}
			t.mu.Lock()
			defer t.mu.Unlock()
			t.tally.Sent(in, arrival.At, outcome)
		})
	}
	return t
}

// BenchmarkProxyArena plays three of the arena's incidents over real HTTP. They take
// turns, since together they would need more than two cores.
func BenchmarkProxyArena(b *testing.B) {
	for _, in := range sim.Arena() {
		if !slices.Contains([]string{"outage", "overload", "quota"}, in.Name) {
			continue
		}
		b.Run("incident="+in.Name+"/client=signalbox", func(b *testing.B) {
			t := proxyTrial(b, &in, lab.StartRedis(b))
			t.run(time.Now(), *arenaSeed)
			reportTally(b, &t.tally, t.Ideal(*arenaSeed))
			b.ReportMetric(millis(quantile(t.late, 0.99)), "late-p99-ms")
		})
	}
}
