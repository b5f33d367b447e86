package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// These benchmarks run once each (-benchtime 1x) and repeat their own trials.

var fleetSizes = []int{10, 100, 1000}

// fleet is pods that share one breaker, each with its own client and node.
type fleet struct {
	*lab.Resource
	b     *testing.B
	redis *lab.Redis
	store *store.Store
	pods  []*breaker.Breaker
}

func newFleet(b *testing.B, pods int, config breaker.Config) *fleet {
	f := &fleet{b: b, redis: lab.StartRedis(b)}
	f.store = lab.OpenStore(b, f.redis.URL())
	f.Resource = lab.Define(b, f.store, "payments", lab.Spec(config))
	for i := range pods {
		// A node's name is as long as a cloud's.
		f.pods = append(f.pods, open(b, newClient(b, f.redis.URL(), fmt.Sprintf("ip-10-20-%03d-%03d.ec2.internal", i/250, i%250)), "payments"))
	}
	f.AwaitClients(pods)
	return f
}

func eachSize(b *testing.B, run func(b *testing.B, pods int)) {
	for _, pods := range fleetSizes {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) {
			run(b, pods)
			b.ReportMetric(0, "ns/op")
		})
	}
}

// traffic has each pod call at random times, so many a second, until stop is called.
func (f *fleet) traffic(perSecond float64, dependency func(context.Context) error) (stop func()) {
	return f.callers(perSecond, func(ctx context.Context, pod *breaker.Breaker) { _ = pod.Do(ctx, dependency) })
}

func (f *fleet) callers(perSecond float64, call func(context.Context, *breaker.Breaker)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var callers sync.WaitGroup
	for _, pod := range f.pods {
		callers.Go(func() {
			for due := time.Now(); ctx.Err() == nil; call(ctx, pod) {
				due = due.Add(time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second)))
				time.Sleep(time.Until(due))
			}
		})
	}
	return func() {
		cancel()
		callers.Wait()
	}
}

func (f *fleet) await(color breaker.Color) {
	lab.Eventually(f.b, func() error {
		for _, pod := range f.pods {
			if err := lab.Equal("a pod's color", pod.Color(), color); err != nil {
				return err
			}
		}
		return lab.Equal("tripped in Redis", f.State().Tripped(), color != breaker.Green)
	})
}

func (f *fleet) reset() {
	f.Reset()
	f.await(breaker.Green)
}
