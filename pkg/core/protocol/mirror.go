package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Mirror is one process's copy of the shared state, and the one place that decides
// which of two copies wins. It never goes back: when Redis does, the Mirror keeps
// what it knew, to be written there again. The operator uses it too.
type Mirror struct {
	State circuit.State
	// Token names the write that Redis was last seen to hold.
	Token string
	// Behind is whether that write is older than State, or missing.
	Behind bool
	// Unknown is Stored.Unknown of the last state taken from Redis.
	Unknown string
}

// ApplyReply takes in the reply to a request that was made when the token was asked.
func (m *Mirror) ApplyReply(stored Stored, asked string) {
	switch {
	case m.Token != asked: // a push has come in since, so an older state proves nothing
		m.ApplyPush(stored)
	case stored.Token == m.Token && stored.Token != "":
	case stored.State == nil:
		m.Token, m.Behind = stored.Token, true
	case stored.State.Compare(&m.State) >= 0:
		m.adopt(stored)
	default:
		m.Token, m.Behind = stored.Token, true
		if red, unseen := stored.State.Outlast(&m.State); unseen {
			m.State = red
		}
	}
}

// ApplyPush takes in a state that may have been overtaken on its way.
func (m *Mirror) ApplyPush(stored Stored) {
	if stored.State != nil && stored.State.Compare(&m.State) > 0 {
		m.adopt(stored)
	}
}

// adopt takes a state that ranks no lower, unless it is a Green that never saw our Red.
func (m *Mirror) adopt(stored Stored) {
	if red, unseen := m.State.Outlast(stored.State); unseen {
		m.State, m.Token, m.Behind = red, stored.Token, true
		return
	}
	next := *stored.State
	if sameEpoch(&next, &m.State) { // only the first sight of a deadline involves Redis's clock
		next.WaitEnds, next.Probes = m.State.WaitEnds, m.State.Probes
	}
	*m = Mirror{State: next, Token: stored.Token, Unknown: stored.Unknown}
}

// sameEpoch also tells apart two histories that have reached the same number.
func sameEpoch(a, b *circuit.State) bool {
	return a.Last.Epoch == b.Last.Epoch && a.Tripped() == b.Tripped()
}

// Current reports whether a view is of the state that the Mirror holds, so that its
// totals belong with it.
func (m *Mirror) Current(v *View) bool { return v.Stored.Token == m.Token && !m.Behind }

// ApplyProbes takes in the probes of a current view. A lease is timed on the
// stopwatch from its first sight.
func (m *Mirror) ApplyProbes(v *View, timeout time.Duration) {
	stored := &v.Totals.Probes
	next := circuit.Probes{Successes: stored.Successes, Failures: stored.Failures}
	for _, grant := range stored.Leases {
		lease, known := m.State.Probes.Find(grant.ID)
		if !known {
			left := timeout - max(0, grant.Age)
			if left <= 0 {
				// Whoever saw this lease run out would have freed it. More likely Redis's
				// clock has stepped forward, and the probe is still running.
				left = timeout
			}
			lease = circuit.Lease{ID: grant.ID, Until: v.Now.Mono.Add(left)}
		}
		next.Leases = append(next.Leases, lease)
	}
	m.State.Probes = next
}

// Restore returns the swap that puts the state back when Redis is behind.
func (m *Mirror) Restore() *Swap {
	state := m.State
	state.Version++
	return &Swap{State: state, Unknown: m.Unknown, Push: true, Notify: true}
}

// Transition returns the swap that makes a transition.
func (m *Mirror) Transition(next circuit.State) *Swap {
	return &Swap{State: next, Unknown: m.Unknown, Log: true, Push: true, Notify: true}
}
