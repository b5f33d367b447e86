package breaker

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

const (
	// leaseWait is the longest that a Yellow call waits for Redis, at either end.
	leaseWait = 200 * time.Millisecond
	// spareFor is how long a lease that came too late for its call is kept for the
	// next one. It doubles each time that none comes, up to half the probe timeout.
	spareFor = time.Second
)

type phase uint8

const (
	asking phase = iota
	running
	ended
)

// probe is a Yellow call.
type probe struct {
	circuit.Probe
	// shared is whether its lease is the fleet's, not the own state machine's.
	shared bool
	phase  phase
	// settled is closed when Redis has dealt with the phase. It is nil if no one waits.
	settled chan struct{}
	// spareUntil is set while the probe has no call. It is Never until the lease comes.
	spareUntil       circuit.Instant
	askedAt, endedAt circuit.Instant
}

func (p *probe) settle() {
	if p.settled != nil {
		close(p.settled)
		p.settled = nil
	}
}

// startProbe tries to make a call the probe. It returns the gate as it stands
// afterwards, with the probe in it if the call may run as one.
func (b *Breaker) startProbe(ctx context.Context) *gate {
	now := b.enter()
	p := b.askForLease(now)
	if p != nil && p.phase == asking {
		now = b.awaitSettled(ctx, p, now)
	}
	b.refresh(now)
	g := b.gate.Load()
	switch {
	case p == nil:
	case p.phase == running && g.color == Yellow:
		copied := *g
		g = &copied
		g.probe = p
	case g.color == Yellow && b.sharing():
		// Were the lease given back, a slow Redis would let no call probe, ever.
		p.spareUntil = circuit.Never
	default:
		// Should the lease come after all, the writer frees it.
		b.probes = slices.DeleteFunc(b.probes, func(other *probe) bool { return other == p })
	}
	b.leave(now)
	return g
}

// askForLease returns a probe that is running or asking, or nil if no slot is free.
func (b *Breaker) askForLease(now circuit.Instant) *probe {
	b.refresh(now)
	g, state := b.gate.Load(), b.governing(now)
	if g.color != Yellow {
		return nil
	}
	free := state.FreeSlots(b.config, now)
	if g.shared {
		for _, p := range b.probes {
			if now < p.spareUntil {
				p.spareUntil = 0
				return p
			}
			if p.phase == asking {
				free--
			}
		}
		if !b.sharing() || b.leaving || b.pool.ManyNodes && state.Yields(b.client.node, now) {
			return nil
		}
	}
	if free <= 0 {
		return nil
	}
	p := &probe{shared: g.shared, askedAt: now}
	p.Probe = circuit.Probe{ID: rand.Uint64() >> 11, Epoch: state.Last.Epoch, Holder: b.client.id, Node: b.client.node}
	if p.shared {
		b.probes = append(b.probes, p)
	} else {
		b.own, _ = b.own.Acquire(b.config, p.Probe, now)
		p.phase = running
	}
	return p
}

// awaitSettled lets go of the lock while the writer deals with the probe.
func (b *Breaker) awaitSettled(ctx context.Context, p *probe, now circuit.Instant) circuit.Instant {
	settled := make(chan struct{})
	p.settled = settled
	b.leave(now)
	timeout := time.NewTimer(leaseWait)
	defer timeout.Stop()
	select {
	case <-settled:
	case <-timeout.C:
	case <-ctx.Done():
	}
	return b.enter()
}

// endProbe hands a probe's result to the state machine that it ran under.
func (b *Breaker) endProbe(p *probe, began *tally, outcome Outcome, slow bool, class string) {
	now := b.enter()
	defer func() { b.leave(now) }()
	b.note(outcome, class)
	p.phase, p.Outcome, p.endedAt = ended, outcome, now
	switch {
	case outcome == Failure:
		p.LastFailure = b.lastFailure
	case outcome == Success && slow:
		p.Outcome, p.LastFailure = Failure, "slow call"
	}
	if began == b.tally && (!p.shared || b.solo) {
		if outcome != Ignored {
			b.count(outcome, 1, slow, now)
		}
		result := p.Probe
		result.Epoch = b.own.Last.Epoch
		own, _ := b.own.Finish(b.config, result, b.moment(now))
		b.moveOwn(own, now)
	} else if !p.shared {
		b.own, _ = b.own.Release(func(l circuit.Lease) bool { return l.ID == p.ID })
	}
	if !p.shared || b.detached {
		return
	}
	if b.probeIndex(p.ID) < 0 { // its lease ran out, but its result still counts
		b.probes = append(b.probes, p)
	}
	if b.settleProbes(now); b.sharing() && b.probeIndex(p.ID) >= 0 {
		now = b.awaitSettled(context.Background(), p, now)
	}
}

// settleProbes compares the probes with the shared state, wakes the calls that
// have their answer, and forgets those that need nothing more from Redis.
func (b *Breaker) settleProbes(now circuit.Instant) {
	shared := &b.mirror.State
	b.probes = slices.DeleteFunc(b.probes, func(p *probe) bool {
		var pending bool
		switch {
		case p.phase == ended:
			if b.solo || !b.sharing() && now.Sub(p.endedAt) > soloAfter {
				p.Outcome = Ignored // pods that probe alone may know better by now
			}
			_, pending = shared.Finish(b.config, p.Probe, circuit.Moment{Watch: now})
		case p.spareUntil != 0 && now >= p.spareUntil:
			b.spareBonus = min(2*b.spareBonus+spareFor, circuit.MaxDuration)
		case shared.Leased(p.ID):
			if p.spareUntil == circuit.Never {
				timeout := b.config.Recovery.ProbeTimeout
				p.spareUntil = min(now.Add(min(spareFor+b.spareBonus, timeout/2)), p.askedAt.Add(timeout))
			}
			p.phase = running
			p.settle()
			return false
		case p.phase == asking:
			_, pending = shared.Acquire(b.config, p.Probe, now)
		}
		if !pending {
			p.settle()
		}
		return !pending
	})
}

func (b *Breaker) probeIndex(id uint64) int {
	return slices.IndexFunc(b.probes, func(p *probe) bool { return p.ID == id })
}

// giveUpOnProbes stops calls from waiting for a Redis that has failed.
func (b *Breaker) giveUpOnProbes() {
	b.probes = slices.DeleteFunc(b.probes, func(p *probe) bool {
		p.settle()
		return p.spareUntil != 0
	})
}

func (b *Breaker) dropProbes() {
	b.giveUpOnProbes()
	b.probes = nil
}

// dropUnfinishedProbes leaves their leases to be freed by the writer.
func (b *Breaker) dropUnfinishedProbes() {
	b.giveUpOnProbes()
	b.probes = slices.DeleteFunc(b.probes, func(p *probe) bool { return p.phase != ended })
}
