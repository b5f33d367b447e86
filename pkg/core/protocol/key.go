package protocol

import (
	"math/rand/v2"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// A healthy key is only its recent successes. A key in trouble has a Machine, which
// works as its parent's does but for what is in this file and keysend.go: it takes its
// config, lock, clock and link from the parent, speaks only when it has to, and runs
// automatic control by itself.

const (
	// A pod puts back a lost state after restoreAfter, and up to restoreSpread for each pod of the fleet.
	restoreAfter, restoreSpread = 500 * time.Millisecond, 50 * time.Millisecond
	// replicaLag is the age of the oldest change that a failover is taken to lose.
	replicaLag = 30 * time.Second
	// BusyKeyCalls is the fewest calls in its window from which a key's controller can learn.
	BusyKeyCalls = 16
)

// key is the part of a Machine that only a key has.
type key struct {
	parent *Machine
	name   string
	madeAt circuit.Instant
	// These are the counts in the parent's keyBasis that the key has followed.
	clearings, losses, doubts, absences uint64
	// troubledAt is when the key last had a bad call in this pod, or tripped in it.
	troubledAt circuit.Instant
	// No routine request goes before turnAt. It is reserved if the allowance has been
	// charged for one, and taken while that request is being sent.
	turnAt          circuit.Instant
	reserved, taken bool
}

// root returns the machine of the breaker itself.
func (m *Machine) root() *Machine {
	if m.key != nil {
		return m.key.parent
	}
	return m
}

// NewKey returns the Machine of a key that has been healthy, and whose meters read as given.
func (m *Machine) NewKey(name string, history *circuit.Successes, meters Meters, now circuit.Instant) *Machine {
	basis, k := &m.keys.basis, m.keys.blankMachine()
	*k = Machine{
		settings: m.settings, clock: m.clock, random: *rand.NewPCG(m.random.Uint64(), m.random.Uint64()),
		key:      &key{parent: m, name: name, madeAt: now, clearings: basis.clearings, losses: basis.losses, doubts: basis.doubts, absences: basis.absences},
		reporter: newReporter(circuit.Never, 0),
	}
	k.reporter.seq = uint64(now / 1000) // above those of the key's earlier machines
	k.controller.meters, k.controller.readAt, k.controller.lookAt = meters, now, circuit.Never
	k.local.window = history.Window(m.keys.config)
	k.local.called(k.local.window.LastSuccess)
	k.Follow(now)
	k.resource.updateGreenLock(now)
	gate := k.gate(now)
	k.announcer.color, k.announcer.locked = gate.Color, gate.Lock != nil
	return k
}

// Follow brings a key up to date with its parent. It must be called before each event.
func (m *Machine) Follow(now circuit.Instant) {
	k, p := m.key, m.key.parent
	basis := &p.keys.basis
	m.announcer.open = p.announcer.open
	m.resource = resource{
		stored: p.resource.stored, config: p.keys.config, rules: p.resource.rules,
		lock: p.keyLock(k.name, now), lockedGreen: m.resource.lockedGreen,
	}
	if k.clearings != basis.clearings {
		k.clearings, m.link.sent = basis.clearings, nil // its reply would be stale
		m.clearKey(basis.clearedBy, now)
	}
	if p.keys.noteAbsence(now); k.absences != basis.absences { // after a pause, a key may be the first to run
		k.absences = basis.absences
		m.disownTrip(now)
	}
	if k.losses != basis.losses {
		k.losses = basis.losses
		m.reporter.repeat(m.local.window.Counts(m.config(), now), now)
		m.doubtRedis(now)
	}
	if shared := &m.mirror.State; k.doubts != basis.doubts {
		if k.doubts = basis.doubts; now.Sub(shared.WaitEnds.Add(-shared.Last.CoolOff-shared.Last.RampUp)) < replicaLag {
			m.doubtRedis(now)
		}
	}
	m.followLink(now)
}

// clearKey turns a key Green, with no state in Redis.
func (m *Machine) clearKey(by circuit.Kind, now circuit.Instant) {
	m.mirror = Mirror{}
	m.beginEpoch()
	m.replaceLocal(circuit.Transition{Kind: by}, now)
}

// disownTrip is for a trip of the fleet that may have ended long ago. The pod keeps it as
// its own, to be probed at once, and does not put it back. If the trip stands, the list
// brings it again.
func (m *Machine) disownTrip(now circuit.Instant) {
	if !m.mirror.State.Tripped() || m.link.state == closed {
		return
	}
	if m.link.state != solo {
		m.takeOver(now)
	}
	m.mirror, m.key.troubledAt = Mirror{}, 0
	if own := &m.local.state; own.Tripped() {
		own.WaitEnds = min(own.WaitEnds, now)
	}
}

// trippedByOwnCalls reports whether a key's own state is a trip that this pod has evidence for.
func (m *Machine) trippedByOwnCalls() bool { return m.local.state.Tripped() && m.key.troubledAt != 0 }

// doubtRedis has a key put its state back, unless the list shows in the meantime that
// Redis has it. Every pod knows it and one is enough, so each waits for a time of its own.
func (m *Machine) doubtRedis(now circuit.Instant) {
	if m.mirror.State.Last.Epoch != 0 {
		spread := restoreSpread * time.Duration(m.key.parent.reporter.totals.Pods)
		m.mirror.Token, m.mirror.Behind = "", true
		m.key.turnAt = max(m.key.turnAt, now.Add(restoreAfter+scale(spread, m.chance())))
	}
}

// followLink takes the key's link down and up with its parent's.
func (m *Machine) followLink(now circuit.Instant) {
	l, parent := &m.link, &m.key.parent.link
	switch {
	case l.state == closing || l.state == closed:
	case parent.state == closed:
		m.Detach(now)
	case parent.state == down || parent.state == solo:
		if l.state == up {
			l.state, l.downSince, l.soloJitter = down, parent.downSince, m.chance()
			m.rollCall.abandon()
			m.prober.stopAsking()
		}
	case l.failures == 0:
		l.state = up
	}
}

// ApplyKeyChange takes in what the parent has heard of this key's state.
func (m *Machine) ApplyKeyChange(now circuit.Instant, stored Stored) {
	if m.link.state == closed {
		return
	}
	was := m.mirror.State
	m.forgetExpired(stored)
	if m.mirror.Behind && stored.State.Compare(&m.mirror.State) == 0 { // Redis has it after all
		m.mirror.Token, m.mirror.Behind = stored.Token, false
	}
	m.mirror.ApplyPush(stored)
	m.applyState(now, &was, !m.sharing())
}

// forgetExpired drops a Green state that Redis has let expire. A later trip of the key
// counts its trips from one again.
func (m *Machine) forgetExpired(stored Stored) {
	known := &m.mirror.State
	restarted := stored.State != nil && stored.State.Trips <= known.Trips && stored.State.LastTrip.Time.After(known.LastTrip.Time)
	if !known.Tripped() && (stored.Token == "" || restarted) {
		m.mirror = Mirror{}
	}
}

// supersedesKey reports whether a Green state replaces the key's own. The pod may hear
// of it only now, though it was written long before the pod's failures.
func (m *Machine) supersedesKey(now circuit.Instant) bool {
	troubled := m.key.troubledAt
	if own := &m.local.state; own.Tripped() {
		troubled = own.WaitEnds.Add(-own.Last.CoolOff - own.OutageAge)
	}
	shared := &m.mirror.State
	return shared.Share(now) < 1 || troubled != 0 && !shared.Last.Time.Before(m.clock.moment(now).WallAt(troubled).Add(-time.Millisecond))
}

// Healthy returns the key's history, if that is all there is to it. The Machine can
// then be dropped.
func (m *Machine) Healthy(now circuit.Instant) (circuit.Successes, bool) {
	settled := func(s *circuit.State) bool {
		return s.Last.Epoch == 0 || !s.Tripped() && now.Sub(s.WaitEnds) >= m.config().Span()
	}
	// A pod whose calls were all rejected is still a witness that the key has other callers.
	l, span := &m.local, m.config().Span()
	calling := now.Sub(l.lastCall) < span && now.Sub(l.window.LastSuccess) >= span && l.lastCall != 0
	if calling || !settled(&m.local.state) || !settled(&m.mirror.State) || m.local.state.Control.Alerted() || !m.quiet() {
		return circuit.Successes{}, false
	}
	return m.local.window.Successes(m.config(), now)
}

// quiet reports whether a key has nothing to send or to wait for.
func (m *Machine) quiet() bool { return !m.link.busy && m.nextRequestAt() == circuit.Never }

// Expired reports whether a key has been idle for so long that it is forgotten, troubles and all.
func (m *Machine) Expired(now circuit.Instant) bool {
	c, l := m.config(), &m.local
	kept := func(s *circuit.State) bool { return s.Color(now) != circuit.Green && now < s.KeptUntil(c) }
	return !m.link.busy && now.Sub(max(l.lastCall, m.key.madeAt)) >= c.KeyIdleTimeout() && !kept(&l.state) && !kept(&m.mirror.State)
}

// Watching reports whether a key's controller has calls to learn from, or to wait for. It
// takes BusyKeyCalls in the window, or the given number if that is more.
func (m *Machine) Watching(now circuit.Instant, calls int64) bool {
	control := m.local.state.Control
	return m.config().Automatic() &&
		(m.local.window.Counts(m.config(), now).Calls() >= max(calls, BusyKeyCalls) || control != nil && control.Outage.Unanswered > 0)
}

// Failing describes a key that is not Green beneath any lock.
type Failing struct {
	Color circuit.Color
	// Since is when it tripped, by Redis's clock. It is zero for a key that only sheds.
	Since             time.Time
	Rule, LastFailure string
	Shared            bool
}

// Failing reports whether the key is that, and how.
func (m *Machine) Failing(now circuit.Instant) (Failing, bool) {
	state := m.governing(now)
	f := Failing{Color: state.Color(now), Rule: ruleOf(state), LastFailure: m.local.lastFailure.Class, Shared: state == &m.mirror.State}
	if state.Tripped() {
		f.Since, f.LastFailure = state.LastTrip.Time, state.Last.Cause.LastFailure
	}
	return f, f.Color != circuit.Green
}
