package library_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got error %v, want one with %q and no password", err, words)
	}
}

func TestBadNamesSayWhatANameLooksLike(t *testing.T) {
	client := inMemory(t, breaker.Config{}).Client
	for _, name := range []string{"http://a/b", "a:b", "{x}", "", "a/", "/a", "a/b/c", "Pay", "a b", "a\n", "redis://:hunter2@h", strings.Repeat("a", 254)} {
		_, err := client.Breaker(t.Context(), name)
		wantError(t, err, `looks like "payments" or "shop/payments"`)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for words, opt := range map[string]breaker.ClientOption{
		"bad Redis URL":    breaker.WithRedisURL("redis://user:hunter2@host:port"),
		"key prefix":       breaker.WithKeyPrefix("a{b}"),
		`namespace "Shop"`: breaker.WithNamespace("Shop"),
		"node's name":      breaker.WithNode(strings.Repeat("n", 254)),
	} {
		_, err := breaker.New(breaker.WithRedisURL("redis://"+lab.FreeAddr(t)), breaker.WithNode("node-a"), opt)
		wantError(t, err, words)
	}
	client := inMemory(t, breaker.Config{}).Client
	for words, opt := range map[string]breaker.Option{
		"trip.failureRate.percent is 150": breaker.WithConfig(breaker.Config{Trip: breaker.Trip{FailureRate: breaker.FailureRate{Percent: 150}}}),
		"window is 60ns":                  breaker.WithConfig(breaker.Config{Window: 60}),
		`trip rule "my rule"`:             breaker.WithTripRule("my rule", func(breaker.Metadata) bool { return false }),
	} {
		_, err := client.Breaker(t.Context(), "other", opt)
		wantError(t, err, words)
	}
}

func TestTheEnvironmentIsRead(t *testing.T) {
	f := newFleet(t, threeInARow(forever))
	t.Setenv("SIGNALBOX_REDIS_URL", f.redis.URL()+"\n")
	t.Setenv("POD_NAMESPACE", "shop")
	t.Setenv("NODE_NAME", "")
	var log lab.Buffer
	client, err := breaker.New(breaker.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	lab.Must(t, err)
	near, err := client.Breaker(t.Context(), "payments")
	lab.Must(t, err)
	want(t, "the name", near.Name(), "shop/payments")
	_, err = client.Breaker(t.Context(), "default/payments")
	lab.Must(t, err)
	f.AwaitClients(1)
	lab.Must(t, client.Close())
	want(t, "warnings about the node", strings.Count(log.String(), "NODE_NAME is not set"), 1)
}

func TestTheSameNameGivesTheSameBreaker(t *testing.T) {
	t.Parallel()
	client := newFleet(t, breaker.Config{}).pod("node-a").Client
	var got [20]*breaker.Breaker
	var all sync.WaitGroup
	for i := range got {
		all.Go(func() { got[i], _ = client.Breaker(t.Context(), []string{"other", "default/other"}[i%2]) })
	}
	all.Wait()
	for _, b := range got {
		want(t, "the breaker", b, got[0])
	}
	want(t, "breakers", len(client.Breakers()), 2)
}

func TestAClientRefusesBreakersPastItsLimit(t *testing.T) {
	client := inMemory(t, breaker.Config{}).Client
	for i := 1; i < breaker.MaxBreakers; i++ {
		_, err := client.Breaker(t.Context(), fmt.Sprint("b", i))
		lab.Must(t, err)
	}
	_, err := client.Breaker(t.Context(), "one-more")
	wantError(t, err, "at most 100000 breakers")
}

func TestCloseFreesItsLeaseAndLeavesNoGoroutine(t *testing.T) {
	config := threeInARow(100 * time.Millisecond)
	config.Recovery.ProbeTimeout = forever
	f := newFleet(t, config)
	f.State()
	before := goleak.IgnoreCurrent()
	a := f.pod("node-a")
	f.trip(a)
	running := a.Lease()
	lab.Must(t, a.Client.Close())
	goleak.VerifyNone(t, before)
	want(t, "leases", len(f.State().Probes.Leases), 0)
	f.AwaitClients(0)

	// The breaker goes on, alone.
	running.Done(lab.ErrDown)
	a.Probe(nil)
	want(t, "the color", a.Color(), breaker.Green)
	if _, err := a.Client.Breaker(t.Context(), "other"); !errors.Is(err, breaker.ErrClosed) {
		t.Fatalf("opening a breaker after Close returned %v", err)
	}
}

func TestCloseReturnsWhileRedisIsFrozen(t *testing.T) {
	f := newFleet(t, threeInARow(forever))
	f.State()
	before := goleak.IgnoreCurrent()
	// This client would wait for ever.
	patient := redis.NewClient(&redis.Options{Addr: f.redis.Addr, ReadTimeout: -1})
	a, b := f.pod("node-a"), f.pod("node-b", breaker.WithRedis(patient))
	f.redis.Freeze()
	a.Fail(1)
	b.Fail(1)
	lab.Eventually(t, lab.Sharing(false, a, b))
	lab.Must(t, errors.Join(a.Client.Close(), b.Client.Close()))
	f.redis.Thaw()
	lab.Must(t, patient.Ping(t.Context()).Err()) // it is still ours to close
	lab.Must(t, patient.Close())
	lab.Eventually(t, func() error { return goleak.Find(before) })
}
