package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// A pod's keys share a fleet-wide allowance of scripts, of which each pod has an equal
// part. Reports and repairs wait their turn. Roll calls and probes are started only
// while the other allowance lasts, and what follows from them goes at once.
const (
	routineKeyScripts, urgentKeyScripts = 1000, 1500 // a second
	// keyBurst is how much of either may be used at once, and at least minKeyBurst scripts.
	keyBurst    = 2 * time.Second
	minKeyBurst = 8
	// longestTurnWait is the most that a key waits for its turn.
	longestTurnWait = 10 * time.Second
	// For the cost of a script, Redis can push to so many pods, or have so many read a change.
	pushesPerScript, readsPerScript = 10, 20
)

// keyring is what a breaker's Machine keeps for all of its keys. Their machines read
// and change it, so all of them must be used under one lock.
type keyring struct {
	config *circuit.Config
	// terms numbers the changes of basis, each of which the keys must follow.
	terms uint64
	basis keyBasis

	// cursor is how far the pod had read the list of changes at readAt, and changes has
	// those that Effects has yet to hand over.
	cursor  KeyCursor
	readAt  circuit.Instant
	changes []KeyChange

	// routineAt and urgentAt are when the allowances are whole again.
	routineAt, urgentAt circuit.Instant
	blame               blame
	isolated            isolatedKeys
	spare               *Machine // zero, or nil
}

// keyBasis is what keys take from their parent.
type keyBasis struct {
	config *circuit.Config
	// nextUnlock is when the next lock ends, the parent's or a key's.
	nextUnlock circuit.Instant
	link       linkState
	// clearings counts the times that all keys were turned Green, last by a reset or a
	// deletion as clearedBy says. losses counts the times that Redis lost their states,
	// and doubts those that it may have lost the latest, as in a failover. absences
	// counts the times that the pod may have missed a recovery for good.
	clearings, losses, doubts, absences uint64
	clearedBy                           circuit.Kind
}

// UseKeys must be called before KeyGate, NewKey and KeysSucceeded.
func (m *Machine) UseKeys(now circuit.Instant) {
	if m.keys == nil {
		m.keys = &keyring{readAt: now}
		m.reviseKeyTerms(now)
	}
}

// reviseKeyTerms brings the keys' basis up to date with the parent.
func (m *Machine) reviseKeyTerms(now circuit.Instant) {
	k, was := m.keys, m.keys.basis
	k.basis.link = m.link.state
	if was.config != m.config() {
		k.basis.config, k.config = m.config(), m.config().ForKeys()
	}
	if was.config != m.config() || now >= was.nextUnlock {
		k.basis.nextUnlock = m.resource.lock.Ends(now)
		for _, lock := range m.resource.keyLocks {
			k.basis.nextUnlock = min(k.basis.nextUnlock, lock.Ends(now))
		}
	}
	if k.basis != was {
		k.terms++
	}
}

// keyEffects fills in the part of a parent's Effects that is about its keys.
func (m *Machine) keyEffects(e *Effects, now circuit.Instant) {
	m.reviseKeyTerms(now)
	k := m.keys
	e.KeyTerms, e.KeyChanges, k.changes = k.terms, k.changes, nil
	e.WakeAt = min(e.WakeAt, k.basis.nextUnlock)
}

// clearKeys turns every key Green.
func (m *Machine) clearKeys(by circuit.Kind) {
	if k := m.keys; k != nil {
		k.basis.clearings, k.basis.clearedBy = k.basis.clearings+1, by
		k.terms, k.cursor, k.changes, k.isolated = k.terms+1, KeyCursor{}, nil, nil
	}
}

// keyLock returns the lock over a key: its parent's while that is in force, and else its own.
func (m *Machine) keyLock(name string, now circuit.Instant) circuit.TimedLock {
	if m.resource.lock.Active(now) != nil {
		return m.resource.lock
	}
	return m.resource.keyLocks[name]
}

// KeyGate returns the gate of a healthy key, which needs no Machine.
func (m *Machine) KeyGate(name string, now circuit.Instant) Gate {
	g := Gate{Config: m.keys.config, Terms: m.keys.terms}
	if !g.obey(m.keyLock(name, now), now) {
		g.Share, g.Measured = 1, g.Config.Automatic()
	}
	return g
}

// keyScriptGap returns the time that one script takes from a pod's part of an allowance,
// and how far ahead that may be spent.
func (m *Machine) keyScriptGap(perSecond time.Duration) (gap, burst time.Duration) {
	gap = time.Duration(max(1, m.reporter.totals.Pods)) * time.Second / perSecond
	return gap, max(keyBurst, minKeyBurst*gap)
}

// reserveKeyTurn returns when a routine request may go. It reports false, and reserves
// nothing, if too many are waiting.
func (m *Machine) reserveKeyTurn(now circuit.Instant) (circuit.Instant, bool) {
	gap, burst := m.keyScriptGap(routineKeyScripts)
	whole := max(m.keys.routineAt, now).Add(gap)
	turn := whole.Add(-burst)
	if turn.Sub(now) > longestTurnWait {
		return 0, false
	}
	m.keys.routineAt = whole
	return turn, true
}

// urgentKeyWait returns how long until a key may start a roll call or ask for a lease.
func (m *Machine) urgentKeyWait(now circuit.Instant) time.Duration {
	_, burst := m.keyScriptGap(urgentKeyScripts)
	return max(0, m.keys.urgentAt.Sub(now)-burst)
}

// mayPushKey reports whether there is allowance to spare for a push. The list of changes
// is only a second behind.
func (m *Machine) mayPushKey(now circuit.Instant) bool {
	_, burst := m.keyScriptGap(urgentKeyScripts)
	return m.keys.urgentAt.Sub(now) < burst/2
}

// chargeKeyRequest takes a request that had no turn from the other allowance.
func (m *Machine) chargeKeyRequest(r *Request, now circuit.Instant) {
	scripts, pods := int64(1), m.reporter.totals.Pods
	if r.Op == OpStartRollCall || r.Swap != nil && r.Swap.Push {
		scripts += pods / pushesPerScript
	}
	if r.Swap != nil && !r.Swap.Unlisted {
		scripts += pods / readsPerScript
	}
	gap, _ := m.keyScriptGap(urgentKeyScripts)
	m.keys.urgentAt = max(m.keys.urgentAt, now).Add(gap * time.Duration(scripts))
}
