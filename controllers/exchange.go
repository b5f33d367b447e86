package controllers

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

const (
	// author is the name under which the operator makes transitions.
	author = "operator"
	// maxSwaps is how many swaps one reconcile tries, against pods that race it.
	maxSwaps = 8
)

var errContended = errors.New("the state keeps changing")

// exchange makes Redis hold the resource's config and a state no older than the
// one remembered, carries out a reset, and fills in seen.
func (o *operator) exchange(ctx context.Context, cb *v1alpha1.CircuitBreaker, m *memory, term int64, seen *observation) error {
	name := storeName(client.ObjectKeyFromObject(cb))
	wanted := protocol.Config{UID: string(cb.UID), Generation: cb.Generation, Term: term, Spec: seen.spec}
	// The query names no token, so the state's body is read and checked each time. It
	// frees dead probes' leases, or a pod that starts later would wait them out again.
	request := func(op protocol.Op) *protocol.Request {
		now := o.clock.Now()
		return &protocol.Request{Op: op, Recorded: recorded(&cb.Status), Epoch: m.mirror.State.Last.Epoch, Query: protocol.Query{
			UID: wanted.UID, Span: seen.spec.Span(), Expired: m.mirror.State.Probes.Expired(now),
		}}
	}
	read := func() (protocol.Reply, error) {
		r := request(protocol.OpReadFleet)
		r.Keys = m.keys.tripped.Cursor()
		return o.store.Do(ctx, name, r)
	}

	fleet, err := read()
	if errors.Is(err, store.ErrCorrupt) && fleet.Now.Wall.IsZero() { // the script itself failed
		if err = o.store.Repair(ctx, name); err == nil {
			seen.repaired = "Some of this breaker's keys in Redis were unreadable, and were made anew"
			fleet, err = read()
		}
	}
	if unusable(&fleet, err) {
		return err
	}
	m.recall(cb, seen.spec, fleet.Now)
	m.lock = m.lock.Update(seen.spec.Lock, fleet.Now)

	if !store.Holds(fleet.Config, wanted) {
		switch {
		case fleet.Presence == protocol.Absent && m.written != 0:
			seen.repaired = "Redis had lost this breaker's config, and it was written again"
		case m.written == cb.Generation && m.writtenTerm == term:
			seen.repaired = "This breaker's config in Redis was not the one that the operator wrote, and it was written again"
		}
		if err := o.store.Apply(ctx, name, wanted, &m.mirror.State); err != nil {
			return err
		}
		if fleet, err = read(); unusable(&fleet, err) {
			return err
		}
	}
	m.written, m.writtenTerm = cb.Generation, term

	if err != nil {
		seen.repaired = "The state in Redis was unreadable, and was replaced by the last one known"
		m.mirror.Token, m.mirror.Behind = fleet.Stored.Token, true
	} else {
		m.mirror.ApplyReply(fleet.Stored, m.mirror.Token)
	}
	if m.mirror.Current(&fleet.View) {
		m.mirror.ApplyProbes(&fleet.View, m.mirror.State.ProbeTimeout(&seen.spec.Config))
	}
	// Resets and repairs are the only changes of state that are the operator's to make.
	for swaps := 0; ; swaps++ {
		swap := request(protocol.OpSwap)
		if swap.Swap = nextChange(cb, &m.mirror, circuit.Moment{Mono: o.clock.Now(), Wall: fleet.Now.Wall}); swap.Swap == nil {
			break
		}
		if swaps == maxSwaps {
			return errContended
		}
		swap.ID, swap.Token, swap.Swap.Term = store.NewID(), m.mirror.Token, term
		reply, err := o.store.Do(ctx, name, swap)
		if err != nil {
			return err
		}
		m.mirror.ApplyReply(reply.Stored, swap.Token)
	}
	if err := o.readKeys(ctx, cb, m, term, &fleet, &seen.spec.Config); err != nil {
		return err
	}

	now := o.clock.Now()
	seen.now = circuit.Moment{Mono: now, Wall: fleet.Now.WallAt(now)}
	seen.state, seen.lock, seen.totals = &m.mirror.State, m.lock.Active(now), fleet.Totals
	seen.color = m.lock.Over(seen.state.Color(now), now)
	seen.fleet = survey(&fleet, seen.state, cb)
	if m.shedding = m.shedding.update(seen.state, now); len(seen.state.Probes.Leases) > 0 {
		m.probedAt = now
	}
	seen.shedding, seen.probedAt = m.shedding, m.probedAt
	m.meter.update(seen)
	seen.traffic, seen.keys = m.meter.last, m.keys.look(cb, seen.spec, seen.now)
	return nil
}

// unusable reports whether a read failed in a way that writing cannot mend.
func unusable(fleet *protocol.Reply, err error) bool {
	return err != nil && (!errors.Is(err, store.ErrCorrupt) || fleet.Now.Wall.IsZero())
}

func nextChange(cb *v1alpha1.CircuitBreaker, mirror *protocol.Mirror, now circuit.Moment) *protocol.Swap {
	if mirror.Behind {
		return mirror.Restore()
	}
	// Status says whether a reset was handled, so that a Redis that has lost its
	// data does not replay it. The state says so too, until status has been written.
	if reset := pending(cb, v1alpha1.ResetAnnotation, cb.Status.LastHandledReset); reset != "" {
		if next, ok := mirror.State.Reset(store.Digest(reset), author, now); ok {
			return mirror.Transition(next)
		}
	}
	return nil
}
