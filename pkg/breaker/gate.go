package breaker

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// lastStretch is how long before the end of a Red its calls start to read the
// clock, so that it ends on time though the timer is late. In a process that is
// short of CPU, a caller that slept for RetryAfter may wake well before the timer runs.
const lastStretch = time.Second

// gate is the machine's Gate, made ready for calls. It is never changed, only replaced.
type gate struct {
	// plain is whether calls just run, and shut whether they are just rejected.
	plain, shut bool
	// marks is whether calls mark their contexts, whatever the breaker knows of nesting.
	marks bool
	// batched is whether a success is just added to the tally.
	batched bool
	// ending is whether a Red is in its last stretch.
	ending bool
	// unadmitted marks the copy that calls run under only because of Observe mode.
	unadmitted bool
	stripes    *stripes // the tally's
	pulse      *pulse
	tally      *tally
	// denied is the error of a call that may not run, and denials counts those.
	// Both are nil in Green.
	denied  error
	denials *stripes
	*protocol.Gate
	// timed is the copy that calls run under if their start is noted, and observed
	// the one marked unadmitted. Either is nil where no call needs it.
	timed, observed *gate
	// probe is set in the copy that one probe runs under.
	probe *protocol.Probe
}

// countPlain counts a success if that takes nothing but one addition.
func (g *gate) countPlain() bool { return g.batched && g.stripes.mine().addInBeat(g.pulse) }

func (g *gate) slowerThan() time.Duration { return g.Config.Trip.SlowCallRate.SlowerThan }

// lastStretchAt returns when a Red's last stretch begins, or Never.
func (g *gate) lastStretchAt() circuit.Instant {
	if g.Color != Red || g.ending || g.RetryAt == circuit.Never {
		return circuit.Never
	}
	return g.RetryAt.Add(-lastStretch)
}

// setGate replaces the gate if it is out of date, and returns the one in force.
func (b *Breaker) setGate(wanted *protocol.Gate, now circuit.Instant) *gate {
	if wanted.Generation != b.tally.generation {
		b.retireTally(wanted.Generation)
	}
	b.tally.widen()
	ending := wanted.Color == Red && wanted.RetryAt.Sub(now) <= lastStretch
	if old := b.gate.Load(); old != nil && *old.Gate == *wanted && old.stripes == b.tally.stripes && old.ending == ending {
		return old
	}
	own := *wanted
	g := &gate{Gate: &own, ending: ending, stripes: b.tally.stripes, pulse: b.client.pulse, tally: b.tally}
	if g.Color != Green {
		g.denied, g.denials, g.shut = b.openError(g.Gate), b.meters.denials(g.Observe), g.Color == Red && !g.Observe && !ending
	}
	if g.Observe {
		observed := *g
		observed.unadmitted, g.observed = true, &observed
	}
	if g.Measured || g.slowerThan() > 0 {
		timed := *g
		g.timed = &timed
	}
	g.marks = g.Color == Yellow
	g.plain, g.batched = g.Color == Green && g.timed == nil, !g.Exact
	b.gate.Store(g)
	return g
}

func (b *Breaker) openError(g *protocol.Gate) *OpenError {
	open := &OpenError{Name: b.label, Rule: g.Rule, clock: b.client.clock, retryAt: g.RetryAt}
	switch {
	case g.Lock != nil:
		open.Cause, open.Reason = CauseLocked, g.Lock.Reason
	case g.Probing:
		open.Cause = CauseProbing
	case g.Color == Yellow:
		open.Cause = CauseShed
	case g.Isolated:
		open.Cause = CauseIsolated
	default:
		open.Cause = CauseTripped
	}
	return open
}
