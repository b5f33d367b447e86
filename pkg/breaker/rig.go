package breaker

import (
	"context"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// mountRig hands the Client's time and colors to breakertest.
func (c *Client) mountRig() {
	c.watch = c.rig.Watch
	c.rig.Settle = func() {
		c.each(func(*Breaker, circuit.Instant) {})
		ctx, cancel := context.WithTimeout(context.Background(), closeWait)
		defer cancel()
		c.busy.wait(ctx)
	}
	c.rig.Force = func(spelling string, color Color) {
		name, _ := store.ParseName(spelling, c.namespace) // it is an open breaker's
		c.find(name).force(color)
	}
}

func (b *Breaker) force(color Color) {
	now := b.enter()
	defer b.leave(now)
	own, _ := b.own.Reset(store.NewID(), b.client.id, b.moment(now))
	if color != Green {
		own, _ = own.Trip(b.config, circuit.Cause{Rule: "Forced"}, b.client.id, b.moment(now))
	}
	if color == Yellow {
		own.RetryAt = now
	}
	b.moveOwn(own, now)
}
