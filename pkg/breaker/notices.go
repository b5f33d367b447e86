package breaker

import (
	"log/slog"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// notice logs what a breaker's machine has to say. A fault that all breakers have is logged once.
func (f *fleet) notice(b *Breaker, n *protocol.Notice) {
	c := f.client
	if b.isKey() { // what is not about the key alone, its parent says
		if n.Kind == protocol.WentAlone && n.Fault.OneBreaker {
			b.keys.sayOnce("Redis refuses a request about a circuit breaker's key, so that key runs alone", "cause", n.Fault.Cause)
		}
		return
	}
	switch n.Kind {
	case protocol.Attached:
		c.log(slog.LevelDebug, "circuit breaker attached to its resource", "breaker", b.label)
	case protocol.NoResource:
		f.unknown.push(b)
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

// explainUnknown says why Redis has no config for some breakers. It asks whether the
// key prefix is in use at all, which a user of narrow rights may not be told.
func (f *fleet) explainUnknown(breakers []*Breaker, _ int) {
	claimed, err := f.store.Claimed(f.ctx)
	for _, b := range breakers {
		if claimed || err != nil {
			f.client.log(slog.LevelWarn, "no CircuitBreaker resource has this name; the breaker runs alone on the config in code until one does", "breaker", b.label)
		} else {
			f.client.log(slog.LevelWarn, "no operator has written under this key prefix, so the breaker runs alone on the config in code; "+
				"check "+store.EnvKeyPrefix+" and "+store.EnvURL+" against the operator's", "breaker", b.label, "prefix", f.store.Prefix())
		}
	}
}

// noticeRefusal logs, once, that Redis takes a breaker's requests and not its subscription.
func (f *fleet) noticeRefusal(b *Breaker) {
	if err := f.listener.Refusal(b.name); err != nil && !f.refusalLogged.Swap(true) {
		f.client.log(slog.LevelWarn, "Redis refuses a subscription, so trips and locks reach this process up to 10 s late; check its ACL",
			"breaker", b.label, "cause", store.Describe(err))
	}
}

// subscribed reports false if Redis has refused the breaker's subscription.
func (b *Breaker) subscribed() bool {
	return b.client.fleet == nil || b.client.fleet.listener.Refusal(b.name) == nil
}
