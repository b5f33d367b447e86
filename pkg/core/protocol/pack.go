package protocol

import (
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/internal/sparse"
)

// Packed is a Machine at rest, in a quarter of its memory. Most of a Machine and its
// controllers is for incidents, and is zero until there is one.
type Packed struct {
	machine     sparse.Packed[Machine]
	own, shared sparse.Packed[circuit.Control]
	keys        *keyring // its parent's, if it is a key's
}

var (
	machineLayout = sparse.LayoutOf[Machine]()
	controlLayout = sparse.LayoutOf[circuit.Control]()
)

// atRest reports whether the next event is likely to be a long way off.
func (m *Machine) atRest(e *Effects, now circuit.Instant) bool {
	verdictDue := m.rollCall.heardAt != 0 && now.Sub(m.rollCall.heardAt) < RollCallLimit
	return e.Idle && !m.link.busy && !verdictDue && m.keys == nil && (e.Gate.Color == circuit.Green || m.key != nil)
}

// Pack moves the Machine into a Packed. The Machine must not be used again, so nothing
// may keep a pointer into it.
func (m *Machine) Pack() *Packed {
	if m.key != nil { // Follow brings it back
		m.resource = resource{lockedGreen: m.resource.lockedGreen}
	}
	own, shared := &m.local.state, &m.mirror.State
	p := &Packed{own: controlLayout.Pack(own.Control), shared: controlLayout.Pack(shared.Control)}
	own.Control, shared.Control = nil, nil
	if p.machine = machineLayout.Pack(m); m.key != nil {
		p.keys = m.key.parent.keys
		m.Discard()
	}
	return p
}

// Unpack returns the Machine as it was.
func (p *Packed) Unpack() *Machine {
	m := machineLayout.UnpackInto(p.keys.blankMachine(), p.machine)
	m.local.state.Control, m.mirror.State.Control = controlLayout.Unpack(p.own), controlLayout.Unpack(p.shared)
	return m
}

// Discard gives up a key's Machine, which must not be used again. Keys get and lose
// theirs at every event, so the next one takes its memory.
func (m *Machine) Discard() {
	m.key.parent.keys.spare = m
	*m = Machine{}
}

func (k *keyring) blankMachine() *Machine {
	if k == nil || k.spare == nil {
		return new(Machine)
	}
	m := k.spare
	k.spare = nil
	return m
}
