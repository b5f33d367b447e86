package bench

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// BenchmarkDeadDependency counts the calls that reach a dependency between its
// death and the moment when every pod is Red.
func BenchmarkDeadDependency(b *testing.B) {
	eachSize(b, func(b *testing.B, pods int) {
		f := newFleet(b, pods, lab.FiveInARow(0))
		var dead atomic.Bool
		var reached atomic.Int64
		defer f.traffic(5, func(context.Context) error {
			if !dead.Load() {
				return nil
			}
			reached.Add(1)
			return lab.ErrDown
		})()
		var trials []int64
		for range 15 {
			time.Sleep(1500*time.Millisecond + rand.N(time.Second))
			dead.Store(true)
			f.await(breaker.Red)
			dead.Store(false)
			trials = append(trials, reached.Swap(0))
			f.reset()
		}
		if median := float64(quantile(trials, 0.5)); pods == 100 {
			atMost(b, "median-calls", median, 20)
		} else {
			b.ReportMetric(median, "median-calls")
		}
		b.ReportMetric(float64(quantile(trials, 1)), "most-calls")
	})
}

// BenchmarkPropagation times a trip from its last failure until every pod rejects.
func BenchmarkPropagation(b *testing.B) {
	const (
		trials, streak = 100, 5
		// rollCallWait is what the bar allows a roll call, whatever this one takes.
		rollCallWait = 10 * time.Millisecond
	)
	eachSize(b, func(b *testing.B, pods int) {
		f := newFleet(b, pods, lab.FiveInARow(coolOff))
		fanOut := f.bareFanOut()
		var trips, bare []time.Duration
		for range trials {
			time.Sleep(150 * time.Millisecond) // roll calls are limited to three a second
			bare = append(bare, fanOut())
			var began time.Time
			for n, i := range rand.Perm(pods)[:streak] {
				if n == streak-1 {
					time.Sleep(200 * time.Millisecond)
				}
				began = time.Now()
				_ = f.pods[i].Do(context.Background(), func(context.Context) error { return lab.ErrDown })
			}
			for _, pod := range f.pods {
				for pod.Color() != breaker.Red && time.Since(began) < lab.Patience {
					time.Sleep(100 * time.Microsecond)
				}
			}
			trips = append(trips, time.Since(began))
			f.await(breaker.Red)
			f.reset()
		}
		b.ReportMetric(millis(quantile(trips, 0.5)), "p50-ms")
		b.ReportMetric(millis(quantile(bare, 0.99)), "fan-out-p99-ms")
		atMost(b, "p99-ms", millis(quantile(trips, 0.99)), millis(rollCallWait+5*quantile(bare, 0.99)))
	})
}

// bareFanOut returns a function that times one PUBLISH to as many subscribers as
// there are pods.
func (f *fleet) bareFanOut() func() time.Duration {
	ctx := context.Background()
	var heard sync.WaitGroup
	for range f.pods {
		subscription := f.redis.Admin.Subscribe(ctx, "bare")
		f.b.Cleanup(func() { _ = subscription.Close() })
		_, err := subscription.Receive(ctx)
		lab.Must(f.b, err)
		go func() {
			for _, err := subscription.ReceiveMessage(ctx); err == nil; _, err = subscription.ReceiveMessage(ctx) {
				heard.Done()
			}
		}()
	}
	return func() time.Duration {
		heard.Add(len(f.pods))
		began := time.Now()
		f.redis.Do("PUBLISH", "bare", "x")
		heard.Wait()
		return time.Since(began)
	}
}
