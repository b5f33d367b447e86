package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

const (
	// soloAfter is how long Redis may be silent before the pod's own state takes
	// over from the shared one.
	soloAfter = 2 * time.Second
	// A pod may run scriptBurst scripts for a breaker at once, and then one each
	// scriptGap. What cannot wait still runs, and the rest waits the longer.
	scriptGap   = 95 * time.Millisecond
	scriptBurst = 10
)

// linkState is how the pod stands with Redis.
type linkState uint8

const (
	up      linkState = iota // the last request worked
	down                     // requests fail, and the last shared state still holds
	solo                     // they have failed for so long that the pod's own state has taken over
	closing                  // the pod is sending its last report
	closed                   // it will send nothing more, or has no Redis
)

// link is the pod's connection to Redis, as one breaker sees it.
type link struct {
	state linkState
	// busy is set from Effects.Send until the reply, and sent is then the request.
	busy   bool
	sent   *Request
	sentAt circuit.Instant
	// budgetAt is when the allowance of scripts is whole again.
	budgetAt circuit.Instant

	// The rest are for the states down and solo.
	failures   int
	fault      Fault
	downSince  circuit.Instant
	retryAt    circuit.Instant
	soloJitter float64
}

// scriptAllowedAt returns when the allowance next has a script in it.
func (l *link) scriptAllowedAt() circuit.Instant {
	return l.budgetAt.Add(-scriptGap * (scriptBurst - 1))
}

// rollCallWait returns how long until the allowance has room for a roll call, which
// may overdraw it a little so that reports cannot crowd it out.
func (m *Machine) rollCallWait(now circuit.Instant) time.Duration {
	wait := max(0, m.link.scriptAllowedAt().Sub(now)-2*scriptGap)
	if m.key != nil {
		return max(wait, m.keyRollCallWait(now))
	}
	return wait
}

// Backoff returns how long to wait after so many failures in a row: 250 ms, doubling
// to 4 s. A jitter from 0 to 1 takes off up to half, so that a fleet does not
// return at once.
func Backoff(failures int, jitter float64) time.Duration {
	return scale(250*time.Millisecond<<min(max(failures, 1)-1, 4), 1-jitter/2)
}

// sharing reports whether the pod has a resource and Redis is answering.
func (m *Machine) sharing() bool {
	return m.resource.attached() && (m.link.state == up || m.link.state == closing)
}

// Failed is called in place of ApplyReply when a request came to nothing.
func (m *Machine) Failed(now circuit.Instant, fault Fault) {
	l := &m.link
	l.busy, l.sent = false, nil
	l.failures++
	l.retryAt = now.Add(Backoff(l.failures, m.chance()))
	m.reporter.repeat(m.local.window.Counts(m.config(), now), now)
	m.reporter.notifyOperator()
	m.rollCall.abandon()
	m.prober.stopAsking()
	switch l.state {
	case up:
		l.state, l.fault, l.downSince, l.soloJitter = down, fault, l.sentAt, m.chance()
		m.notice(Notice{Kind: WentAlone, Fault: fault})
	case closing:
		m.Detach(now)
	}
}

// rejoin notes that Redis works for this breaker.
func (m *Machine) rejoin() {
	if l := &m.link; l.state == down || l.state == solo {
		m.notice(Notice{Kind: Rejoined, Fault: l.fault})
		l.state, l.failures, l.fault = up, 0, Fault{}
	}
}

// soloAt returns when the pod's own state takes over, or Never. The jitter keeps a
// fleet that has lost Redis from probing all at once.
func (m *Machine) soloAt() circuit.Instant {
	l, shared := &m.link, &m.mirror.State
	switch {
	case l.state != down:
		return circuit.Never
	case shared.Tripped():
		return max(l.downSince.Add(soloAfter), shared.WaitEnds).Add(scale(min(time.Second, shared.Last.CoolOff/2), l.soloJitter))
	}
	return l.downSince.Add(soloAfter)
}

func (m *Machine) goSolo(now circuit.Instant) {
	m.link.state = solo
	m.takeOver(now)
}

// takeOver has the pod's own state carry on from the shared one.
func (m *Machine) takeOver(now circuit.Instant) {
	wasTripped := m.local.state.Tripped()
	m.local.takeOver(&m.mirror.State)
	if running := m.prober.handOver(); !wasTripped {
		for _, id := range running {
			m.local.state, _ = m.local.state.Acquire(m.config(), id, now)
		}
	}
}

// Close begins the last report, which also frees the pod's leases.
func (m *Machine) Close(now circuit.Instant) {
	if !m.sharing() || m.key != nil && m.quiet() && len(m.prober.claims) == 0 {
		m.Detach(now)
		return
	}
	m.link.state = closing
	m.prober.dropUnfinished()
	m.reporter.notifyOperator()
	m.reporter.want(now)
}

// saidGoodbye reports whether a closing pod has sent its last report, and has seen
// through whatever that led to.
func (m *Machine) saidGoodbye() bool {
	return m.link.state == closing && !m.link.busy && !m.reporter.notify && m.rollCall.phase == idle && !m.hasSwap()
}

// Closed reports whether the pod has nothing more to send, ever.
func (m *Machine) Closed() bool { return m.link.state == closed }

// Detach leaves the breaker to run alone for good.
func (m *Machine) Detach(now circuit.Instant) {
	if m.link.state != solo && m.link.state != closed {
		m.takeOver(now)
	}
	m.link.state = closed
}

// allowRetry sets when a link that has failed may next try Redis.
func (l *link) allowRetry(at circuit.Instant) { l.retryAt = at }
