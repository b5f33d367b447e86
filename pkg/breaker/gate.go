package breaker

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/internal/pulse"
)

// lastStretch is how long before the end of a Red its calls start to read the
// clock, so that it ends on time though the timer is late. In a process that is
// short of CPU, a caller that slept for RetryAfter may wake well before the timer runs.
const lastStretch = time.Second

// gate is the machine's Gate, made ready for calls. It is never changed, only replaced.
type gate struct {
	// plain is whether calls just run, and shut whether they are just rejected.
	plain, shut bool
	// sampled is whether all calls run, and are counted as they start, and a few are timed.
	sampled bool
	// marks is whether calls mark their contexts, whatever the breaker knows of nesting.
	marks bool
	// batched is whether a success is just added to the tally.
	batched bool
	// ending is whether a Red is in its last stretch.
	ending bool
	// unadmitted marks the copy that calls run under only because of Observe mode.
	unadmitted bool
	// keyed is whether it is a key's, and healthy whether that key has no machine.
	keyed, healthy bool
	stripes        *stripes // the tally's
	pulse          *pulse.Pulse
	tally          *tally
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

// startSampled admits a call if that takes nothing but one addition.
func (g *gate) startSampled(stripe uint64) bool {
	return g.sampled && g.stripes[stripe].startInBeat(g.pulse)
}

// countPlain counts a success if that takes nothing but one addition.
func (g *gate) countPlain(stripe uint64) bool {
	return g.batched && g.stripes[stripe].addInBeat(g.pulse)
}

func (g *gate) slowerThan() time.Duration { return g.Config.Trip.SlowCallRate.SlowerThan }

// lastStretchAt returns when a Red's last stretch begins, or Never.
func (g *gate) lastStretchAt() circuit.Instant {
	if g.Color != Red || g.ending || g.RetryAt == circuit.Never {
		return circuit.Never
	}
	return g.RetryAt.Add(-lastStretch)
}

// setGate replaces the gate if it is out of date.
func (b *Breaker) setGate(wanted *protocol.Gate, now circuit.Instant) {
	if wanted.Generation != b.tally.generation {
		b.retireTally(wanted.Generation)
	}
	if b.tally.widen(); !b.gate.Load().serves(wanted, b, now) {
		own := *wanted
		b.gate.Store(b.newGate(&own, now))
	}
}

// serves reports whether newGate would make one that is the same.
func (g *gate) serves(wanted *protocol.Gate, b *Breaker, now circuit.Instant) bool {
	return g != nil && *g.Gate == *wanted && g.tally == b.tally && g.stripes == b.tally.currentStripes() &&
		g.healthy == (b.engine == nil) && g.ending == b.inLastStretch(wanted, now)
}

// inLastStretch reports whether calls must read the clock. A healthy key under a lock has no timer.
func (b *Breaker) inLastStretch(g *protocol.Gate, now circuit.Instant) bool {
	return g.Color == Red && (g.RetryAt.Sub(now) <= lastStretch || b.isKey())
}

func (b *Breaker) newGate(wanted *protocol.Gate, now circuit.Instant) *gate {
	g := &gate{
		Gate: wanted, ending: b.inLastStretch(wanted, now), keyed: b.isKey(), healthy: b.engine == nil,
		stripes: b.tally.currentStripes(), pulse: b.client.pulse, tally: b.tally,
	}
	if g.Color != Green {
		g.denied, g.denials, g.shut = b.openError(g.Gate), b.denials(g.Observe), g.Color == Red && !g.Observe && !g.ending
	}
	if g.Observe {
		observed := *g
		observed.unadmitted, g.observed = true, &observed
	}
	if g.marks = g.Color == Yellow; g.keyed { // a key's calls are never plain or batched
		if g.Measured && !g.healthy || g.slowerThan() > 0 {
			g.timed = g
		}
		return g
	}
	if g.Measured || g.slowerThan() > 0 {
		timed := *g
		g.timed = &timed
	}
	g.plain, g.sampled, g.batched = g.Color == Green && g.timed == nil, g.Color == Green && g.Measured, !g.Exact
	return g
}

func (b *Breaker) openError(g *protocol.Gate) *OpenError {
	open := &OpenError{Name: b.label, Key: b.key, Rule: g.Rule, clock: b.client.clock, retryAt: g.RetryAt}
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
