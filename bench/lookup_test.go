package bench

import (
	"context"
	"fmt"
	"testing"

	failsafe "github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/puzpuzpuz/xsync/v4"
	"github.com/sony/gobreaker/v2"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// BenchmarkLookup finds a breaker by name before each call. Peers with no registry
// of their own get the same concurrent map that Signalbox uses.
func BenchmarkLookup(b *testing.B) {
	for _, size := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint("breakers=", size), func(b *testing.B) {
			names := make([]string, size)
			for i := range names {
				names[i] = fmt.Sprint("payments-", i)
			}
			workload{config: rateOnly}.compare(b, []int{1}, byName(names)...)
		})
	}
}

// next moves on through names, with no division.
func next(i, size int) int {
	if i++; i == size {
		return 0
	}
	return i
}

func byName(names []string) []subject {
	return []subject{
		{"signalbox.Do", func(b *testing.B, config breaker.Config) loop {
			redis, ctx := lab.StartRedis(b), context.Background()
			s, client := lab.OpenStore(b, redis.URL()), newClient(b, redis.URL(), "node-a")
			for _, name := range names {
				lab.Define(b, s, name, lab.Spec(config))
				lab.Must(b, lab.Equal("being attached", open(b, client, name).Stats().Shared, true))
			}
			return func(d *dependency, n int) {
				for i := 0; n > 0; i, n = next(i, len(names)), n-1 {
					found, _ := client.Breaker(ctx, names[i])
					_ = found.Do(ctx, func(context.Context) error { return d.call() })
				}
			}
		}},
		{"gobreaker", func(*testing.B, breaker.Config) loop {
			all := xsync.NewMap[string, *gobreaker.CircuitBreaker[int]]()
			for _, name := range names {
				all.Store(name, gobreaker.NewCircuitBreaker[int](gobreakerSettings))
			}
			return func(d *dependency, n int) {
				for i := 0; n > 0; i, n = next(i, len(names)), n-1 {
					found, _ := all.Load(names[i])
					_, _ = found.Execute(func() (int, error) { return 1, d.call() })
				}
			}
		}},
		{"failsafe-go", func(*testing.B, breaker.Config) loop {
			all := xsync.NewMap[string, failsafe.CircuitBreaker[int]]()
			for _, name := range names {
				all.Store(name, newFailsafe())
			}
			return func(d *dependency, n int) {
				for i := 0; n > 0; i, n = next(i, len(names)), n-1 {
					if found, _ := all.Load(names[i]); found.TryAcquirePermit() && d.call() == nil {
						found.RecordSuccess()
					}
				}
			}
		}},
		{"bytedance", func(b *testing.B, _ breaker.Config) loop {
			panel := newPanel(b, false)
			return func(d *dependency, n int) {
				for i := 0; n > 0; i, n = next(i, len(names)), n-1 {
					if panel.IsAllowed(names[i]) && d.call() == nil {
						panel.Succeed(names[i])
					}
				}
			}
		}},
	}
}
