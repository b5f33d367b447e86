package breaker

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// lastStretch is how long before the end of a Red its calls start to read the
// clock, so that it ends on time though the timer is a little late.
const lastStretch = 10 * time.Millisecond

// gate is all that a call needs to know of its breaker. It is never changed,
// only replaced.
type gate struct {
	// plain is whether calls just run, and a success is just tallied.
	plain bool
	// shut is whether calls are just rejected.
	shut  bool
	pulse *pulse
	gateKey
	// probe is set in the copy of a Yellow gate that one probe runs under.
	probe *probe
	// denied is the error of a call that may not run, and denials counts those.
	// Both are nil in Green.
	denied  error
	denials *stripes
}

// gateKey is the part of a gate that decides whether it must be replaced.
type gateKey struct {
	stripes    *stripes // the tally's
	tally      *tally
	color      Color
	observe    bool
	slowerThan time.Duration
	lock       *Lock
	shared     bool            // whether the shared state governs
	retryAt    circuit.Instant // when a rejected caller may try again, if known
	ending     bool            // whether a Red is in its last stretch
}

// countPlain counts a success if that takes nothing but one addition.
func (g *gate) countPlain() bool { return g.plain && g.stripes.mine().addInBeat(g.pulse) }

// governing returns the state that decides the color beneath any lock.
func (b *Breaker) governing(now circuit.Instant) *circuit.State {
	shared := &b.mirror.State
	// A process that went Red by itself sits out its own cool-off too.
	if b.solo || !shared.Tripped() || b.own.Color(now) == Red && b.own.RetryAt > shared.RetryAt {
		return &b.own
	}
	return shared
}

// refresh applies what time has changed, and replaces the gate if it is out of date.
func (b *Breaker) refresh(now circuit.Instant) {
	if muted := b.hold.Mutes(now); muted != b.muted {
		b.muted = muted
		b.forgetCalls()
		b.wantReport(now)
	}
	if now >= b.soloAt() {
		b.goSolo(now)
	}
	state := b.governing(now)
	b.tally.widen()
	key := gateKey{
		stripes:    b.tally.stripes,
		tally:      b.tally,
		color:      b.hold.Over(state.Color(now), now),
		slowerThan: b.config.Trip.SlowCallRate.SlowerThan,
		lock:       b.hold.Active(now),
		shared:     state != &b.own,
	}
	switch {
	case key.lock != nil:
		key.retryAt = b.hold.Ends(now)
	case key.color != Green:
		key.retryAt, key.observe = state.RetryAt, b.config.Observe
	}
	key.ending = key.color == Red && key.retryAt.Sub(now) <= lastStretch
	if old := b.gate.Load(); old == nil || old.gateKey != key {
		g := b.newGate(key, state)
		b.gate.Store(g)
		if old != nil {
			b.announce(old, g, now)
		}
	}
	b.finishAnnouncing(now)
}

func (b *Breaker) newGate(key gateKey, state *circuit.State) *gate {
	g := &gate{gateKey: key, pulse: b.client.pulse, plain: key.color == Green && key.slowerThan == 0}
	if key.color == Green {
		return g
	}
	denials := &b.rejected
	if key.observe {
		denials = &b.wouldBeDenied
	}
	if *denials == nil {
		*denials = new(stripes)
	}
	open := &OpenError{Name: b.label, Rule: state.LastTrip.Cause.Rule, watch: b.client.watch, retryAt: key.retryAt}
	switch {
	case key.lock != nil:
		open.Cause, open.Rule, open.Reason = CauseLocked, "", key.lock.Reason
	case key.color == Yellow:
		open.Cause = CauseProbing
	case b.isolated():
		open.Cause = CauseIsolated
	default:
		open.Cause = CauseTripped
	}
	g.denied, g.denials, g.shut = open, *denials, key.color == Red && !key.observe && !key.ending
	return g
}
