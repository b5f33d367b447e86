package protocol

import (
	"strconv"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Urgency says which of a pod's connections a request should take, so that neither
// many routine reports nor one dead Cluster shard hold up a trip or a probe.
type Urgency uint8

// The values of Effects.Send.
const (
	Nothing Urgency = iota
	Routine
	Urgent
	Retry // the last request failed
)

// nextRequestAt returns when the pod next has something to send, or Never.
func (m *Machine) nextRequestAt() circuit.Instant {
	l := &m.link
	switch {
	case l.busy || l.state == closed:
		return circuit.Never
	case m.key != nil:
		return m.nextKeyRequestAt()
	case l.state == down || l.state == solo:
		return l.retryAt
	case m.hasUrgentRequest():
		return 0
	}
	return min(m.reportAt(), m.rollCall.nextPollAt())
}

func (m *Machine) hasUrgentRequest() bool {
	return m.resource.attached() && (m.hasSwap() || m.rollCall.hasRequest() || m.prober.hasRequest())
}

// claimConnection asks for a connection if a request is due.
func (m *Machine) claimConnection(now circuit.Instant) Urgency {
	if now < m.nextRequestAt() {
		return Nothing
	}
	if m.key != nil {
		urgency := m.claimKeyConnection(now)
		m.link.busy = urgency != Nothing
		return urgency
	}
	m.link.busy = true
	switch {
	case m.link.failures > 0:
		return Retry
	case m.hasUrgentRequest() || m.rollCall.phase != idle || m.reporter.early || m.mirror.State.Control.Alerted():
		return Urgent
	}
	return Routine
}

// NextRequest returns the request that Effects.Send asked for. It is built at the
// last moment, so that it has the latest calls in it. The caller must follow up with
// ApplyReply or Failed.
func (m *Machine) NextRequest(now circuit.Instant, meters Meters) *Request {
	m.advance(now)
	m.readMeters(now, meters)
	r := &Request{Client: m.settings.Client, Epoch: m.mirror.State.Last.Epoch, Query: Query{
		UID: m.resource.stored.UID, Revision: m.resource.stored.Revision, Token: m.mirror.Token,
		LockedGreen: m.resource.lockedGreen, Span: m.config().Span(), Expired: m.mirror.State.Probes.Expired(now),
	}}
	switch {
	case !m.sharing(): // a report finds out what has changed in the meantime
		m.buildReport(r, now)
	case m.rollCall.unanswered != 0 && !m.reporter.hasNews():
		r.Op, r.RollCall = OpAnswer, m.rollCall.takeUnanswered()
	case m.rollCall.unanswered != 0:
		m.buildReport(r, now)
	case m.hasSwap():
		r.Op, r.ID, r.Swap = OpSwap, m.newToken(), m.buildSwap(now)
	case m.rollCall.phase == starting:
		r.Op, r.ID = OpStartRollCall, m.newToken()
	case m.rollCall.phase == reading:
		r.Op, r.RollCall = OpReadFleet, m.rollCall.calledAt
	case now >= m.rollCall.nextPollAt():
		r.Op = OpCountAwaited
	default:
		m.buildReport(r, now)
	}
	if m.key != nil {
		m.addressToKey(r, now)
	}
	l := &m.link
	if l.sent, l.sentAt = r, now; r.Op != OpAnswer && r.Op != OpCountAwaited {
		l.budgetAt = max(l.budgetAt, now).Add(scriptGap)
	}
	return r
}

func (m *Machine) newToken() string { return strconv.FormatUint(m.newID(), 36) }

// hasSwap reports whether the pod wants the shared state changed. It keeps what it
// wants, not what it has sent, so losing a race or a reply only means trying again.
func (m *Machine) hasSwap() bool {
	return m.mirror.Behind || m.rollCall.verdict != nil || m.prober.verdict != nil || m.controller.next != nil
}

// buildSwap works out the next state from the newest one known.
func (m *Machine) buildSwap(now circuit.Instant) *Swap {
	shared, c, moment := m.mirror.State, m.config(), m.clock.moment(now)
	switch {
	case m.mirror.Behind:
		return m.mirror.Restore()
	case m.rollCall.verdict != nil:
		next, _ := shared.Trip(c, *m.rollCall.verdict, m.settings.Client, moment)
		return m.mirror.Transition(next)
	case m.prober.verdict != nil:
		verdict := m.prober.verdict
		shared.Probes = verdict.probes
		next, _ := shared.Conclude(verdict.config, verdict.latest, moment)
		swap := m.mirror.Transition(next)
		if next.Tripped() { // it gets no Event, and automatic ones come too often for status
			swap.Log, swap.Notify = false, !c.Recovery.Automatic() || verdict.latest.RetryAfter > 0
		}
		return swap
	}
	return m.controlSwap(now)
}
