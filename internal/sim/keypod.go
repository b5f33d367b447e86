package sim

import (
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// podKeys is what a Pod has as a breaker with keys, or as one of them. As in package
// breaker, a key has a machine only while it is not healthy.
type podKeys struct {
	// keys is in the order in which they were made.
	keys   []*Pod
	byName map[string]*Pod
	terms  uint64
	// succeeded is whether a key's call has since the last event.
	succeeded bool

	// The rest are a key's.
	parent  *Pod
	name    string
	history circuit.Successes
}

// For returns one of the breaker's keys.
func (p *Pod) For(name string) *Pod {
	if p.byName == nil {
		p.byName = make(map[string]*Pod)
		p.machine.UseKeys(p.stopwatch())
	}
	if p.byName[name] == nil {
		key := &Pod{process: p.process, timerAt: circuit.Never, podKeys: podKeys{parent: p, name: name}}
		key.gate = p.machine.KeyGate(name, p.stopwatch())
		p.keys, p.byName[name] = append(p.keys, key), key
	}
	return p.byName[name]
}

func (p *Pod) root() *Pod {
	if p.parent != nil {
		return p.parent
	}
	return p
}

// enterKey makes a key's machine ready for an event.
func (p *Pod) enterKey(now circuit.Instant) {
	parent := p.parent
	if p.machine == nil {
		p.machine = parent.machine.NewKey(p.name, &p.history, p.meters, now)
	}
	parent.tellKeySuccesses(now)
	p.machine.Follow(now)
}

func (p *Pod) tellKeySuccesses(now circuit.Instant) {
	p.machine.KeysSucceeded(now, p.succeeded)
	p.succeeded = false
}

// keyEnded tells a key's parent of one of its calls.
func (p *Pod) keyEnded(outcome circuit.Outcome) {
	if parent := p.parent; parent != nil {
		parent.meters.Keys.Ended++
		parent.succeeded = parent.succeeded || outcome == circuit.Success
		parent.wake()
	}
}

// leaveKey drops the machine of a key that is healthy.
func (p *Pod) leaveKey(now circuit.Instant) {
	if history, healthy := p.machine.Healthy(now); healthy && !p.machine.Watching(now, protocol.BusyKeyCalls) && len(p.waiters) == 0 {
		p.machine.Discard()
		p.machine, p.history, p.timerAt, p.idle = nil, history, circuit.Never, false
		p.gate = p.parent.machine.KeyGate(p.name, now)
	}
}

// followKeys acts on what a breaker's machine has to say of its keys.
func (p *Pod) followKeys(e *protocol.Effects) {
	for _, change := range e.KeyChanges {
		key := p.For(change.Key)
		key.handle(func(now circuit.Instant) { key.machine.ApplyKeyChange(now, change.Stored) })
	}
	if e.KeyTerms != p.terms {
		p.terms = e.KeyTerms
		for _, key := range p.keys {
			key.handle(func(circuit.Instant) {})
		}
	}
}

// applyKeyPush takes in a push about a key.
func (p *Pod) applyKeyPush(push Push) {
	if push.state != nil {
		p.handle(func(now circuit.Instant) {
			p.machine.ApplyKeyPush(now, push.UID, push.Series, protocol.KeyChange{Key: *push.Key, Stored: push.state.heard(push.state.at, now)})
		})
	} else if key := p.byName[*push.Key]; key != nil {
		key.handle(func(now circuit.Instant) { key.machine.KeyRollCalled(now, push.UID, push.KeyRollCall) })
	}
}

// metadata is Machine.Metadata for a breaker or a key.
func (p *Pod) metadata() (m circuit.Metadata) {
	if p.parent == nil {
		return p.machine.Metadata(p.stopwatch())
	}
	p.handle(func(now circuit.Instant) { m = p.machine.Metadata(now) })
	return m
}
