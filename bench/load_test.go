package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// BenchmarkRedisLoad counts scripts for each pod. A flaky dependency fails one call
// in five, so streaks keep meeting the rule, and the breaker goes through roll
// calls, trips and recoveries as fast as a 100 ms cool-off lets it.
func BenchmarkRedisLoad(b *testing.B) {
	for _, c := range []struct {
		name            string
		pods, perSecond int
		failing, bar    float64
		span            time.Duration
	}{
		{"idle", 100, 0, 0, 0.1, time.Minute},
		{"healthy", 100, 5, 0, 1.5, 10 * time.Second},
		{"healthy", 100, 500, 0, 1.5, 10 * time.Second},
		{"healthy", 10, 50_000, 0, 1.5, 10 * time.Second},
		{"healthy", 1000, 5, 0, 1.5, 10 * time.Second},
		{"flaky", 10, 500, 0.2, 12, 10 * time.Second},
		{"flaky", 100, 5, 0.2, 12, 10 * time.Second},
		{"flaky", 100, 500, 0.2, 12, 10 * time.Second},
		{"flaky", 1000, 5, 0.2, 12, 10 * time.Second},
	} {
		b.Run(fmt.Sprintf("%s/pods=%d/calls=%d", c.name, c.pods, c.perSecond), func(b *testing.B) {
			f := newFleet(b, c.pods, lab.FiveInARow(circuit.MinWait))
			if c.perSecond > 0 {
				defer f.traffic(float64(c.perSecond), func(context.Context) error {
					if rand.Float64() < c.failing {
						return lab.ErrDown
					}
					return nil
				})()
			}
			f.measureLoad(c.span, c.bar)
		})
	}
}

// BenchmarkRedisCapacity has 100 pods each keep many healthy breakers busy, to find
// what one Redis carries.
func BenchmarkRedisCapacity(b *testing.B) {
	const pods = 100
	for _, breakers := range []int{10, 50, 100} {
		b.Run(fmt.Sprintf("pods=%d/breakers=%d", pods, breakers), func(b *testing.B) {
			f := newFleet(b, 0, lab.FiveInARow(0))
			for i := range breakers {
				lab.Define(b, f.store, fmt.Sprint("payments-", i), circuit.Spec{})
			}
			for pod := range pods {
				client := newClient(b, f.redis.URL(), fmt.Sprint("node-", pod))
				for i := range breakers {
					f.pods = append(f.pods, open(b, client, fmt.Sprint("payments-", i)))
				}
			}
			defer f.traffic(5, func(context.Context) error { return nil })()
			f.measureLoad(10*time.Second, 1.5)
			for _, pod := range f.pods {
				lab.Must(b, lab.Equal("being attached", pod.Stats().Shared, true))
			}
		})
	}
}

// measureLoad reports the scripts that Redis runs for each pod and breaker, and their cost.
func (f *fleet) measureLoad(span time.Duration, bar float64) {
	time.Sleep(2 * time.Second)
	scripts, cpu := f.redis.Scripts(), f.redisCPU()
	time.Sleep(span)
	scripts, cpu = f.redis.Scripts()-scripts, f.redisCPU()-cpu
	atMost(f.b, "scripts/pod/s", float64(scripts)/float64(len(f.pods))/span.Seconds(), bar)
	f.b.ReportMetric(100*cpu/span.Seconds(), "Redis-%CPU")
	f.b.ReportMetric(0, "ns/op")
}

// redisCPU returns all the seconds that the server has run for, in the kernel too.
func (f *fleet) redisCPU() float64 { return f.redisInfo("cpu", "used_cpu_sys", "used_cpu_user") }

// redisInfo returns the sum of some fields of INFO.
func (f *fleet) redisInfo(section string, fields ...string) (sum float64) {
	info := f.redis.Do("INFO", section)
	for _, field := range fields {
		var part float64
		_, rest, _ := strings.Cut(info, field+":")
		_, err := fmt.Sscan(rest, &part)
		lab.Must(f.b, err)
		sum += part
	}
	return sum
}
