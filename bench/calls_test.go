package bench

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// workload is one row of calls.
type workload struct {
	config         breaker.Config
	percentFailing int
	red            bool
}

// run times b.N calls shared among goroutines, and checks that all of them ran or,
// in Red, that none did.
func (w workload) run(b *testing.B, calls loop, goroutines int) {
	if w.red {
		calls(newDependency(100), 2*minimumCalls)
		time.Sleep(10 * time.Millisecond)
	}
	dependencies := make([]*dependency, goroutines)
	for i := range dependencies {
		dependencies[i] = newDependency(w.percentFailing)
	}
	b.ReportAllocs()
	b.ResetTimer()
	var callers sync.WaitGroup
	for i, d := range dependencies {
		callers.Go(func() { calls(d, (b.N+i)/goroutines) })
	}
	callers.Wait()
	b.StopTimer()
	ran, want := 0, b.N
	for _, d := range dependencies {
		ran += d.calls
	}
	if w.red {
		want = 0
	}
	lab.Must(b, lab.Equal("calls that ran", ran, want))
}

// rules names what the config trips on. Automatic is the empty spec.
func (w workload) rules() string {
	switch trip := w.config.Trip; {
	case trip.ConsecutiveFailures > 0:
		return "streak+rate"
	case trip.SlowCallRate.SlowerThan > 0:
		return "slow+rate"
	case trip.FailureRate.Percent > 0:
		return "rate"
	}
	return "automatic"
}

func (w workload) compare(b *testing.B, goroutines []int, subjects ...subject) {
	for _, n := range goroutines {
		for _, s := range subjects {
			b.Run(fmt.Sprintf("rules=%s/goroutines=%d/breaker=%s", w.rules(), n, s.name), func(b *testing.B) { w.run(b, s.open(b, w.config), n) })
		}
	}
}

func withPeers(subjects ...subject) []subject { return slices.Concat(subjects, peers) }

func BenchmarkGreen(b *testing.B) {
	w := workload{config: rateOnly}
	w.compare(b, []int{1, 8}, withPeers(do, call, allow, doInRequest, unpanelled, floor)...)
	w.compare(b, []int{80}, withPeers(do)...)
	workload{config: lab.FiveInARow(0)}.compare(b, []int{1, 8}, withPeers(do)...)
	workload{}.compare(b, []int{1, 8}, slices.Concat(withPeers(do, call, allow, doInRequest), adaptivePeers)...)
}

func BenchmarkRed(b *testing.B) {
	workload{config: rateOnly, red: true}.compare(b, []int{1, 8, 80}, withPeers(do, floor)...)
}

func BenchmarkFailing(b *testing.B) {
	for _, percent := range []int{1, 20} {
		b.Run(fmt.Sprint("percent=", percent), func(b *testing.B) {
			workload{config: rateOnly, percentFailing: percent}.compare(b, []int{1, 8}, withPeers(do)...)
		})
	}
}

// No peer has such a rule, so they run as in BenchmarkGreen.
func BenchmarkSlowCallRule(b *testing.B) {
	config := rateOnly
	config.Trip.SlowCallRate = breaker.SlowCallRate{SlowerThan: time.Second}
	workload{config: config}.compare(b, []int{1, 8}, withPeers(do)...)
}

func BenchmarkDistributed(b *testing.B) {
	workload{config: rateOnly}.compare(b, []int{1}, do, distributed)
}

// BenchmarkQuiet times calls that come 50 at a time, at under 5,000 a second, when
// the processor's caches are cold and a success reads the clock.
func BenchmarkQuiet(b *testing.B) {
	workload{config: rateOnly}.compareQuietly(b, withPeers(do))
	workload{}.compareQuietly(b, slices.Concat(withPeers(do), adaptivePeers))
}

func (w workload) compareQuietly(b *testing.B, subjects []subject) {
	const burst = 50
	for _, s := range subjects {
		b.Run("rules="+w.rules()+"/breaker="+s.name, func(b *testing.B) {
			calls, d := s.open(b, w.config), newDependency(0)
			var times []time.Duration
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			b.ReportAllocs()
			for b.Loop() {
				time.Sleep(10 * time.Millisecond)
				began := time.Now()
				calls(d, burst)
				times = append(times, time.Since(began))
			}
			lab.Must(b, lab.Equal("calls that ran", d.calls, burst*len(times)))
			b.ReportMetric(float64(quantile(times, 0.5))/burst, "ns/op")
			runtime.ReadMemStats(&after)
			b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(d.calls), "allocs/op") // the background's too
		})
	}
}
