package breakertest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

var colors = []breaker.Color{breaker.Green, breaker.Yellow, breaker.Red}

func open(t *testing.T, config breaker.Config, opts ...breaker.ClientOption) (*breakertest.Client, *breaker.Breaker) {
	client := breakertest.NewClient(opts...)
	t.Cleanup(func() { _ = client.Close() })
	return client, client.Open("payments", breaker.WithConfig(config))
}

func call(b *breaker.Breaker, result error) error {
	return b.Do(context.Background(), func(context.Context) error { return result })
}

func TestAnyColorCanBeForcedFromAnyOther(t *testing.T) {
	admitted := map[breaker.Color]int{breaker.Green: 3, breaker.Yellow: 1, breaker.Red: 0}
	for _, from := range colors {
		for _, to := range colors {
			client, b := open(t, breaker.Config{})
			client.Force(b, from)
			_, _ = b.Allow(t.Context()) // in Yellow, this takes the slot
			client.Force(b, to)
			n := 0
			for range 3 {
				if _, err := b.Allow(t.Context()); err == nil {
					n++
				}
			}
			if b.Color() != to || n != admitted[to] {
				t.Errorf("%v to %v: it is %v and admits %d of 3 calls", from, to, b.Color(), n)
			}
		}
	}
}

func TestForcedGreenHasEmptyCounts(t *testing.T) {
	client, b := open(t, breaker.Config{})
	_, _ = call(b, nil), call(b, lab.ErrDown)
	client.Force(b, breaker.Green)
	lab.Must(t, lab.Equal("counts", b.Metadata().Counts, breaker.Counts{}))
}

func TestCoolOffEndsExactlyWhenTimeIsMovedToIt(t *testing.T) {
	client, b := open(t, breaker.Config{Recovery: breaker.Recovery{CoolOff: time.Hour}})
	client.Force(b, breaker.Red)
	client.Advance(time.Hour - time.Millisecond)
	rejection, ok := errors.AsType[*breaker.OpenError](call(b, nil))
	if !ok || rejection.RetryAfter() != time.Millisecond {
		t.Fatalf("a millisecond before the end: %v", rejection)
	}
	client.Advance(time.Millisecond)
	lab.Must(t, call(b, nil))
	m := b.Metadata()
	lab.Must(t, lab.Equal("color", m.Color, breaker.Green))
	lab.Must(t, lab.Equal("time from trip to recovery", m.RecoveredAt.Sub(m.BreachedAt), time.Hour))
}

func TestAdvanceAgesCallsOutOfTheWindow(t *testing.T) {
	client, b := open(t, breaker.Config{Window: time.Minute})
	_, _ = call(b, lab.ErrDown), call(b, nil)
	client.Advance(30 * time.Second)
	_ = call(b, nil)
	client.Advance(30 * time.Second)
	lab.Must(t, lab.Equal("counts", b.Metadata().Counts, breaker.Counts{Successes: 1}))
}

func TestAdvanceFreesAHungProbesSlot(t *testing.T) {
	client, b := open(t, breaker.Config{})
	client.Force(b, breaker.Yellow)
	_, err := b.Allow(t.Context())
	lab.Must(t, err)
	lab.Must(t, lab.Equal("rejected", errors.Is(call(b, nil), breaker.ErrOpen), true))
	client.Advance(circuit.DefaultProbeTimeout)
	lab.Must(t, call(b, nil))
}

func TestAdvanceDuringACallMakesItSlow(t *testing.T) {
	client, b := open(t, breaker.Config{Trip: breaker.Trip{SlowCallRate: breaker.SlowCallRate{SlowerThan: time.Second, MinimumCalls: 1}}})
	lab.Must(t, b.Do(t.Context(), func(context.Context) error {
		client.Advance(2 * time.Second)
		return nil
	}))
	lab.Must(t, lab.Equal("color", b.Color(), breaker.Red))
}

func TestAdvanceMakesACallSlowAfterManyQuickOnes(t *testing.T) {
	client, b := open(t, breaker.Config{Trip: breaker.Trip{SlowCallRate: breaker.SlowCallRate{SlowerThan: time.Second}}})
	for range 1000 {
		lab.Must(t, call(b, nil))
	}
	lab.Must(t, b.Do(t.Context(), func(context.Context) error {
		client.Advance(2 * time.Second)
		return nil
	}))
	lab.Must(t, lab.Equal("slow calls", b.Metadata().SlowCalls, 1))
}

func TestCallbacksHaveRunOnReturn(t *testing.T) {
	var heard []breaker.Color // unguarded, as a user's would be
	client, b := open(t, breaker.Config{}, breaker.OnTransition(func(t breaker.Transition) { heard = append(heard, t.To) }))
	want := func(colors ...breaker.Color) {
		t.Helper()
		if !slices.Equal(heard, colors) {
			t.Fatalf("heard %v, want %v", heard, colors)
		}
	}
	client.Force(b, breaker.Red)
	want(breaker.Red)
	client.Advance(time.Hour)
	want(breaker.Red, breaker.Yellow)
	lab.Must(t, call(b, nil))
	client.Settle()
	want(breaker.Red, breaker.Yellow, breaker.Green)
}

func TestRedisIsNeverUsed(t *testing.T) {
	server := lab.StartRedis(t)
	lab.Define(t, lab.OpenStore(t, server.URL()), "payments", circuit.Spec{Lock: &circuit.Lock{Color: circuit.Red}})
	t.Setenv("SIGNALBOX_REDIS_URL", server.URL())
	t.Setenv("POD_NAMESPACE", "elsewhere")
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer func() { _ = rdb.Close() }()

	before := server.Scripts()
	for _, opts := range [][]breaker.ClientOption{nil, {breaker.WithRedisURL(server.URL())}, {breaker.WithRedis(rdb)}} {
		client, b := open(t, breaker.Config{}, opts...)
		lab.Must(t, lab.Equal("name", b.Name(), "default/payments"))
		lab.Must(t, call(b, nil))
		lab.Must(t, client.Close())
	}
	lab.Must(t, lab.Equal("scripts run", server.Scripts(), before))
}

func TestMisusePanicsWithTheReason(t *testing.T) {
	client, b := open(t, breaker.Config{})
	_, foreign := open(t, breaker.Config{})
	for reason, misuse := range map[string]func(){
		"namespace":       func() { breakertest.NewClient(breaker.WithNamespace("Not One")) },
		"name looks like": func() { client.Open("a:b") },
		"did not open":    func() { client.Force(foreign, breaker.Red) },
		"Color(7)":        func() { client.Force(b, 7) },
		"move time back":  func() { client.Advance(-time.Second) },
	} {
		t.Run(reason, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, reason) {
					t.Errorf("panic: %s", got)
				}
			}()
			misuse()
		})
	}
}
