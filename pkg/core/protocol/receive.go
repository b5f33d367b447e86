package protocol

import "github.com/signalbox-dev/signalbox/pkg/core/circuit"

var (
	outdated = Fault{"data in Redis is from before the resource was made; the operator will write it again", true}
	readOnly = Fault{"the config in Redis has an older format; upgrade the operator", true}
)

// ApplyReply takes in the reply to the request under way.
func (m *Machine) ApplyReply(now circuit.Instant, reply *Reply) {
	request := m.link.sent
	if request == nil { // the key has been cleared since
		m.link.busy = false
		return
	}
	if m.link.state != closed && request.Op < OpAnswer {
		if m.key != nil && reply.Presence != Absent && reply.Config.UID != m.resource.stored.UID {
			m.Failed(now, Fault{}) // its parent is about to find out why
			return
		}
		if reply.predates(&m.resource.stored) {
			m.Failed(now, outdated)
			return
		}
		if m.applyView(now, request, &reply.View); reply.Config.ReadOnly {
			m.Failed(now, readOnly)
			return
		}
	}
	m.link.busy, m.link.sent = false, nil
	switch {
	case m.link.state == closed:
	case !m.resource.attached():
		m.rejoin()
	case request.UID != m.resource.stored.UID:
		m.reporter.want(now) // the request was about no resource, or another
		m.link.allowRetry(now)
	case request.Op == OpReport:
		m.reported(now, request, reply)
	case request.Op == OpSwap:
		m.swapped(now, reply)
	default:
		m.advanceRollCall(now, request, reply)
	}
}

// applyView takes in the config, the state and the totals that every script returns.
func (m *Machine) applyView(now circuit.Instant, request *Request, v *View) {
	catchingUp, asked := !m.sharing(), request.Token
	m.clock.observe(m.link.sentAt, v.Now)
	if m.key == nil && m.applyConfig(v, now) {
		asked = ""
	}
	if !m.resource.attached() {
		m.applyWithoutResource(v)
		return
	}
	was := m.mirror.State
	if m.key != nil && m.mirror.Token == asked {
		m.forgetExpired(v.Stored)
		asked = m.mirror.Token
	}
	if m.key == nil || v.Stored.Token != "" || m.mirror.State.Tripped() { // a key needs no state to be Green
		m.mirror.ApplyReply(v.Stored, asked)
	}
	m.applyState(now, &was, catchingUp)
	if m.advance(now); m.mirror.Current(v) {
		m.mirror.ApplyProbes(v, m.mirror.State.ProbeTimeout(m.config()))
		if request.LockedGreen == m.resource.lockedGreen {
			m.reporter.applyTotals(v)
		}
		if m.key == nil {
			m.applyKeyPage(now, request.Keys, &v.Keys)
		}
	}
	if m.key != nil {
		m.noteKeySeries(now, v.Keys.Next.Series)
	}
}

// ApplyPush takes in a state that Redis has pushed.
func (m *Machine) ApplyPush(now circuit.Instant, uid string, stored Stored) {
	if m.link.state != closed && m.resource.attached() && uid == m.resource.stored.UID {
		was := m.mirror.State
		m.mirror.ApplyPush(stored)
		m.applyState(now, &was, !m.sharing())
	}
}

// Refresh has the pod read again at once, because the config has changed or a push
// may have been missed.
func (m *Machine) Refresh(now circuit.Instant) {
	m.rereadKeys()
	m.link.allowRetry(now)
	m.reporter.want(now)
}

// applyState acts on the difference between the mirror and what it was.
func (m *Machine) applyState(now circuit.Instant, was *circuit.State, catchingUp bool) {
	shared := &m.mirror.State
	if shared.Version != was.Version {
		m.controller.dropStep() // another pod has taken that step
	}
	if shared.Control.Alerted() && !was.Control.Alerted() {
		m.reporter.alerted(now)
	}
	if sameEpoch(shared, was) {
		return
	}
	waiting := m.prober.waiting()
	if m.beginEpoch(); m.key != nil && shared.Probing(now) {
		m.prober.claims = waiting // pods often hear of a key's failed probe only by asking for the next
	}
	if shared.ResetID != was.ResetID && was.Last.Epoch != 0 {
		m.clearKeys(circuit.Reset)
	}
	if !m.supersedesLocal(now, was, catchingUp) {
		if m.key == nil || was.Last.Epoch != 0 {
			m.reporter.repeat(m.local.window.Counts(m.config(), now), now) // its calls still count
		}
		return
	}
	// Callers have already been told when this pod's own cool-off ends.
	if own := &m.local.state; own.Last.Kind == circuit.Tripped && shared.Last.Kind == circuit.Tripped && own.WaitEnds > now &&
		own.WaitEnds < shared.WaitEnds && shared.WaitEnds.Sub(own.WaitEnds) <= circuit.IsolationDelay {
		shared.WaitEnds = own.WaitEnds
	}
	offered := m.controller.rejectionRate(now)
	if m.replaceLocal(shared.Last, now); m.key != nil && was.Tripped() && shared.Last.Kind == circuit.Recovered {
		m.local.state = m.local.state.RampUp(m.config(), was, circuit.ProbeResult{Offered: offered})
	}
}

// beginEpoch drops what the pod wanted of the shared state's last epoch.
func (m *Machine) beginEpoch() {
	m.rollCall.beginEpoch()
	m.prober.beginEpoch()
	m.controller.dropStep()
	if m.link.state == solo {
		m.link.state = down
	}
}

// supersedesLocal reports whether a new shared epoch replaces the pod's own state.
// A Green does only if a probe or a person made it, and not when it was merely
// written again after a loss of data.
func (m *Machine) supersedesLocal(now circuit.Instant, was *circuit.State, catchingUp bool) bool {
	shared, own := &m.mirror.State, &m.local.state
	if m.key != nil && !shared.Tripped() && !was.Tripped() {
		return m.supersedesKey(now)
	}
	if !shared.Tripped() && !was.Tripped() && shared.Trips <= was.Trips && shared.ResetID == was.ResetID {
		return false
	}
	if catchingUp && own.Tripped() { // it may be news only to this pod
		wentRed := own.WaitEnds.Add(-own.Last.CoolOff)
		return shared.Last.Time.After(m.clock.moment(now).WallAt(wentRed))
	}
	return true
}

// swapped follows up a swap. The view has already brought the state that stands.
func (m *Machine) swapped(now circuit.Instant, reply *Reply) {
	if reply.KeyWasReset {
		m.clearKey(circuit.Reset, now)
	}
	if reply.Accepted && m.mirror.State.Control.Alerted() {
		// The controller steps on replies, so one must come even if the calls stop.
		m.reporter.want(now.Add(3 * m.pace()))
	}
	if reply.Accepted && m.mirror.State.Control.Limiting() && m.mirror.State.Control.Last.At == 0 {
		m.stepFleet(&reply.View) // a ramp needs its first reading
	}
}
