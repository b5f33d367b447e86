// Package breakertest gives unit tests real breakers whose color and time they
// control, with no Redis and no sleep. It imports only breaker and its insides.
//
// Like net/http/httptest, it panics when it is misused.
package breakertest

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/internal/rig"
)

// Client is a breaker.Client that runs in memory, and whose time stands still
// until Advance moves it. Give the embedded Client, or a breaker of it, to the
// code under test. Clients share nothing, so tests may run in parallel.
type Client struct {
	*breaker.Client
	rig *rig.Rig
}

// NewClient returns a Client that never connects to Redis, whatever the
// environment or opts say. Unless opts say otherwise, its namespace is "default"
// and it logs nothing.
func NewClient(opts ...breaker.ClientOption) *Client {
	r := &rig.Rig{Clock: stopwatch.Manual()}
	defaults := []breaker.ClientOption{
		breaker.WithNamespace("default"),
		breaker.WithNode("test"),
		breaker.WithLogger(slog.New(slog.DiscardHandler)),
	}
	overrides := []breaker.ClientOption{breaker.WithRedis(nil), breaker.WithRedisURL(""), rig.Option[breaker.ClientOption](r)}
	client, err := breaker.New(slices.Concat(defaults, opts, overrides)...)
	if err != nil {
		panic(fmt.Errorf("breakertest: %w", err))
	}
	return &Client{client, r}
}

// Open is Breaker for a name and options that are known to be good.
func (c *Client) Open(name string, opts ...breaker.Option) *breaker.Breaker {
	b, err := c.Breaker(context.Background(), name, opts...)
	if err != nil {
		panic(fmt.Errorf("breakertest: %w", err))
	}
	return b
}

// Force puts b in a color, from which it carries on as usual: Green has empty
// counts, Red is a trip by rule "Forced" with its whole cool-off ahead, and Yellow
// has every probe slot free. It then does what Settle does.
func (c *Client) Force(b *breaker.Breaker, color breaker.Color) {
	key, keyed := b.Key()
	opened := func(own *breaker.Breaker) bool {
		return own == b || keyed && own.Name() == b.Name() && own.For(key) == b.For(key)
	}
	if !slices.ContainsFunc(c.Breakers(), opened) {
		panic("breakertest: Force was given a breaker that this Client did not open")
	}
	if color > breaker.Red {
		panic(fmt.Sprintf("breakertest: %v is not Green, Yellow or Red", color))
	}
	c.rig.Force(b.Name(), key, keyed, color)
	c.Settle()
}

// Advance moves time forward for every breaker of the Client: windows slide, and
// cool-offs and probe timeouts run out. It then does what Settle does. Called
// during a call, it makes that call slow. Contexts keep to real time.
func (c *Client) Advance(d time.Duration) {
	if d < 0 {
		panic("breakertest: Advance cannot move time back")
	}
	c.Settle() // a success is dated when its breaker first looks at it
	c.rig.Clock.Advance(d)
	c.Settle()
}

// Settle waits, for at most a second, until the OnTransition callbacks have heard
// of every change so far.
func (c *Client) Settle() { c.rig.Settle() }
