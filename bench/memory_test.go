package bench

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// BenchmarkRedisMemory weighs a breaker that has tripped once, after 10^3 and 10^8 calls.
func BenchmarkRedisMemory(b *testing.B) {
	eachSize(b, func(b *testing.B, pods int) {
		config := lab.FiveInARow(coolOff)
		config.Window = time.Hour
		f := newFleet(b, pods, config)
		for _, pod := range f.pods {
			_ = pod.Do(context.Background(), func(context.Context) error { return lab.ErrDown })
		}
		f.await(breaker.Red)
		f.reset()
		made := 0
		for _, calls := range []int{1e3, 1e8} {
			for _, pod := range f.pods {
				for range (calls - made) / pods {
					_ = pod.Do(context.Background(), func(context.Context) error { return nil })
				}
			}
			made = calls
			f.AwaitCalls(int64(calls), 0)
			atMost(b, fmt.Sprintf("B-after-%.0e", float64(calls)), float64(f.redis.Bytes("payments")), float64(4096+200*pods))
		}
	})
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkLibraryMemory weighs attached breakers that have each had a call.
func BenchmarkLibraryMemory(b *testing.B) {
	listed := lab.Spec(lab.FiveInARow(0))
	for _, c := range []struct {
		rules string
		spec  circuit.Spec
		size  int
	}{{"listed", listed, 1000}, {"listed", listed, 10_000}, {"automatic", circuit.Spec{}, 10_000}, {"automatic", circuit.Spec{}, breaker.MaxBreakers}} {
		size := c.size
		b.Run(fmt.Sprintf("%s/breakers=%d", c.rules, size), func(b *testing.B) {
			redis := lab.StartRedis(b)
			s := lab.OpenStore(b, redis.URL())
			for i := range size {
				lab.Define(b, s, fmt.Sprint("payments-", i), c.spec)
			}
			bytes, goroutines := heap(), runtime.NumGoroutine()
			client := newClient(b, redis.URL(), "node-a")
			for i := range size {
				opened := open(b, client, fmt.Sprint("payments-", i))
				lab.Must(b, opened.Do(context.Background(), func(context.Context) error { return nil }))
			}
			time.Sleep(3 * time.Second)
			for _, opened := range client.Breakers() {
				lab.Must(b, lab.Equal("being attached", opened.Stats().Shared, true))
			}
			atMost(b, "B/breaker", (heap()-bytes)/float64(size), 4096)
			b.ReportMetric(float64(runtime.NumGoroutine()-goroutines), "goroutines")
			b.ReportMetric(0, "ns/op")
		})
	}
}
