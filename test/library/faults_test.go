package library_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/proxy"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

const (
	saidAlone = "run alone on their last config"
	saidBack  = "no longer run alone"
	keyBase   = "signalbox:v1:{default/payments}:"
)

type outage struct{ begin, end func(*fleet, *proxy.Proxy) }

func heal(_ *fleet, link *proxy.Proxy) { link.Heal() }

var outages = map[string]outage{
	"unreachable": {func(_ *fleet, link *proxy.Proxy) { link.Cut() }, heal},
	"blackholed":  {func(_ *fleet, link *proxy.Proxy) { link.Blackhole() }, heal},
	"slow":        {func(_ *fleet, link *proxy.Proxy) { link.Delay(0, 3*time.Second) }, heal},
	"frozen":      {func(f *fleet, _ *proxy.Proxy) { f.redis.Freeze() }, func(f *fleet, _ *proxy.Proxy) { f.redis.Thaw() }},
	"restarted":   {func(f *fleet, _ *proxy.Proxy) { f.redis.Kill() }, func(f *fleet, _ *proxy.Proxy) { f.redis.Restart() }},
	"read-only": {
		func(f *fleet, _ *proxy.Proxy) {
			host, port, _ := strings.Cut(lab.FreeAddr(f.t), ":")
			f.redis.Do("REPLICAOF", host, port)
		},
		func(f *fleet, _ *proxy.Proxy) { f.redis.Do("REPLICAOF", "NO", "ONE") },
	},
	"out of memory": {
		func(f *fleet, _ *proxy.Proxy) { f.redis.Do("CONFIG", "SET", "maxmemory", "1") },
		func(f *fleet, _ *proxy.Proxy) { f.redis.Do("CONFIG", "SET", "maxmemory", "0") },
	},
}

func TestAPodTripsAndRecoversAloneThenRejoins(t *testing.T) {
	t.Parallel()
	for name, fault := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, threeInARow(time.Second))
			a, link := f.proxied("node-a")
			fault.begin(f, link)

			value, err := breaker.Call(t.Context(), a.Breaker, func(context.Context) (int, error) { return 7, io.EOF })
			want(t, "the value", value, 7)
			want(t, "the error", err, io.EOF)
			a.Fail(2) // by the resource's threshold, not the default of five
			want(t, "the color", a.Color(), breaker.Red)
			lab.Eventually(t, lab.Sharing(false, a))
			a.Probe(nil)
			a.Succeed(1000)

			fault.end(f, link)
			lab.Eventually(t, lab.Sharing(true, a))
			lab.Eventually(t, func() error { return lab.Equal("lines on rejoining", a.Logged(saidBack), 1) })
			want(t, "lines on running alone", a.Logged(saidAlone), 1)
			want(t, "the color", a.Color(), breaker.Green)
			f.trip(a)
		})
	}
}

func TestPodsProbeAloneWhenRedisFailsDuringRed(t *testing.T) {
	t.Parallel()
	for name, fault := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, threeInARow(300*time.Millisecond))
			a, link := f.proxied("node-a")
			f.trip(a)
			fault.begin(f, link)
			a.Probe(lab.ErrDown)
			a.Probe(nil)
			want(t, "the color", a.Color(), breaker.Green)

			// The fleet has had no probe, so it asks for one.
			fault.end(f, link)
			lab.Eventually(t, func() error {
				a.Try(nil)
				return lab.Equal("the last shared transition", f.State().Last.Kind, circuit.Recovered)
			})
			lab.Eventually(t, lab.All(breaker.Green, a))
		})
	}
}

func TestAPodThatStartsWithRedisDownServesAndJoinsLater(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"unreachable", "blackholed"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, threeInARow(forever))
			f.trip(f.pod("node-a"))
			link := proxy.Start(t, f.redis.Addr)
			outages[name].begin(f, link)
			b := f.launch(lab.PodSpec{URL: link.URL(), Node: "node-b"})
			b.Succeed(100)
			link.Heal()
			lab.Eventually(t, b.Rejects)
		})
	}
}

func TestAPodThatIsRedAloneStaysRedOnRejoining(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(100*time.Millisecond))
	a, link := f.proxied("node-a")
	b := f.pod("node-b")
	link.Cut()
	lab.Eventually(t, lab.Sharing(false, a))

	// What the fleet did before its trip is not a recovery for it.
	f.trip(b)
	b.Probe(nil)
	lab.Eventually(t, lab.All(breaker.Green, b))
	time.Sleep(100 * time.Millisecond)
	a.Fail(3)
	b.Succeed(1)
	link.Heal()
	lab.Eventually(t, func() error { return lab.Equal("isolated", a.Metadata().Isolated, true) })
	f.staysGreen(b)
	want(t, "the color", a.Color(), breaker.Yellow)
}

func TestScriptsAreSentAgain(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a, b := f.pod("node-a"), f.pod("node-b")
	a.Succeed(10)
	f.redis.Do("SCRIPT", "FLUSH")
	f.trip(a, b)
	want(t, "lines on running alone", a.Logged(saidAlone), 0)
}

func TestPodsPutARedStateBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a, b := f.pod("node-a"), f.pod("node-b")
	f.trip(a, b)
	f.redis.Do("FLUSHALL")
	lab.Eventually(t, func() error {
		lab.Must(t, errors.Join(a.Rejects(), b.Rejects()))
		return lab.Equal("tripped in Redis", f.State().Tripped(), true)
	})
	f.AwaitClients(2)
	late := lab.StartPod(t, lab.PodSpec{URL: f.redis.URL(), Node: "node-c", Breaker: "payments"})
	lab.Must(t, late.Rejects()) // though it finds no config
	for _, key := range f.redis.Keys() {
		if f.redis.Do("TTL", key) == "-1" {
			t.Errorf("pods made %s, and it does not expire", key)
		}
	}

	// A config written with a Green state does not undo it either.
	f.redis.Do("FLUSHALL")
	f.Edit(func(*circuit.Spec) {})
	lab.Eventually(t, func() error { return lab.Equal("tripped in Redis", f.State().Tripped(), true) })
	lab.Must(t, errors.Join(a.Rejects(), b.Rejects(), f.launch(lab.PodSpec{Node: "node-c"}).Rejects()))
}

func TestRedComesBackAfterAFailoverToALaggingReplica(t *testing.T) {
	t.Parallel()
	f := newFleet(t, threeInARow(forever))
	a, link := f.proxied("node-a")
	replica := f.redis.StartReplica()
	replica.Do("REPLICAOF", "NO", "ONE")
	f.trip(a)
	f.lock(&circuit.Lock{Color: breaker.Red, Reason: "newer than the replica"})
	lab.Eventually(t, func() error { return lab.Equal("locked", a.Metadata().Lock != nil, true) })

	link.Redirect(replica.Addr)
	b := lab.StartPod(t, lab.PodSpec{URL: replica.URL(), Node: "node-b", Breaker: "payments"})
	lab.Eventually(t, func() error {
		lab.Must(t, a.Rejects())
		return b.Rejects()
	})
	want(t, "keeping the newer config", a.Metadata().Lock != nil, true)
}

// resender sends every command twice, as go-redis does when a reply is lost.
type resender struct{}

func (resender) DialHook(next redis.DialHook) redis.DialHook { return next }

func (resender) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if strings.HasPrefix(cmd.Name(), "eval") {
			_ = next(ctx, cmd)
		}
		return next(ctx, cmd)
	}
}

func (resender) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		_ = next(ctx, cmds)
		return next(ctx, cmds)
	}
}

func TestAResendDoublesNothing(t *testing.T) {
	t.Parallel()
	config := threeInARow(100 * time.Millisecond)
	config.Recovery.Successes = 2
	f := newFleet(t, config)
	rdb := redis.NewClient(&redis.Options{Addr: f.redis.Addr})
	rdb.AddHook(resender{})
	t.Cleanup(func() { _ = rdb.Close() })
	a := f.pod("node-a", breaker.WithRedis(rdb))
	a.Succeed(10)
	a.Fail(2)
	f.staysGreen(a)
	f.AwaitCalls(10, 2)
	a.Fail(1)
	f.awaitTrips(1, a)
	a.Probe(nil)
	lab.Eventually(t, func() error { return lab.Equal("good probes", f.State().Probes.Successes, 1) })
	lab.Consistently(t, 300*time.Millisecond, lab.All(breaker.Yellow, a))
	want(t, "transitions recorded", len(f.Log()), 1)
}

func TestOldCountsAreNotDumpedIntoThePresent(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"unreachable", "frozen"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, breaker.Config{Window: 4 * time.Second, Trip: breaker.Trip{Failures: 10}})
			a, link := f.proxied("node-a")
			b := f.pod("node-b")
			outages[name].begin(f, link)
			a.Fail(9)
			time.Sleep(4100 * time.Millisecond)
			outages[name].end(f, link)
			lab.Eventually(t, lab.Sharing(true, a, b))
			b.Fail(1)
			f.AwaitCalls(0, 1)
			f.staysGreen(a, b)
		})
	}
}

func TestRedisMemoryDoesNotGrowWithCalls(t *testing.T) {
	f := newFleet(t, breaker.Config{Window: time.Hour, Trip: breaker.Trip{Failures: 1}})
	a := f.pod("node-a")
	a.Succeed(1000)
	f.AwaitCalls(1000, 0)
	keys, bytes := strings.Join(f.redis.Keys(), " "), f.redis.Bytes("payments")
	a.Succeed(1_000_000)
	f.AwaitCalls(1_001_000, 0)
	want(t, "the keys", strings.Join(f.redis.Keys(), " "), keys)
	if after := f.redis.Bytes("payments"); after > bytes+64 {
		t.Fatalf("the keys grew from %d to %d bytes", bytes, after)
	}
}

func TestBadDataAffectsOnlyItsOwnBreaker(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		command []any
		says    string
	}{
		"a config that is not JSON": {[]any{"HSET", keyBase + "config", "body", "{"}, "unreadable data in Redis: config"},
		"a config out of range":     {[]any{"HSET", keyBase + "config", "body", `{"format":1,"window":-1}`}, "window is -1ns"},
		"a huge state":              {[]any{"HSET", keyBase + "state", "body", strings.Repeat(" ", 10<<20)}, "state: it is over 32768 bytes"},
		"a newer state":             {[]any{"HSET", keyBase + "state", "body", `{"format":3,"last":7}`}, "newer format"},
		"a key of another type":     {[]any{"SET", keyBase + "pool", "x"}, "wrong type"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, threeInARow(forever))
			other := lab.Define(t, lab.OpenStore(t, f.redis.URL()), "other", lab.Spec(threeInARow(forever)))
			f.redis.Do(tc.command...)
			a := f.launch(lab.PodSpec{Node: "node-a", Options: []breaker.Option{breaker.WithConfig(lab.FiveInARow(0))}})
			_, err := a.Client.Breaker(t.Context(), "other")
			lab.Must(t, err)
			other.AwaitClients(1)
			lab.Eventually(t, func() error { return lab.Equal("lines with the cause", a.Logged(tc.says), 1) })
			a.Fail(5)
			lab.Must(t, a.Rejects())
			want(t, "lines about all of Redis", a.Logged(saidAlone), 0)
		})
	}
}
