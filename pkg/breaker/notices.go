package breaker

import (
	"log/slog"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// notice logs what a breaker's machine has to say. A fault that all breakers have is logged once.
func (f *fleet) notice(b *Breaker, n *protocol.Notice) {
	c := f.client
	switch n.Kind {
	case protocol.Attached:
		c.log(slog.LevelDebug, "circuit breaker attached to its resource", "breaker", b.label)
	case protocol.NoResource:
		c.log(slog.LevelWarn, "no CircuitBreaker resource has this name; the breaker runs alone on the config in code until one does", "breaker", b.label)
	case protocol.WentAlone:
		if n.Fault.OneBreaker {
			c.log(slog.LevelError, "circuit breaker runs alone on its last config", "breaker", b.label, "cause", n.Fault.Cause)
		} else if f.alone.Add(1) == 1 {
			c.log(slog.LevelWarn, "circuit breakers run alone on their last config until Redis is back", "cause", n.Fault.Cause)
		}
	case protocol.Rejoined:
		if n.Fault.OneBreaker {
			c.log(slog.LevelInfo, "circuit breaker no longer runs alone", "breaker", b.label)
		} else if f.alone.Add(-1) == 0 {
			c.log(slog.LevelInfo, "Redis is back; circuit breakers no longer run alone")
		}
	case protocol.ClockSkewed:
		if f.skewed.Add(1) == 1 {
			offset, wall := n.Clock.Offset, f.wall.Load().Wall
			c.log(slog.LevelWarn, "this node's clock disagrees with Redis's; check NTP on both. Circuit breakers are not affected",
				"node", c.identity.Node, "offset", skew.Format(skew.Round(offset, 0)), "uncertainty", offset.Uncertainty.Round(time.Microsecond).String(),
				"nodeTime", wall.UTC(), "redisTime", wall.Add(-offset.Value).UTC())
		}
	case protocol.ClockRight:
		if f.skewed.Add(-1) == 0 && n.Clock.Measured {
			c.log(slog.LevelInfo, "this node's clock agrees with Redis's again", "node", c.identity.Node)
		}
	}
}
