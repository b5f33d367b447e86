package breaker

import (
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// maxPipeline is how many requests go to Redis in one round trip.
const maxPipeline = 500

// fleet is a Client's connection to Redis, and so to the other processes.
type fleet struct {
	client   *Client
	store    *store.Store
	listener *store.Listener
	owned    io.Closer // the Redis client, if it is ours

	ctx     context.Context
	cancel  context.CancelFunc
	running work

	// lanes holds the breakers that have a request to send, by urgency. Each lane
	// sends one pipeline at a time, so it needs one connection however many they are.
	lanes [protocol.Retry + 1]*queue[*Breaker]
	// wall is the last reading of the wall clock, or nil.
	wall atomic.Pointer[protocol.WallReading]
	// unresponsive spares each new breaker the wait for a Redis that is not answering.
	unresponsive atomic.Bool
	// alone and skewed count breakers, so that a fault of them all is logged once.
	alone, skewed atomic.Int64
	refusalLogged atomic.Bool
	// unknown holds the breakers that have no resource, until that is logged.
	unknown *queue[*Breaker]
	missing missingNames
}

func joinFleet(c *Client) (*fleet, error) {
	f := &fleet{client: c}
	rdb := c.options.redis
	var err error
	if rdb == nil {
		if rdb, err = c.options.endpoint.Connect(); err != nil {
			return nil, err
		}
		f.owned = rdb
	}
	if f.store, err = store.New(rdb, c.options.prefix, c.clock); err != nil {
		if f.owned != nil {
			_ = f.owned.Close() // it has no connection yet
		}
		return nil, err
	}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	for urgency := range f.lanes {
		f.lanes[urgency] = newQueue(&c.busy, MaxBreakers, f.send)
	}
	f.unknown = newQueue(&c.busy, MaxBreakers, f.explainUnknown)
	f.listener = f.store.ListenAsPod(f.dispatch)
	f.running.start(func() { f.listener.Run(f.ctx) })
	if !c.options.noSkewReport {
		f.running.start(func() { c.runUserCode("wall clock", f.readWallClock) })
	}
	return f, nil
}

func (f *fleet) close(ctx context.Context) (err error) {
	f.cancel()
	if f.owned != nil {
		err = f.owned.Close()
	}
	f.running.wait(ctx)
	f.client.busy.wait(ctx)
	return err
}

// awaitFetch waits, briefly, for a new breaker's first reply.
func (f *fleet) awaitFetch(ctx context.Context, b *Breaker) {
	if f.unresponsive.Load() {
		return
	}
	timeout := time.NewTimer(fetchWait)
	defer timeout.Stop()
	select {
	case <-b.fetched:
	case <-ctx.Done():
	case <-timeout.C:
		f.unresponsive.Store(true)
	}
}

// send makes the next request of each breaker.
func (f *fleet) send(breakers []*Breaker, _ int) {
	for batch := range slices.Chunk(breakers, maxPipeline) {
		exchanges := make([]store.Exchange, len(batch))
		for i, b := range batch {
			now := b.enter()
			exchanges[i] = store.Exchange{Name: b.name, Request: b.machine.NextRequest(now, b.readMeters())}
			b.leave(now)
		}
		results := f.store.DoAll(f.ctx, exchanges)
		for i, b := range batch {
			f.receive(b, &results[i])
			if results[i].Err == nil && results[i].Reply.Presence == protocol.Absent && exchanges[i].Request.UID == "" {
				f.noteMissing(b)
			}
		}
	}
}

// receive hands a breaker the result of its request.
func (f *fleet) receive(b *Breaker, result *store.Result) {
	if result.Err != nil {
		fault := protocol.Fault{Cause: store.Describe(result.Err), OneBreaker: store.OneBreaker(result.Err) || b.isKey() && store.RefusedInScript(result.Err)}
		b.handle(func(m *protocol.Machine, now circuit.Instant) { m.Failed(now, fault) })
	} else {
		f.unresponsive.Store(false)
		f.noticeRefusal(b)
		b.handle(func(m *protocol.Machine, now circuit.Instant) {
			m.ApplyReply(now, &result.Reply)
			if wall := f.wall.Load(); wall != nil && !b.isKey() {
				m.CheckWallClock(now, *wall)
			}
		})
	}
	b.markFetched.Do(func() { close(b.fetched) })
}

// dispatch hands a pushed message to its breaker.
func (f *fleet) dispatch(push store.Message) {
	if push.Name == (store.Name{}) {
		f.client.each((*protocol.Machine).Refresh)
		return
	}
	b := f.client.find(push.Name)
	switch {
	case b == nil:
	case push.Kind == store.StateChanged:
		b.handle(func(m *protocol.Machine, now circuit.Instant) { m.ApplyPush(now, push.UID, push.Stored) })
	case push.Kind == store.RollCalled:
		b.handle(func(m *protocol.Machine, now circuit.Instant) { m.RollCalled(now, push.UID, push.At) })
	case push.Kind == store.KeyChanged:
		change := protocol.KeyChange{Key: push.Key, Stored: push.Stored}
		b.handle(func(m *protocol.Machine, now circuit.Instant) { m.ApplyKeyPush(now, push.UID, push.Series, change) })
	case push.Kind == store.KeyRollCalled:
		if r := b.used.Load(); r != nil {
			if key, called := r.table.Load(push.Key); called {
				key.handle(func(m *protocol.Machine, now circuit.Instant) { m.KeyRollCalled(now, push.UID, &push.RollCall) })
			}
		}
	default:
		b.handle((*protocol.Machine).Refresh)
	}
}
