package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// A webhook sender: each call goes to a host picked at random.
const (
	senders, sendRate = 100, 10_000
	allHosts          = 20_000
	deadShare         = 40 // one host in so many
)

var fiveInARow = breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 5}}

type host struct {
	name string
	dead bool
	// calls is those that reached it. stopped counts the pods that have tripped on it, and
	// before is the calls until all had.
	calls, stopped, before atomic.Int64
}

// sender is a fleet that calls hosts through the keys of one breaker.
type sender struct {
	*fleet
	hosts           []host
	wronglyRejected atomic.Int64
}

func hostName(i int) string { return fmt.Sprintf("hooks-%d.example.com", i) }

func newSender(b *testing.B, config breaker.Config, hosts, dead int) *sender {
	s := &sender{fleet: newFleet(b, 0, config), hosts: make([]host, hosts)}
	byName := make(map[string]*host)
	for i := range s.hosts {
		h := &s.hosts[i]
		h.name, h.dead = hostName(i), i < dead
		byName[h.name] = h
	}
	stopped := breaker.OnTransition(func(t breaker.Transition) {
		if h := byName[t.Key]; h != nil && t.From == breaker.Green && h.stopped.Add(1) == senders {
			h.before.Store(h.calls.Load())
		}
	})
	for i := range senders {
		s.pods = append(s.pods, open(b, newClient(b, s.redis.URL(), fmt.Sprintf("ip-10-20-000-%03d.ec2.internal", i), stopped), "payments"))
	}
	s.AwaitClients(senders)
	return s
}

// send makes calls until stop is called. They go through each host's key, or else the breaker itself.
func (s *sender) send(keyed bool) (stop func()) {
	return s.callers(sendRate/senders, func(ctx context.Context, b *breaker.Breaker) {
		h, ran := &s.hosts[rand.IntN(len(s.hosts))], false
		if keyed {
			b = b.For(h.name)
		}
		_ = b.Do(context.WithoutCancel(ctx), func(context.Context) error {
			if ran = h.calls.Add(1) > 0; h.dead {
				return lab.ErrDown
			}
			return nil
		})
		if !ran && !h.dead {
			s.wronglyRejected.Add(1)
		}
	})
}

// load is what a stretch of time cost Redis. Its CPU is in percent of a core.
type load struct{ cpu, peakCPU, scripts, megabytes float64 }

// watchRedis measures the load for a time. The peak is that of the worst five seconds.
func (f *fleet) watchRedis(span time.Duration) (l load) {
	began, cpu, scripts := time.Now(), f.redisCPU(), f.redis.Scripts()
	for time.Since(began) < span {
		from, before := time.Now(), f.redisCPU()
		time.Sleep(5 * time.Second)
		l.peakCPU = max(l.peakCPU, 100*(f.redisCPU()-before)/time.Since(from).Seconds())
	}
	seconds := time.Since(began).Seconds()
	l.cpu, l.scripts = 100*(f.redisCPU()-cpu)/seconds, float64(f.redis.Scripts()-scripts)/seconds
	l.megabytes = f.redisInfo("memory", "used_memory_peak") / 1e6
	return l
}

// BenchmarkDeadHosts runs for a minute. It then empties Redis, and at last deletes the resource.
func BenchmarkDeadHosts(b *testing.B) {
	var tenth load
	for _, c := range []struct {
		rules  string
		config breaker.Config
		hosts  int
	}{{"five", fiveInARow, allHosts / 10}, {"five", fiveInARow, allHosts}, {"automatic", breaker.Config{}, allHosts}} {
		b.Run(fmt.Sprintf("rules=%s/keys=%d", c.rules, c.hosts), func(b *testing.B) {
			dead := c.hosts / deadShare
			s := newSender(b, c.config, c.hosts, dead)
			stop := s.send(true)
			l := s.watchRedis(time.Minute)
			var before, total []int64
			for i := range dead {
				h := &s.hosts[i]
				if total = append(total, h.calls.Load()); h.before.Load() == 0 {
					h.before.Store(h.calls.Load() + 1e6) // it has not been stopped
				}
				before = append(before, h.before.Load())
			}
			atMost(b, "calls-until-stopped", float64(quantile(before, 0.5)), 15)
			b.ReportMetric(float64(quantile(before, 0.99)), "p99-calls-until-stopped")
			b.ReportMetric(float64(quantile(total, 0.5)), "calls-with-probes")
			b.ReportMetric(float64(callsUntilAllOpen()), "calls-with-gobreaker")
			atMost(b, "Redis-%CPU", l.cpu, 15)
			atMost(b, "peak-Redis-%CPU", l.peakCPU, 15)
			atMost(b, "Redis-MB", l.megabytes, 20)
			b.ReportMetric(l.scripts, "scripts/s")
			if c.hosts < allHosts {
				tenth = l
			} else if c.rules == "five" && tenth != (load{}) {
				atMost(b, "cost-over-a-tenth", max(l.cpu/tenth.cpu, l.megabytes/tenth.megabytes), 10)
			}

			failing, flushed := len(s.FailingKeys()), time.Now()
			s.redis.Do("FLUSHALL")
			s.Edit(func(*circuit.Spec) {})
			lab.Eventually(b, func() error {
				time.Sleep(250 * time.Millisecond)
				return lab.Equal("the keys that are still lost", max(0, failing-len(s.FailingKeys())), 0)
			})
			b.ReportMetric(time.Since(flushed).Seconds(), "s-to-restore")
			s.Delete()
			time.Sleep(2 * time.Second)
			stop()
			atMost(b, "healthy-calls-rejected", float64(s.wronglyRejected.Load()), 0)
			atMost(b, "Redis-keys-left", float64(len(s.redis.Keys())-1), 0) // beside the marker, which expires
			b.ReportMetric(0, "ns/op")
		})
	}
}

// callsUntilAllOpen returns the calls that a dead host gets from pods that each have a breaker for it.
func callsUntilAllOpen() (calls int) {
	settings := gobreaker.Settings{ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= 5 }}
	for range senders {
		for pod := gobreaker.NewCircuitBreaker[int](settings); pod.State() == gobreaker.StateClosed; calls++ {
			_, _ = pod.Execute(func() (int, error) { return 0, lab.ErrDown })
		}
	}
	return calls
}

// BenchmarkHealthyHosts compares the load of healthy keys with that of one plain breaker.
func BenchmarkHealthyHosts(b *testing.B) {
	var plain load
	for _, keyed := range []bool{false, true} {
		b.Run(fmt.Sprint("keyed=", keyed), func(b *testing.B) {
			s := newSender(b, fiveInARow, allHosts, 0)
			defer s.send(keyed)()
			time.Sleep(2 * time.Second)
			l := s.watchRedis(15 * time.Second)
			if b.ReportMetric(l.cpu, "Redis-%CPU"); !keyed {
				plain = l
			}
			atMost(b, "scripts/s", l.scripts, plain.scripts*1.05)
			atMost(b, "Redis-keys", float64(len(s.redis.Keys())), 4)
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkAllHostsFail trips and resets another breaker again and again while they do.
// That breaker's pods share this process with a hundred others, so a garbage collection of
// all their keys would be taken for a slow Redis. There is none while it is measured.
func BenchmarkAllHostsFail(b *testing.B) {
	s := newSender(b, fiveInARow, allHosts, allHosts)
	other := &fleet{b: b, redis: s.redis, Resource: lab.Define(b, s.store, "other", lab.Spec(lab.FiveInARow(coolOff)))}
	for i := range 5 {
		other.pods = append(other.pods, open(b, newClient(b, s.redis.URL(), fmt.Sprint("node-", i)), "other"))
	}
	defer s.send(true)()
	var trips []time.Duration
	measured := make(chan load, 1)
	go func() { measured <- s.watchRedis(time.Minute) }()
	for ; len(measured) == 0; time.Sleep(time.Second) {
		percent := debug.SetGCPercent(-1) // this waits for a collection that is under way
		began := time.Now()
		for _, pod := range other.pods {
			_ = pod.Do(context.Background(), func(context.Context) error { return lab.ErrDown })
		}
		other.await(breaker.Red)
		trips = append(trips, time.Since(began))
		debug.SetGCPercent(percent)
		other.reset()
	}
	l := <-measured
	b.ReportMetric(float64(len(trips)), "trips-of-another")
	b.ReportMetric(millis(quantile(trips, 0.5)), "ms-to-trip-another")
	atMost(b, "worst-ms-to-trip-another", millis(quantile(trips, 1)), 1000)
	atMost(b, "peak-Redis-%CPU", l.peakCPU, 50)
	atMost(b, "Redis-MB", l.megabytes, 64)
	b.ReportMetric(l.scripts, "scripts/s")
	b.ReportMetric(float64(len(s.FailingKeys())), "keys-tripped")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkKeyMemory weighs keys in one pod: healthy ones, their names included, and
// then a flood of a million.
func BenchmarkKeyMemory(b *testing.B) {
	var weighed []*breaker.Breaker // none may be freed while a later one is measured
	defer runtime.KeepAlive(&weighed)
	// call returns the size of the heap after some rounds of calls.
	call := func(keys *breaker.Breaker, rounds, from, to int, result error) float64 {
		for range rounds {
			for i := from; i < to; i++ {
				_ = keys.For(hostName(i)).Do(context.Background(), func(context.Context) error { return result })
			}
		}
		time.Sleep(2 * time.Second)
		weighed = append(weighed, keys)
		return heap()
	}
	for rules, config := range map[string]breaker.Config{"five": fiveInARow, "automatic": {}} {
		for _, keys := range []int{allHosts, 100_000} {
			b.Run(fmt.Sprintf("rules=%s/keys=%d", rules, keys), func(b *testing.B) {
				payments := attached(b, config)
				before := heap()
				// With twenty calls each, automatic control watches all the keys that it may.
				atMost(b, "B/key", (call(payments, 20, 0, keys, nil)-before)/float64(keys), 400)
				b.ReportMetric(0, "ns/op")
			})
		}
	}
	for _, result := range []error{nil, lab.ErrDown} {
		b.Run(fmt.Sprint("flood/failing=", result != nil), func(b *testing.B) {
			payments := attached(b, fiveInARow)
			before := heap()
			quarter := call(payments, 1, 0, 250_000, result) - before
			atMost(b, "MB-after-a-million", (call(payments, 1, 250_000, 1_000_000, result)-before)/1e6, 1.1*quarter/1e6)
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkKeys finds a key before each call, in an order that the processor cannot foresee.
func BenchmarkKeys(b *testing.B) {
	for _, size := range []int{10, 10_000, 100_000} {
		b.Run(fmt.Sprint("keys=", size), func(b *testing.B) {
			names := make([]string, max(size, 4096))
			for i, n := range rand.Perm(len(names)) {
				names[i] = hostName(n % size)
			}
			ours := subject{"signalbox.For", func(b *testing.B, config breaker.Config) loop {
				payments, ctx := attached(b, config), context.Background()
				return warmed(size, func(d *dependency, n int) {
					for i := rand.IntN(len(names)); n > 0; i, n = next(i, len(names)), n-1 {
						_ = payments.For(names[i]).Do(ctx, func(context.Context) error { return d.call() })
					}
				})
			}}
			panel := subject{"bytedance", func(b *testing.B, _ breaker.Config) loop {
				panel := newPanel(b, false)
				return warmed(size, func(d *dependency, n int) {
					for i := rand.IntN(len(names)); n > 0; i, n = next(i, len(names)), n-1 {
						if panel.IsAllowed(names[i]) && d.call() == nil {
							panel.Succeed(names[i])
						}
					}
				})
			}}
			for _, config := range []breaker.Config{rateOnly, {}} {
				workload{config: config}.compare(b, []int{1, 2}, ours, panel)
			}
		})
	}
}

// warmed calls every key once, so that making them is not timed.
func warmed(size int, calls loop) loop {
	calls(newDependency(0), max(size, 4096))
	return calls
}
