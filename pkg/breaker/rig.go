package breaker

import (
	"context"

	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/internal/rig"
)

// Mount implements rig.Mountable.
func (o *clientOptions) Mount(r *rig.Rig) { o.rig = r }

// mountRig hands the Client's time and colors to breakertest.
func (c *Client) mountRig(r *rig.Rig) {
	c.clock = r.Clock
	r.Settle = func() {
		for _, b := range c.Breakers() {
			b.tick()
			if keys := b.usedKeys(); keys != nil {
				keys.readCalled()
				keys.sweep()
			}
		}
		ctx, cancel := context.WithTimeout(context.Background(), closeWait)
		defer cancel()
		c.busy.wait(ctx)
	}
	r.Force = func(spelling, key string, keyed bool, color Color) {
		name, _ := store.ParseName(spelling, c.options.namespace) // it is an open breaker's
		b := c.find(name)
		if keyed {
			b = b.For(key)
		}
		now := b.enter()
		b.machine.Force(now, color)
		b.leave(now)
	}
}
