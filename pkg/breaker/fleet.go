package breaker

import (
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// maxPipeline is how many reports go to Redis in one round trip.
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

	// Breakers whose last report failed have a queue of their own, so that one
	// dead Cluster shard does not hold up the others.
	reports, retries *queue[*Breaker]
	// unresponsive spares each new breaker the wait for a Redis that is not answering.
	unresponsive atomic.Bool
	// alone and skewed count breakers, so that a fault of them all is logged once.
	alone, skewed atomic.Int64
}

func joinFleet(c *Client) (*fleet, error) {
	f := &fleet{client: c}
	rdb := c.redis
	var err error
	if rdb == nil {
		if rdb, err = c.endpoint.Connect(); err != nil {
			return nil, err
		}
		f.owned = rdb
	}
	if f.store, err = store.New(rdb, c.prefix, c.watch); err != nil {
		if f.owned != nil {
			_ = f.owned.Close() // it has no connection yet
		}
		return nil, err
	}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.reports = newQueue(&c.busy, MaxBreakers, f.sync)
	f.retries = newQueue(&c.busy, MaxBreakers, f.sync)
	f.listener = f.store.ListenAsPod(f.dispatch)
	f.running.start(func() { f.listener.Run(f.ctx) })
	if !c.noSkewReport {
		f.running.start(f.watchWallClock)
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

// sync makes one exchange with Redis for each breaker.
func (f *fleet) sync(breakers []*Breaker, _ int) {
	for batch := range slices.Chunk(breakers, maxPipeline) {
		exchanges := make([]store.Exchange, len(batch))
		for i, b := range batch {
			exchanges[i] = b.draft()
		}
		sent := f.client.watch.Now()
		for i, result := range f.store.Sync(f.ctx, exchanges) {
			if result.Err == nil {
				f.unresponsive.Store(false)
			}
			batch[i].receive(&exchanges[i], &result, sent)
		}
	}
}

// dispatch hands a pushed message to its breaker.
func (f *fleet) dispatch(m store.Message) {
	if m.Name == (store.Name{}) {
		for _, b := range f.client.Breakers() {
			b.reread()
		}
		return
	}
	b := f.client.find(m.Name)
	switch {
	case b == nil:
	case m.Kind == store.StateChanged:
		b.overhear(m.UID, m.Stored)
	case m.Kind == store.RollCalled:
		b.answer(m.UID, m.At)
	default:
		b.reread()
	}
}
