package protocol

import (
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// The list of changes has only the keys that the fleet has tripped. A pod also rejects
// calls of keys that it sheds, ramps up or has tripped by itself. So that status can
// show those, the pod names a few in the reports of their parent. No decision reads them.

const (
	// MaxIsolatedKeys is the most keys in one snapshot. Their names have at most
	// circuit.MaxKeyLength bytes between them.
	MaxIsolatedKeys = 5
	// IsolatedKeyMemory is how long a key is named after it last rejected a call, unless it recovers first.
	IsolatedKeyMemory = 10 * time.Second
)

// IsolatedKey is a key whose calls a pod rejects, though Redis has no trip of it.
type IsolatedKey struct {
	Key string
	// Rule is the rule that tripped, or the reason for shedding.
	Rule    string
	Tripped bool
	// RejectedAt is when the pod last found that it had rejected one. In a Snapshot it
	// is on Redis's clock.
	RejectedAt circuit.Instant
}

// isolatedKeys is those that a pod names.
type isolatedKeys []IsolatedKey

// forget reports whether the key was named.
func (keys *isolatedKeys) forget(name string) bool {
	n := len(*keys)
	*keys = slices.DeleteFunc(*keys, func(k IsolatedKey) bool { return k.Key == name })
	return len(*keys) < n
}

func (keys *isolatedKeys) forgetOlder(age time.Duration, now circuit.Instant) {
	*keys = slices.DeleteFunc(*keys, func(k IsolatedKey) bool { return now.Sub(k.RejectedAt) >= age })
}

func (keys *isolatedKeys) hasRoomFor(name string) bool {
	size := len(name)
	for _, k := range *keys {
		size += len(k.Key)
	}
	return len(*keys) < MaxIsolatedKeys && size <= circuit.MaxKeyLength
}

// add names a key if there is room. Keys that go on rejecting keep their places, so that
// status is steady. The others give way well before they would be forgotten, so that
// some key is named for as long as any rejects.
func (keys *isolatedKeys) add(k IsolatedKey) {
	if keys.forget(k.Key); !keys.hasRoomFor(k.Key) {
		keys.forgetOlder(IsolatedKeyMemory/2, k.RejectedAt)
	}
	if keys.hasRoomFor(k.Key) {
		*keys = append(*keys, k)
	}
}

// noteRejections tells a key's parent that the key has rejected calls, unless the
// operator knows why already.
func (m *Machine) noteRejections(now circuit.Instant) {
	state, parent := m.governing(now), m.key.parent
	if state.Share(now) == 1 || m.resource.lock.Active(now) != nil || m.mirror.State.Tripped() && !m.mirror.Behind {
		return
	}
	keys := &parent.keys.isolated
	if keys.forgetOlder(IsolatedKeyMemory, now); len(*keys) == 0 {
		parent.reporter.notifyOperator()
	}
	keys.add(IsolatedKey{Key: m.key.name, Rule: ruleOf(state), Tripped: state.Tripped(), RejectedAt: now})
	parent.reporter.changed(now)
}

// endRejections tells a key's parent that the key's own state has recovered, or given way to the fleet's.
func (m *Machine) endRejections(now circuit.Instant) {
	if parent := m.key.parent; parent.keys.isolated.forget(m.key.name) {
		parent.reporter.notifyOperator()
		parent.reporter.changed(now)
	}
}

// report returns the keys for a snapshot that is taken now, which is asOf on Redis's clock.
func (keys *isolatedKeys) report(now, asOf circuit.Instant) (named []IsolatedKey) {
	keys.forgetOlder(IsolatedKeyMemory, now)
	for _, k := range *keys {
		k.RejectedAt = asOf.Add(k.RejectedAt.Sub(now))
		named = append(named, k)
	}
	return named
}
