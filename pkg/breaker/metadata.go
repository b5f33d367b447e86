package breaker

import "github.com/signalbox-dev/signalbox/pkg/core/circuit"

// Metadata returns what this process knows of the breaker. It does not wait for
// Redis: the other processes' counts are as last heard, which is within about a
// second while this one makes calls or keeps asking, and ten otherwise.
func (b *Breaker) Metadata() Metadata {
	now := b.enter()
	defer b.leave(now)
	b.refresh(now)
	b.poll()
	return b.metadata(now)
}

func (b *Breaker) metadata(now circuit.Instant) Metadata {
	moment, state := b.moment(now), b.governing(now)
	m := Metadata{
		Color:                b.hold.Over(state.Color(now), now),
		Shared:               b.sharing(),
		Isolated:             b.isolated(),
		Counts:               b.ledger.Counts(b.config, now),
		ConsecutiveSuccesses: b.ledger.ConsecutiveSuccesses,
		LastFailure:          b.lastFailure,
		LastFailureAt:        moment.WallAt(b.ledger.LastFailure),
		LastSuccessAt:        moment.WallAt(b.ledger.LastSuccess),
	}
	if lock := b.hold.Active(now); lock != nil {
		copied := *lock
		m.Lock = &copied
	}
	if m.Shared && !state.Tripped() {
		state = &b.mirror.State
	}
	state.Describe(&m, now)
	if !m.Shared {
		return m
	}
	// Counts heard more than a window ago have all aged out.
	if now.Sub(b.poolAt.Watch) < b.config.Span() {
		m.Counts = b.pool.Then(b.inFlight).Then(b.unsent)
	}
	if b.pool.LastFailureAt.After(m.LastFailureAt) {
		m.LastFailure, m.LastFailureAt = b.pool.LastFailure, b.pool.LastFailureAt
	}
	if b.pool.LastSuccessAt.After(m.LastSuccessAt) {
		m.LastSuccessAt = b.pool.LastSuccessAt
	}
	return m
}

// Stats returns this process's totals, for metrics.
func (b *Breaker) Stats() Stats {
	now := b.enter()
	defer b.leave(now)
	b.refresh(now)
	return Stats{
		Successes:   b.successes + b.late.Load(),
		Failures:    b.failures,
		Ignored:     b.ignored.Load(),
		Rejected:    b.rejected.sum(),
		WouldReject: b.wouldBeDenied.sum(),
		Color:       b.gate.Load().color,
		Shared:      b.sharing(),
	}
}
