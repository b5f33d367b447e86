package controllers

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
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
	wanted := store.Config{UID: string(cb.UID), Generation: cb.Generation, Term: term, Spec: seen.spec}
	// The query names no revision or token, so both bodies are read and checked.
	read := func() (store.Roster, error) {
		q := store.Query{Name: name, UID: wanted.UID, Muted: m.hold.Mutes(o.watch.Now()), Span: seen.spec.Span()}
		return o.store.Roster(ctx, q, time.Time{})
	}

	roster, err := read()
	if errors.Is(err, store.ErrCorrupt) && roster.Now.Wall.IsZero() { // the script itself failed
		if err = o.store.Repair(ctx, name); err == nil {
			roster, err = read()
		}
	}
	if unusable(&roster, err) {
		return err
	}
	m.recall(cb, seen.spec, roster.Now)
	m.hold = m.hold.Update(seen.spec.Lock, roster.Now)

	if !roster.Holds(wanted) {
		if roster.Presence == store.Absent && m.written != 0 {
			seen.repaired = "Redis had lost this breaker's config, and it was written again"
		}
		if err := o.store.Apply(ctx, name, wanted, &m.mirror.State); err != nil {
			return err
		}
		if roster, err = read(); unusable(&roster, err) {
			return err
		}
	}
	m.written = cb.Generation

	if err != nil {
		seen.repaired = "The state in Redis was unreadable, and was replaced by the last one known"
		m.mirror.Token, m.mirror.Behind = roster.Stored.Token, true
	} else {
		m.mirror.Hear(roster.Stored, m.mirror.Token)
	}
	if err := o.advance(ctx, cb, m, term, roster.Now.Wall); err != nil {
		return err
	}

	now := o.watch.Now()
	seen.now = circuit.Moment{Watch: now, Wall: roster.Now.WallAt(now)}
	seen.state, seen.lock, seen.pool = &m.mirror.State, m.hold.Active(now), roster.Pool.Counts
	seen.color = m.hold.Over(seen.state.Color(now), now)
	seen.nodes = survey(&roster, seen.state)
	return nil
}

// unusable reports whether a read failed in a way that writing cannot mend.
func unusable(roster *store.Roster, err error) bool {
	return err != nil && (!errors.Is(err, store.ErrCorrupt) || roster.Now.Wall.IsZero())
}

// advance makes the changes of state that are the operator's to make.
func (o *operator) advance(ctx context.Context, cb *v1alpha1.CircuitBreaker, m *memory, term int64, redisNow time.Time) error {
	for range maxSwaps {
		next, ok := nextChange(cb, &m.mirror, circuit.Moment{Watch: o.watch.Now(), Wall: redisNow})
		if !ok {
			return nil
		}
		stored, err := o.store.Swap(ctx, store.Swap{
			Name: storeName(client.ObjectKeyFromObject(cb)), UID: string(cb.UID), From: m.mirror, To: next, Term: term,
		})
		if err != nil {
			return err
		}
		m.mirror.Hear(stored, m.mirror.Token)
	}
	return errContended
}

func nextChange(cb *v1alpha1.CircuitBreaker, mirror *store.Mirror, now circuit.Moment) (circuit.State, bool) {
	if mirror.Behind {
		return mirror.Restored(), true
	}
	// Status says whether a reset was handled, so that a Redis that has lost its
	// data does not replay it. The state says so too, until status has been written.
	if reset := cb.Annotations[v1alpha1.ResetAnnotation]; reset != "" && reset != cb.Status.LastHandledReset {
		if next, ok := mirror.State.Reset(store.Digest(reset), author, now); ok {
			return next, true
		}
	}
	// A pod that starts later would wait a dead probe's lease out all over again.
	return mirror.State.Expire(now.Watch)
}
