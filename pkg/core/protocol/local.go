package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// local is the pod's own breaker. It protects the pod when Redis is away, and
// isolates it when it alone is failing.
type local struct {
	state  circuit.State
	window circuit.Window
	// generation grows whenever the calls under way stop counting.
	generation uint64
	sustained  circuit.Sustained
	// isolatedAt is when the state began to reject calls, or zero while it admits all.
	isolatedAt  circuit.Instant
	lastCall    circuit.Instant
	lastFailure Failure
}

func (l *local) forget() {
	l.generation++
	l.window.Clear()
	l.sustained = circuit.Sustained{}
}

func (l *local) called(at circuit.Instant) { l.lastCall = max(l.lastCall, at) }

// takeOver carries on from the fleet's state, if that is the stricter.
func (l *local) takeOver(fleet *circuit.State) { l.state = l.state.TakeOver(fleet) }

func (l *local) nextChange(c *circuit.Config, now circuit.Instant) circuit.Instant {
	return min(l.state.NextChange(now), l.sustained.Due(c))
}

// Ending is how a call ended.
type Ending struct {
	Outcome circuit.Outcome
	// Slow is whether it took longer than SlowCallRate.SlowerThan. An ignored call is slow
	// only if its caller gave up on it.
	Slow bool
	// The rest describe a failure.
	Class              string
	Timeout, Throttled bool
	RetryAfter         time.Duration
}

func (e *Ending) bad() bool { return e.Outcome == circuit.Failure || e.Slow }

// Succeeded enters n successes of the current generation, of which the newest was
// no later than at. It needs no call of Effects before the next event.
func (m *Machine) Succeeded(n int64, at circuit.Instant) {
	l := &m.local
	l.window.Succeed(m.config(), n, at)
	l.called(at)
	m.controller.succeeded(n)
	m.calls.succeed(n, m.config().Span(), at)
	m.reporter.changed(at)
	if l.sustained.Since() != 0 {
		m.judgeLocal(at)
	}
}

// Ended enters one call that began under the given gate's generation. Plain
// successes go to Succeeded instead, unless the gate is Exact. It reports whether
// Effects must be called, which in a run of failures it mostly need not.
func (m *Machine) Ended(now circuit.Instant, generation uint64, e Ending) bool {
	if m.noteEnding(now, &e); generation != m.local.generation {
		m.calls.addRunToIncident() // the call was under way during one
		return false
	}
	quiet := m.reporter.earlyPending() && m.controller.lookAt != circuit.Never
	was, exact, since := m.local.generation, m.exact(now), m.local.sustained.Since()
	m.enter(now, &e)
	m.controller.count(&e, now)
	m.judgeLocal(now)
	if m.settings.CustomRules && e.bad() && m.mayTripLocally() {
		m.ask(aboutPod, m.local.window.Counts(m.config(), now))
	}
	quiet = quiet || m.link.state == closed && m.controller.lookAt != circuit.Never
	return !quiet || was != m.local.generation || exact != m.exact(now) || since != m.local.sustained.Since() || len(m.questions) > 0
}

// Observed enters a call that ran only because the breaker is in Observe mode. It
// shows in the counts, but like a rejected call it moves nothing.
func (m *Machine) Observed(now circuit.Instant, generation uint64, e Ending) {
	if m.noteEnding(now, &e); generation == m.local.generation {
		m.enter(now, &e)
	}
}

func (m *Machine) noteEnding(now circuit.Instant, e *Ending) {
	switch e.Outcome {
	case circuit.Success:
		m.calls.succeed(1, m.config().Span(), now)
	case circuit.Failure:
		m.local.lastFailure = Failure{now, e.Class, e.RetryAfter}
		m.calls.fail(now)
	}
}

// enter puts a call in the window.
func (m *Machine) enter(now circuit.Instant, e *Ending) {
	w, c := &m.local.window, m.config()
	switch {
	case e.Outcome == circuit.Success:
		w.Succeed(c, 1, now)
	case e.Outcome == circuit.Failure:
		w.Fail(c, now)
	case e.Slow:
		w.Cancel(c, now)
	}
	if e.Slow {
		w.Slow(c, now)
	}
	if m.local.called(now); e.bad() {
		m.noteTrouble(now)
	}
	m.reporter.changed(now)
	if e.bad() && !m.local.state.Tripped() { // an isolated pod's failed probes are no news
		m.reporter.wentBadly(e.Outcome == circuit.Failure, !m.resource.lockedGreen)
	}
}

func (m *Machine) mayTripLocally() bool {
	return !m.resource.lockedGreen && !m.local.state.Tripped()
}

// exact reports whether the next success could meet a rule, so that each must be judged.
func (m *Machine) exact(now circuit.Instant) bool {
	c := m.config()
	return c.Trip.SuccessCanTrip(m.local.window.Counts(c, now)) && m.mayTripLocally()
}

// judgeLocal trips the pod by itself if its own calls meet a listed rule.
func (m *Machine) judgeLocal(now circuit.Instant) {
	l, c := &m.local, m.config()
	rule, met := m.resource.rules.Met(l.window.Counts(c, now))
	if l.sustained.Update(c, met && m.mayTripLocally(), now) {
		m.tripLocal(circuit.Cause{Rule: rule}, now)
	}
}

func (m *Machine) tripLocal(cause circuit.Cause, now circuit.Instant) {
	l := &m.local
	cause.Counts = l.window.Counts(m.config(), now)
	cause.LastFailure, cause.RetryAfter = l.lastFailure.Class, l.lastFailure.RetryAfter
	next, _ := l.state.Trip(m.config(), cause, m.settings.Client, m.clock.moment(now))
	m.noteTrouble(now)
	m.moveLocal(next, now)
}

// moveLocal takes a step of the pod's own state.
func (m *Machine) moveLocal(next circuit.State, now circuit.Instant) {
	l := &m.local
	transition := next.Last.Epoch != l.state.Last.Epoch
	if l.state = next; !transition {
		return
	}
	l.generation++
	l.sustained = circuit.Sustained{}
	if !next.Tripped() {
		if l.window.Clear(); m.key != nil {
			m.endRejections(now)
		}
	}
	m.controller.forget(now)
	m.announcer.note(&next.Last, false)
	if next.Last.Kind != circuit.RecoveryFailed {
		m.rollCall.setSuspect(next.Tripped())
		m.reporter.want(now)
	}
}

// replaceLocal gives way to a transition of the shared state.
func (m *Machine) replaceLocal(by circuit.Transition, now circuit.Instant) {
	m.local.state = m.local.state.Cleared()
	m.rollCall.setSuspect(false)
	m.announcer.note(&by, true)
	if m.forgetCalls(now); m.key != nil {
		m.reporter.giveUp()
		m.endRejections(now)
	}
}

// noteIsolation tells the fleet when the pod begins or ceases to reject calls by itself.
func (m *Machine) noteIsolation(now circuit.Instant) {
	l := &m.local
	if rejecting := l.state.Share(now) < 1; rejecting != (l.isolatedAt != 0) {
		if l.isolatedAt = 0; rejecting {
			l.isolatedAt = now
		}
		if !m.mirror.State.Tripped() && m.key == nil {
			m.reporter.notifyOperator()
			m.reporter.changed(now)
			m.reporter.wantEarly(now)
		}
	}
}

// Force puts the pod's own state in a color, for tests of programs.
func (m *Machine) Force(now circuit.Instant, color circuit.Color) {
	moment, client := m.clock.moment(now), m.settings.Client
	next, _ := m.local.state.Reset(m.newToken(), client, moment)
	if color != circuit.Green {
		next, _ = next.Trip(m.config(), circuit.Cause{Rule: "Forced"}, client, moment)
	}
	if color == circuit.Yellow {
		next.WaitEnds = now
	}
	m.moveLocal(next, now)
}
