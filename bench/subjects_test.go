package bench

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	bytedance "github.com/bytedance/gopkg/cloud/circuitbreaker"
	resiliency "github.com/eapache/go-resiliency/breaker"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	failsafe "github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/go-kratos/aegis/circuitbreaker/sre"
	"github.com/sony/gobreaker/v2"
	gozero "github.com/zeromicro/go-zero/core/breaker"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// Every windowed breaker has this one rule, with ten buckets to its window.
const (
	window       = 10 * time.Second
	percent      = 50
	minimumCalls = 1000
	coolOff      = time.Hour
)

// rateOnly lists its rule, so it is not automatic.
var rateOnly = breaker.Config{
	Window:   window,
	Trip:     breaker.Trip{FailureRate: breaker.FailureRate{Percent: percent, MinimumCalls: minimumCalls}},
	Recovery: breaker.Recovery{CoolOff: coolOff},
}

// dependency answers calls from a list of results, round and round. Each
// goroutine has its own.
type dependency struct {
	results *[4096]error
	calls   int
	_       [64]byte
}

func newDependency(percentFailing int) *dependency {
	d := &dependency{results: new([4096]error)}
	for _, i := range rand.Perm(len(d.results))[:len(d.results)*percentFailing/100] {
		d.results[i] = lab.ErrDown
	}
	return d
}

func (d *dependency) call() error {
	d.calls++
	return d.results[d.calls&(len(d.results)-1)]
}

// loop makes n calls through one breaker. Each subject has its own, so that no
// indirect call of the harness's is timed, and each takes its breaker's fastest way.
type loop func(d *dependency, n int)

type subject struct {
	name string
	open func(*testing.B, breaker.Config) loop
}

func newClient(b *testing.B, url, node string, opts ...breaker.ClientOption) *breaker.Client {
	client, err := breaker.New(append(opts, breaker.WithRedisURL(url), breaker.WithNode(node), breaker.WithNamespace("default"),
		breaker.WithLogger(slog.New(slog.DiscardHandler)))...)
	lab.Must(b, err)
	b.Cleanup(func() { _ = client.Close() })
	return client
}

func open(b *testing.B, client *breaker.Client, name string) *breaker.Breaker {
	opened, err := client.Breaker(context.Background(), name)
	lab.Must(b, err)
	return opened
}

// attached returns a breaker that shares its state through a real Redis.
func attached(b *testing.B, config breaker.Config) *breaker.Breaker {
	redis := lab.StartRedis(b)
	resource := lab.Define(b, lab.OpenStore(b, redis.URL()), "payments", lab.Spec(config))
	payments := open(b, newClient(b, redis.URL(), "node-a"), "payments")
	resource.AwaitClients(1)
	b.Cleanup(func() { lab.Must(b, lab.Equal("being attached at the end", payments.Stats().Shared, true)) })
	return payments
}

func signalboxDo(name string, parent func(*testing.B) context.Context) subject {
	return subject{name, func(b *testing.B, config breaker.Config) loop {
		payments, ctx := attached(b, config), parent(b)
		return func(d *dependency, n int) {
			for range n {
				_ = payments.Do(ctx, func(context.Context) error { return d.call() })
			}
		}
	}}
}

type contextKey struct{}

var (
	do = signalboxDo("signalbox.Do", func(*testing.B) context.Context { return context.Background() })

	// A request's context costs more to ask whether it is done. No peer takes one.
	doInRequest = signalboxDo("signalbox.Do+deadline", func(b *testing.B) context.Context {
		ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
		b.Cleanup(cancel)
		return context.WithValue(ctx, contextKey{}, 1)
	})

	call = subject{"signalbox.Call", func(b *testing.B, config breaker.Config) loop {
		payments, ctx := attached(b, config), context.Background()
		return func(d *dependency, n int) {
			for range n {
				_, _ = breaker.Call(ctx, payments, func(context.Context) (int, error) { return 1, d.call() })
			}
		}
	}}

	allow = subject{"signalbox.Allow", func(b *testing.B, config breaker.Config) loop {
		payments, ctx := attached(b, config), context.Background()
		return func(d *dependency, n int) {
			for range n {
				if permit, err := payments.Allow(ctx); err == nil {
					permit.Done(d.call())
				}
			}
		}
	}}
)

var gobreakerSettings = gobreaker.Settings{
	Name: "payments", Interval: window, BucketPeriod: window / 10, Timeout: coolOff,
	ReadyToTrip: func(c gobreaker.Counts) bool {
		return c.Requests >= minimumCalls && uint64(c.TotalFailures)*100 >= uint64(c.Requests)*percent
	},
}

func newFailsafe() failsafe.CircuitBreaker[int] {
	return failsafe.NewBuilder[int]().WithFailureRateThreshold(percent/100.0, minimumCalls, window).WithDelay(coolOff).Build()
}

func newPanel(b *testing.B, shardByCore bool) bytedance.Panel {
	panel, err := bytedance.NewPanel(nil, bytedance.Options{
		BucketTime: window / 100, BucketNums: 100, // it takes no fewer
		CoolingTimeout: coolOff, ShouldTrip: bytedance.RateTripFunc(percent/100.0, minimumCalls), EnableShardP: shardByCore,
	})
	lab.Must(b, err)
	b.Cleanup(panel.Close)
	return panel
}

// bytedanceSubject goes through a Panel, the one way that its package makes a breaker.
func bytedanceSubject(name string, shardByCore bool) subject {
	return subject{name, func(b *testing.B, _ breaker.Config) loop {
		panel := newPanel(b, shardByCore)
		return func(d *dependency, n int) {
			for range n {
				switch {
				case !panel.IsAllowed("payments"):
				case d.call() == nil:
					panel.Succeed("payments")
				default:
					panel.Fail("payments")
				}
			}
		}
	}}
}

// unpanelled is bytedance's breaker taken from its Panel's DumpBreakers, which spares
// it two lookups a call. It is no peer: the Panel drops a breaker that is idle for a
// window, and from then on this one's window would never slide.
var unpanelled = subject{"bytedance.DumpBreakers", func(b *testing.B, _ breaker.Config) loop {
	panel := newPanel(b, false)
	panel.Succeed("payments")
	payments := panel.DumpBreakers()["payments"]
	return func(d *dependency, n int) {
		for range n {
			if payments.IsAllowed() && d.call() == nil {
				payments.Succeed()
			}
		}
	}
}}

var peers = []subject{
	{"gobreaker", func(*testing.B, breaker.Config) loop {
		payments := gobreaker.NewCircuitBreaker[int](gobreakerSettings)
		return func(d *dependency, n int) {
			for range n {
				_, _ = payments.Execute(func() (int, error) { return 1, d.call() })
			}
		}
	}},
	{"failsafe-go", func(*testing.B, breaker.Config) loop {
		payments := newFailsafe()
		return func(d *dependency, n int) {
			for range n {
				switch {
				case !payments.TryAcquirePermit():
				case d.call() == nil:
					payments.RecordSuccess()
				default:
					payments.RecordFailure()
				}
			}
		}
	}},
	bytedanceSubject("bytedance", false),
	bytedanceSubject("bytedance+sharded", true),
}

// adaptivePeers have no rule to trip on, like an automatic breaker.
var adaptivePeers = []subject{
	{"failsafe-go.throttler", func(*testing.B, breaker.Config) loop {
		payments := newThrottler()
		return func(d *dependency, n int) {
			for range n {
				if payments.TryAcquirePermit() && d.call() == nil {
					payments.RecordSuccess()
				}
			}
		}
	}},
	{"failsafe-go.limiter", func(*testing.B, breaker.Config) loop {
		// Its limit stays above the number of goroutines, so that every call runs.
		payments := adaptivelimiter.NewBuilder[int]().WithLimits(100, 200, 100).Build()
		return func(d *dependency, n int) {
			for range n {
				if permit, runs := payments.TryAcquirePermit(); runs {
					_ = d.call()
					permit.Record()
				}
			}
		}
	}},
	{"aegis", func(*testing.B, breaker.Config) loop {
		payments := sre.NewBreaker()
		return func(d *dependency, n int) {
			for range n {
				if payments.Allow() == nil && d.call() == nil {
					payments.MarkSuccess()
				}
			}
		}
	}},
	{"go-zero", func(*testing.B, breaker.Config) loop {
		payments := gozero.NewBreaker()
		return func(d *dependency, n int) {
			for range n {
				_ = payments.Do(d.call)
			}
		}
	}},
}

// floor keeps no window and counts no success, so it is no peer.
var floor = subject{"go-resiliency", func(*testing.B, breaker.Config) loop {
	payments := resiliency.New(minimumCalls, 1, coolOff)
	return func(d *dependency, n int) {
		for range n {
			_ = payments.Run(d.call)
		}
	}
}}

var distributed = subject{"gobreaker.Distributed", func(b *testing.B, _ breaker.Config) loop {
	payments, err := gobreaker.NewDistributedCircuitBreaker[int](redisStore{lab.StartRedis(b)}, gobreakerSettings)
	lab.Must(b, err)
	return func(d *dependency, n int) {
		for range n {
			_, _ = payments.Execute(func() (int, error) { return 1, d.call() })
		}
	}
}}

// redisStore is the least that gobreaker.SharedDataStore needs: one command a method.
type redisStore struct{ *lab.Redis }

func (s redisStore) Lock(name string) error {
	taken, err := s.Admin.SetNX(context.Background(), name, 1, 5*time.Second).Result()
	if err == nil && !taken {
		return errors.New("the lock is held")
	}
	return err
}

func (s redisStore) Unlock(name string) error { return s.Admin.Del(context.Background(), name).Err() }

func (s redisStore) GetData(name string) ([]byte, error) {
	return []byte(s.Admin.Get(context.Background(), name).Val()), nil // empty means none
}

func (s redisStore) SetData(name string, data []byte) error {
	return s.Admin.Set(context.Background(), name, data, 0).Err()
}
