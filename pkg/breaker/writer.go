package breaker

import (
	"errors"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// writer is the part of a Breaker that changes the shared state. It holds what
// this process wants, not what it has sent: each swap is worked out afresh from
// the newest state, so losing a race or a reply only means trying again.
type writer struct {
	writing bool
	// verdict is a trip that a roll call has decided on.
	verdict *circuit.Cause
	probes  []*probe
	// spareBonus is what unused spare leases have added to spareFor in this Yellow.
	spareBonus time.Duration
}

// nextChange returns the next step that this process wants the shared state to take.
func (b *Breaker) nextChange(now circuit.Instant) (circuit.State, bool) {
	shared := &b.mirror.State
	switch {
	case b.mirror.Behind:
		return b.mirror.Restored(), true
	case b.verdict != nil:
		return shared.Trip(b.config, *b.verdict, b.client.id, b.moment(now))
	}
	for _, p := range b.probes {
		if p.phase == ended {
			if next, ok := shared.Finish(b.config, p.Probe, b.moment(now)); ok {
				return next, true
			}
		}
	}
	unused := func(l circuit.Lease) bool { return l.Holder == b.client.id && b.probeIndex(l.ID) < 0 }
	if next, ok := shared.Release(unused); ok {
		return next, true
	}
	for _, p := range b.probes {
		if p.phase == asking {
			return shared.Acquire(b.config, p.Probe, now)
		}
	}
	return circuit.State{}, false
}

func (b *Breaker) startWrite(now circuit.Instant) {
	idle := !b.mirror.Behind && b.verdict == nil && !b.mirror.State.Tripped()
	if idle || b.writing || now < b.backoffUntil {
		return
	}
	b.settleProbes(now)
	next, ok := b.nextChange(now)
	if !ok {
		return
	}
	b.writing = true
	swap := store.Swap{Name: b.name, UID: b.resource.UID, From: b.mirror, To: next}
	b.client.busy.start(func() { b.write(&swap, now) })
}

func (b *Breaker) write(swap *store.Swap, sent circuit.Instant) {
	f := b.client.fleet
	stored, err := f.store.Swap(f.ctx, *swap)

	now := b.enter()
	defer b.leave(now)
	b.writing = false
	switch {
	case b.detached || swap.UID != b.resource.UID:
	case errors.Is(err, store.ErrGone):
		b.wantReport(now)
		b.backoffUntil = now.Add(store.Timeout) // or until that report's reply
	case err != nil:
		b.fail(err, sent, now)
	default:
		b.hear(stored, swap.From.Token, !b.sharing(), now)
		b.rejoin()
	}
}
