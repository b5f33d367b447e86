package breaker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"
	"github.com/redis/go-redis/v9"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/internal/pulse"
)

// MaxBreakers is the most breakers that one Client opens.
const MaxBreakers = 100_000

const (
	// fetchWait is the longest that opening a breaker waits for its state.
	fetchWait = time.Second
	// closeWait is the longest that Close waits for Redis and for callbacks.
	closeWait = time.Second
	// pollWait is how often it looks whether they are done.
	pollWait = 200 * time.Microsecond
)

// ErrClosed is returned when a closed Client is asked to open a new breaker.
var ErrClosed = errors.New("breaker: the client is closed")

// Client opens breakers and keeps them in touch with Redis. A process needs one.
// It is safe for concurrent use.
type Client struct {
	options  clientOptions
	identity protocol.Identity
	clock    *stopwatch.Clock
	pulse    *pulse.Pulse

	// opened maps each spelling of a name to its breaker, once that is fetched.
	opened *xsync.Map[string, *Breaker]
	mu     sync.Mutex
	all    map[store.Name]*Breaker
	closed bool

	// busy counts the background work that Close waits for.
	busy        work
	logs        *queue[slog.Record]
	transitions *queue[Transition]
	fleet       *fleet // nil in memory
}

// New returns a Client. It reads SIGNALBOX_REDIS_URL and the other SIGNALBOX_
// variables, POD_NAMESPACE, POD_NAME and NODE_NAME. With no Redis it runs in memory.
//
// It fails on a bad setting. It never waits for Redis, or fails because of it.
func New(opts ...ClientOption) (*Client, error) {
	c := &Client{
		options: clientOptions{endpoint: store.EndpointFromEnv(), prefix: os.Getenv(store.EnvKeyPrefix)},
		clock:   stopwatch.Start(),
		opened:  xsync.NewMap[string, *Breaker](),
		all:     make(map[store.Name]*Breaker),
	}
	o := &c.options
	for _, opt := range opts {
		opt(o)
	}
	if _, ring := o.redis.(*redis.Ring); ring {
		return nil, errors.New("breaker: WithRedis was given a Ring, which moves keys when a shard is down; use a single server, Sentinel or Cluster")
	}
	o.logger = cmp.Or(o.logger, slog.Default())
	if o.wall == nil {
		o.wall = time.Now
	}
	if o.rig != nil {
		c.mountRig(o.rig)
	}
	c.pulse = pulse.New(c.clock)
	c.logs = newQueue(&c.busy, maxBacklog, c.writeLogs)
	c.transitions = newQueue(&c.busy, maxBacklog, c.runCallbacks)

	shared := o.redis != nil || o.endpoint.URL != ""
	err := c.identify(shared)
	if err == nil && shared {
		c.fleet, err = joinFleet(c)
	}
	if err != nil {
		return nil, fmt.Errorf("breaker: %w", err)
	}
	return c, nil
}

// Breaker returns the breaker called "name" or "namespace/name". The same name
// gives the same breaker, and looking it up again costs a map read.
//
// The first call waits up to a second for the shared state, so that a process
// that starts during Red rejects its first call. It fails on a bad name or
// option, or past MaxBreakers, but never because of Redis or ctx.
func (c *Client) Breaker(ctx context.Context, name string, opts ...Option) (*Breaker, error) {
	if b, ok := c.opened.Load(name); ok {
		if len(opts) > 0 {
			return reopen(b, opts)
		}
		return b, nil
	}
	b, err := c.register(name, opts)
	if err != nil {
		return nil, err
	}
	if c.fleet != nil {
		c.fleet.awaitFetch(ctx, b)
	}
	now := b.enter()
	b.machine.Open()
	b.leave(now)
	c.opened.Store(strings.Clone(name), b)
	return b, nil
}

// reopen checks options that come too late to apply, so that a bad one is an error
// whichever part of a program opens the name first.
func reopen(b *Breaker, opts []Option) (*Breaker, error) {
	if _, err := new(options).apply(opts); err != nil {
		return nil, fmt.Errorf("breaker: %s: %w", b.name, err)
	}
	return b, nil
}

func (c *Client) register(spelling string, opts []Option) (*Breaker, error) {
	name, err := store.ParseName(strings.Clone(spelling), c.options.namespace)
	if err != nil {
		return nil, fmt.Errorf("breaker: %w", err)
	}
	if b := c.find(name); b != nil {
		return reopen(b, opts)
	}
	b, err := newBreaker(c, name, opts)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch known := c.all[name]; {
	case known != nil:
		return known, nil
	case c.closed:
		return nil, ErrClosed
	case len(c.all) >= MaxBreakers:
		return nil, fmt.Errorf("breaker: cannot open %s: a client holds at most %d breakers", name, MaxBreakers)
	}
	b.start(len(c.all) < bornWide)
	c.all[name] = b
	if c.fleet != nil {
		c.fleet.listener.Add(name)
	}
	return b, nil
}

// Breakers returns the breakers opened so far, in no order.
func (c *Client) Breakers() []*Breaker {
	c.mu.Lock()
	defer c.mu.Unlock()
	breakers := make([]*Breaker, 0, len(c.all))
	for _, b := range c.all {
		breakers = append(breakers, b)
	}
	return breakers
}

func (c *Client) find(name store.Name) *Breaker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.all[name]
}

// each gives an event to every breaker's machine.
func (c *Client) each(event func(*protocol.Machine, circuit.Instant)) {
	for _, b := range c.Breakers() {
		b.handle(event)
	}
}

// Close reports the last counts, frees this process's probe leases and detaches
// it. It returns within about a second, whatever state Redis is in. Breakers
// already open go on working, alone.
func (c *Client) Close() error {
	c.mu.Lock()
	again := c.closed
	c.closed = true
	c.mu.Unlock()
	if again {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	if c.fleet == nil {
		c.busy.wait(ctx)
		return nil
	}
	var all []*Breaker
	for _, b := range c.Breakers() { // a key can say nothing once its parent has closed
		all = append(append(all, b.keysWithMachines()...), b)
	}
	for _, b := range all {
		b.handle((*protocol.Machine).Close)
	}
	for closing := slices.Clone(all); len(closing) > 0 && ctx.Err() == nil; time.Sleep(pollWait) {
		closing = slices.DeleteFunc(closing, (*Breaker).closed)
	}
	for _, b := range all {
		b.handle((*protocol.Machine).Detach)
	}
	return c.fleet.close(ctx)
}

// work counts pieces of background work. Unlike a WaitGroup it may grow from
// zero while someone waits.
type work struct{ atomic.Int64 }

func (w *work) start(fn func()) {
	w.Add(1)
	go func() {
		defer w.Add(-1)
		fn()
	}()
}

func (w *work) wait(ctx context.Context) {
	for w.Load() > 0 && ctx.Err() == nil {
		time.Sleep(pollWait)
	}
}
