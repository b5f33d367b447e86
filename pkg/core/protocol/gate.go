package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Gate is all that a call needs to know of its breaker.
type Gate struct {
	Color circuit.Color
	// Share is the part of all calls that run; see circuit.Admits. If the gate is
	// Probing it is zero, and each call asks StartProbe.
	Share   float64
	Probing bool
	// Observe is whether calls run even when they are rejected.
	Observe bool
	Config  *circuit.Config
	// Generation names the stretch of time in which a call must end to count.
	Generation uint64
	// Terms is, for a key, the Effects.KeyTerms of its parent that the gate was made under.
	Terms uint64

	// Measured is whether Meters counts the calls that start, and times some.
	Measured bool
	// Exact is whether each success goes to Ended, and not in a batch to Succeeded.
	Exact bool

	// The rest say why calls are rejected.
	Lock *circuit.Lock
	// Shared is whether by the fleet's state, and Isolated whether by the pod's own
	// while the fleet has not tripped.
	Shared, Isolated bool
	// Rule is the rule that tripped, or the reason for shedding.
	Rule string
	// RetryAt is when the cool-off or the lock ends. It is zero if there is neither.
	RetryAt circuit.Instant
}

// governing returns the state that decides the color beneath any lock: the shared
// one or the pod's own, whichever is stricter.
func (m *Machine) governing(now circuit.Instant) *circuit.State {
	own, shared := &m.local.state, &m.mirror.State
	switch {
	case m.link.state == solo || m.link.state == closed:
		return own
	case shared.Tripped() && (own.Color(now) != circuit.Red || own.WaitEnds <= shared.WaitEnds):
		return shared
	case shared.Share(now) < own.Share(now):
		return shared
	}
	return own
}

func (m *Machine) isolated() bool {
	return m.sharing() && m.local.isolatedAt != 0 && !m.mirror.State.Tripped()
}

func (m *Machine) gate(now circuit.Instant) Gate {
	state := m.governing(now)
	g := Gate{Config: m.config(), Generation: m.local.generation}
	if m.key != nil {
		g.Terms = m.key.parent.keys.terms
	}
	if g.obey(m.resource.lock, now) {
		return g
	}
	g.Color, g.Share, g.Probing = state.Color(now), state.Share(now), state.Probing(now)
	g.Measured, g.Exact = m.controlled() && g.Share > 0, m.exact(now)
	if g.Color == circuit.Green {
		return g
	}
	g.Observe, g.Shared = g.Config.Observe, state == &m.mirror.State
	g.Isolated = !g.Shared && m.isolated()
	if g.Rule = ruleOf(state); state.Tripped() {
		g.RetryAt = state.WaitEnds
	}
	return g
}

// obey makes the gate that of a lock, and reports whether one is in force.
func (g *Gate) obey(lock circuit.TimedLock, now circuit.Instant) bool {
	if g.Lock = lock.Active(now); g.Lock == nil {
		return false
	}
	if g.Color, g.RetryAt = g.Lock.Color, lock.Ends(now); g.Color == circuit.Green {
		g.Share = 1
	}
	return true
}

// ruleOf says why a state that is not Green rejects calls.
func ruleOf(state *circuit.State) string {
	switch {
	case state.Tripped():
		return state.LastTrip.Cause.Rule
	case state.Control.Limiting():
		return string(state.Control.Limit.Reason)
	}
	return string(circuit.RampingUp)
}

// Sharing reports whether the breaker has a resource and Redis is answering.
func (m *Machine) Sharing() bool { return m.sharing() }

// Metadata returns what the pod knows of the breaker.
func (m *Machine) Metadata(now circuit.Instant) circuit.Metadata {
	m.advance(now)
	l, r, g, moment := &m.local, &m.reporter, m.gate(now), m.clock.moment(now)
	meta := circuit.Metadata{
		Color: g.Color, Shared: m.sharing(), Isolated: m.isolated(), Lock: g.Lock,
		Counts: l.window.Counts(g.Config, now), ConsecutiveSuccesses: l.window.ConsecutiveSuccesses,
		LastFailure: l.lastFailure.Class, LastFailureAt: moment.WallAt(l.lastFailure.At), LastSuccessAt: moment.WallAt(l.window.LastSuccess),
	}
	state := m.governing(now)
	if meta.Shared && !state.Tripped() {
		state = &m.mirror.State
	}
	if state.Describe(&meta, now); !meta.Shared {
		return meta
	}
	if now.Sub(r.totalsAt.Mono) < g.Config.Span() { // else they have all aged out
		own := meta.Counts
		meta.Counts = r.totals.Counts
		meta.Sub(r.reported)
		meta.Add(own)
		meta.Counts = circuit.Counts{
			Successes: max(meta.Successes, own.Successes), Failures: max(meta.Failures, own.Failures),
			SlowCalls: max(meta.SlowCalls, own.SlowCalls), Cancelled: max(meta.Cancelled, own.Cancelled),
			ConsecutiveFailures: own.ConsecutiveFailures,
		}
		if own.Successes <= r.reported.Successes { // no success here has ended the fleet's streak since
			meta.ConsecutiveFailures = r.totals.Pooled().ConsecutiveFailures + max(0, own.ConsecutiveFailures-r.reported.ConsecutiveFailures)
		}
	}
	if at := wallTime(r.totals.LastFailure.At); at.After(meta.LastFailureAt) {
		meta.LastFailure, meta.LastFailureAt = r.totals.LastFailure.Class, at
	}
	if at := wallTime(r.totals.LastSuccess); at.After(meta.LastSuccessAt) {
		meta.LastSuccessAt = at
	}
	return meta
}

// wallTime names an instant of Redis's clock.
func wallTime(i circuit.Instant) time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(i)).UTC()
}
