package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/proxy"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// Every pod calls through each of these breakers.
const (
	healthy = "healthy" // its dependency never fails, so no call may be rejected
	dead    = "dead"    // its dependency never works, so no Red may end
	locked  = "locked"  // locked Red, with a dependency that works
	flaky   = "flaky"   // its dependency comes and goes
)

var names = []string{healthy, dead, locked, flaky}

// Every pod also calls through these keys of the healthy breaker, whose dependencies
// are as their names say.
var keys = []string{healthy, dead, flaky}

const (
	concurrentProbes = 1
	probeTimeout     = time.Second
	coolOff          = 150 * time.Millisecond
	// yellowWait is how long a Yellow call may wait for Redis, at either end.
	yellowWait = 200 * time.Millisecond
)

// fleet is the pods, their traffic, and the checks that each call must pass.
type fleet struct {
	t       *testing.T
	history *history
	counts  *counts
	pods    []*pod

	// flakyDown is the flaky dependency's health, and steady keeps it as it is.
	flakyDown, steady atomic.Bool
	calls             atomic.Int64
	// slowest is the longest that a Green or Red call was held, slowestYellow that any
	// was, and stall the longest that the machine kept a goroutine waiting.
	slowest, slowestYellow, stall atomic.Int64
}

type pod struct {
	node     string
	link     *proxy.Proxy
	breakers map[string]*breaker.Breaker
	counts   *processCounts
	stop     func()
}

func raise(most *atomic.Int64, d time.Duration) {
	for old := most.Load(); old < int64(d) && !most.CompareAndSwap(old, int64(d)); {
		old = most.Load()
	}
}

func startFleet(t *testing.T, redis *lab.Redis, h *history, pods int) *fleet {
	f := &fleet{t: t, history: h, counts: newCounts()}
	for i := range pods {
		p := &pod{node: fmt.Sprint("node-", i/2), link: proxy.Start(t, redis.Addr)}
		f.start(p)
		f.pods = append(f.pods, p)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() {
		for ctx.Err() == nil {
			time.Sleep(rand.N(1200 * time.Millisecond))
			if !f.steady.Load() {
				f.flakyDown.Store(!f.flakyDown.Load())
			}
		}
	})
	background.Go(func() {
		for ctx.Err() == nil {
			began := time.Now()
			time.Sleep(time.Millisecond)
			raise(&f.stall, time.Since(began))
		}
	})
	t.Cleanup(func() {
		cancel()
		background.Wait()
		for _, p := range f.pods {
			p.stop()
		}
	})
	return f
}

// start gives a pod a new process, which remembers nothing.
func (f *fleet) start(p *pod) {
	rdb, err := store.Endpoint{URL: p.link.URL()}.Connect()
	lab.Must(f.t, err)
	counts := f.counts.newProcess()
	p.counts = counts
	rdb.AddHook(counts)
	if f.history != nil {
		rdb.AddHook(f.history)
	}
	var goodCalls, goodKeyCalls atomic.Int64 // of the flaky dependency, while not Green
	client, err := breaker.New(breaker.WithRedis(rdb), breaker.WithNode(p.node), breaker.WithNamespace("default"),
		breaker.WithLogger(slog.New(slog.DiscardHandler)),
		breaker.OnTransition(func(t breaker.Transition) {
			goodCalls := &goodCalls
			if t.Key != "" {
				goodCalls = &goodKeyCalls
			}
			switch {
			case t.To != breaker.Green:
			case t.Name != "default/"+flaky && t.Key != flaky:
				f.t.Errorf("%s: with no good probe: %+v", p.node, t)
			case t.Reason != breaker.ReasonRecovered && t.Reason != breaker.ReasonRejoined, t.Author && goodCalls.Add(-1) < 0:
				f.t.Errorf("%s: with no good probe of its own: %+v", p.node, t)
			}
		}))
	lab.Must(f.t, err)

	ctx, cancel := context.WithCancel(context.Background())
	var callers sync.WaitGroup
	p.breakers = make(map[string]*breaker.Breaker)
	for _, name := range names {
		b, err := client.Breaker(ctx, name)
		lab.Must(f.t, err)
		p.breakers[name] = b
		callers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(rand.N(30 * time.Millisecond)) {
				if !f.call(name, b, &goodCalls) {
					counts.reject(name)
				}
			}
		})
	}
	parent := p.breakers[healthy]
	for _, key := range keys {
		callers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(rand.N(60 * time.Millisecond)) {
				f.call(key, parent.For(key), &goodKeyCalls)
			}
		})
	}
	p.stop = sync.OnceFunc(func() {
		cancel()
		callers.Wait()
		lab.Must(f.t, errors.Join(client.Close(), rdb.Close()))
		counts.excuse()
	})
}

func (f *fleet) call(name string, b *breaker.Breaker, goodCalls *atomic.Int64) (ran bool) {
	f.calls.Add(1)
	held := &f.slowestYellow
	if name == healthy || name == locked {
		held = &f.slowest
	}
	var result error
	mark := time.Now()
	err := b.Do(context.Background(), func(context.Context) error {
		raise(held, time.Since(mark))
		probing := b.Color() != breaker.Green
		if probing && rand.N(30) == 0 {
			time.Sleep(probeTimeout + coolOff) // it outlives its lease
		} else if probing {
			time.Sleep(rand.N(20 * time.Millisecond))
		}
		if name == dead || name == flaky && f.flakyDown.Load() {
			result = lab.ErrDown
		} else if probing {
			goodCalls.Add(1)
		}
		ran, mark = true, time.Now()
		return result
	})
	raise(held, time.Since(mark))
	if ran && !errors.Is(err, result) || !ran && (name == healthy || !errors.Is(err, breaker.ErrOpen)) {
		f.t.Errorf("a call to %s (ran: %v) returned %v, and not the dependency's %v", name, ran, err, result)
	}
	return ran
}

// checkWaits fails if a call waited for Redis. Faults hold Redis up for far longer
// than the allowance, which grows with what a busy machine did to every goroutine.
func (f *fleet) checkWaits() {
	slowest, yellow, stall := time.Duration(f.slowest.Load()), time.Duration(f.slowestYellow.Load()), time.Duration(f.stall.Load())
	f.t.Logf("%d calls; the slowest Green or Red one was held %v, the slowest of all %v; the machine stalled for up to %v", f.calls.Load(), slowest, yellow, stall)
	if allowance := 100*time.Millisecond + 2*stall; slowest > allowance || yellow > yellowWait+allowance {
		f.t.Errorf("a call was blocked")
	}
}
