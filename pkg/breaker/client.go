package breaker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// MaxBreakers is the most breakers that one Client opens.
const MaxBreakers = 100_000

const (
	// fetchWait is the longest that opening a breaker waits for its state.
	fetchWait = time.Second
	// closeWait is the longest that Close waits for Redis and for callbacks.
	closeWait = time.Second

	serviceAccountNamespace = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// ErrClosed is returned when a closed Client is asked to open a new breaker.
var ErrClosed = errors.New("breaker: the client is closed")

// Client opens breakers and keeps them in touch with Redis. A process needs one.
// It is safe for concurrent use.
type Client struct {
	clientOptions
	id    string
	watch *stopwatch.Watch
	pulse *pulse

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

// New returns a Client. It reads SIGNALBOX_REDIS_URL, SIGNALBOX_REDIS_PASSWORD,
// SIGNALBOX_REDIS_PASSWORD_FILE, SIGNALBOX_REDIS_CA_FILE, SIGNALBOX_KEY_PREFIX,
// POD_NAMESPACE and NODE_NAME. With no Redis it runs in memory.
//
// It fails on a bad setting. It never waits for Redis, or fails because of it.
func New(opts ...ClientOption) (*Client, error) {
	o := clientOptions{endpoint: store.EndpointFromEnv(), prefix: os.Getenv(store.EnvKeyPrefix)}
	for _, opt := range opts {
		opt(&o)
	}
	c := &Client{
		clientOptions: o,
		id:            store.NewID(),
		watch:         stopwatch.Start(),
		opened:        xsync.NewMap[string, *Breaker](),
		all:           make(map[store.Name]*Breaker),
	}
	c.logger = cmp.Or(c.logger, slog.Default())
	if c.wall == nil {
		c.wall = time.Now
	}
	if c.rig != nil {
		c.mountRig()
	}
	c.pulse = newPulse(c.watch)
	c.logs = newQueue(&c.busy, maxBacklog, c.writeLogs)
	c.transitions = newQueue(&c.busy, maxBacklog, c.runCallbacks)

	shared := c.redis != nil || c.endpoint.URL != ""
	err := c.locate(shared)
	if err == nil && shared {
		c.fleet, err = joinFleet(c)
	}
	if err != nil {
		return nil, fmt.Errorf("breaker: %w", err)
	}
	return c, nil
}

// locate works out the namespace and the node.
func (c *Client) locate(shared bool) error {
	if c.namespace = cmp.Or(c.namespace, os.Getenv("POD_NAMESPACE")); c.namespace == "" {
		mounted, _ := os.ReadFile(serviceAccountNamespace) // absent outside a pod
		c.namespace = cmp.Or(strings.TrimSpace(string(mounted)), "default")
	}
	if !store.ValidNamespace(c.namespace) {
		return fmt.Errorf("namespace %.80q must be at most 63 lower-case letters, digits or '-'", c.namespace)
	}
	if c.node = cmp.Or(c.node, os.Getenv("NODE_NAME")); c.node == "" {
		host, _ := os.Hostname() // the client's id stands in
		c.node = cmp.Or(host, c.id)
		if shared {
			c.log(slog.LevelWarn, "NODE_NAME is not set, so each pod counts as a node of its own; set it from spec.nodeName", "node", c.node)
		}
	}
	if len(c.node) > circuit.MaxNodeName {
		return fmt.Errorf("the node's name is %d bytes long, and may be %d", len(c.node), circuit.MaxNodeName)
	}
	c.node = text.Clean(c.node, circuit.MaxNodeName)
	return nil
}

// Breaker returns the breaker called "name" or "namespace/name". The same name
// gives the same breaker, and looking it up again costs a map read.
//
// The first call waits up to a second for the shared state, so that a process
// that starts during Red rejects its first call. It fails on a bad name or
// option, or past MaxBreakers, but never because of Redis or ctx.
func (c *Client) Breaker(ctx context.Context, name string, opts ...Option) (*Breaker, error) {
	if b, ok := c.opened.Load(name); ok {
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
	b.visible = true
	b.leave(now)
	c.opened.Store(strings.Clone(name), b)
	return b, nil
}

func (c *Client) register(spelling string, opts []Option) (*Breaker, error) {
	name, err := store.ParseName(strings.Clone(spelling), c.namespace)
	if err != nil {
		return nil, fmt.Errorf("breaker: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch b := c.all[name]; {
	case b != nil:
		return b, nil
	case c.closed:
		return nil, ErrClosed
	case len(c.all) >= MaxBreakers:
		return nil, fmt.Errorf("breaker: cannot open %s: a client holds at most %d breakers", name, MaxBreakers)
	}
	b, err := newBreaker(c, name, opts)
	if err != nil {
		return nil, fmt.Errorf("breaker: %s: %w", name, err)
	}
	c.all[name] = b
	if c.fleet != nil {
		c.fleet.listener.Add(name)
		b.reread()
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

// each runs fn on every breaker, under its lock.
func (c *Client) each(fn func(b *Breaker, now circuit.Instant)) {
	for _, b := range c.Breakers() {
		now := b.enter()
		fn(b, now)
		b.leave(now)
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
	c.each((*Breaker).sayGoodbye)
	c.busy.wait(ctx)
	c.each((*Breaker).detach)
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
		time.Sleep(200 * time.Microsecond)
	}
}
