package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

const (
	// RollCallLimit is the longest that a roll call waits for answers.
	RollCallLimit = 500 * time.Millisecond
	// minPoll is the least time between two counts of the pods awaited. It grows to
	// a twentieth of the time that the roll call has taken.
	minPoll = 250 * time.Microsecond
	// retryRollCall is the least wait after a roll call could not be started.
	retryRollCall = 50 * time.Millisecond
)

type rollCallPhase uint8

const (
	idle     rollCallPhase = iota
	starting               // Redis is to ask every pod to report
	waiting                // answers are coming in
	reading                // all are in, or the time is up
)

// rollCall turns a suspicion into a verdict. Failures are reported sooner than
// successes, so the totals alone would trip on a few early failures. Before the
// fleet trips or sheds, every pod is asked to report, and their snapshots are judged.
type rollCall struct {
	phase rollCallPhase
	// suspect is whether this pod has tripped by itself since it last took part in one.
	suspect bool
	// postponed is whether it wanted one and had to wait.
	postponed bool
	// sustained times a listed rule that the fleet has met, for Trip.For.
	sustained circuit.Sustained
	// verdict is a trip that has been decided, and has yet to be written.
	verdict *circuit.Cause

	// These are of the pod's own roll call. calledAt is on Redis's clock.
	calledAt, began, pollAt circuit.Instant

	// heard is the last roll call that reached this pod, at heardAt. It is also in
	// unanswered until the answer has been sent.
	heard, heardAt, unanswered circuit.Instant
}

func (r *rollCall) setSuspect(tripped bool) { r.suspect = tripped }

func (r *rollCall) hasRequest() bool {
	return r.unanswered != 0 || r.phase == starting || r.phase == reading
}

func (r *rollCall) nextPollAt() circuit.Instant {
	if r.phase != waiting {
		return circuit.Never
	}
	return r.pollAt
}

func (r *rollCall) takeUnanswered() (calledAt circuit.Instant) {
	calledAt, r.unanswered = r.unanswered, 0
	return calledAt
}

func (r *rollCall) beginEpoch() {
	r.phase, r.postponed, r.sustained, r.verdict = idle, false, circuit.Sustained{}, nil
}

// abandon drops a roll call or a verdict that would be stale by the time Redis is back.
func (r *rollCall) abandon() {
	r.suspect = r.suspect || r.phase != idle || r.verdict != nil
	r.phase, r.verdict = idle, nil
}

// RollCalled takes in the push that asks the pod to report at once.
func (m *Machine) RollCalled(now circuit.Instant, uid string, calledAt circuit.Instant) {
	r := &m.rollCall
	if !m.resource.attached() || uid != m.resource.stored.UID || calledAt == r.heard {
		return
	}
	r.heard, r.heardAt, r.unanswered = calledAt, now, calledAt
	if m.key != nil { // nobody counts a key's answers, so "nothing new" would not do
		m.reporter.changed(now)
	}
	m.link.allowRetry(now)
	// Another pod's verdict will do, unless this one has rules that it may lack.
	if r.phase != idle || !m.settings.CustomRules {
		r.suspect = false
	}
}

// considerRollCall starts one if the totals just heard give cause. Only a pod that
// has calls in them, or is already involved, looks at them.
func (m *Machine) considerRollCall(now circuit.Instant, hasCalls bool, concern circuit.Concern) {
	r, totals, c := &m.rollCall, &m.reporter.totals, m.config()
	if r.phase != idle || r.verdict != nil || m.resource.lockedGreen || m.mirror.State.Tripped() {
		return
	}
	involved := hasCalls || r.postponed || m.local.isolatedAt != 0
	r.postponed = false
	pooled := totals.Pooled()
	_, met := m.resource.rules.Met(pooled)
	met = met || m.key != nil && m.keyMayTrip(pooled, now)
	if since := r.sustained.Since(); since != 0 {
		_, metWithoutStreak := m.resource.rules.Met(circuit.Counts{Successes: pooled.Successes, Failures: pooled.Failures, SlowCalls: pooled.SlowCalls, Cancelled: pooled.Cancelled})
		unbroken := m.clock.fromRedis(totals.LastSuccess, now) < since
		if r.sustained.Update(c, metWithoutStreak || met && unbroken, now) {
			m.requestRollCall(now)
			return
		}
		if r.sustained.Since() != 0 && !r.suspect {
			m.reporter.want(min(r.sustained.Due(c), now.Add(earlyGap)))
			return
		}
	}
	switch {
	case r.suspect:
		m.requestRollCall(now)
	case totals.RollCallOpen: // the pod that started it follows it up
	case concern != "" && totals.RollCallWait+m.rollCallWait(now) == 0:
		r.phase = starting
	case !involved || !totals.Unjudged:
	case met || totals.Isolated > 0 && totals.Isolated >= totals.Calling:
		m.requestRollCall(now)
	case m.settings.CustomRules:
		m.ask(aboutTotals, pooled)
	}
}

// requestRollCall starts one, or looks again when that will be allowed.
func (m *Machine) requestRollCall(now circuit.Instant) {
	r, totals := &m.rollCall, &m.reporter.totals
	switch wait := max(totals.RollCallWait, m.rollCallWait(now)); {
	case r.phase != idle || !m.sharing():
	case totals.RollCallOpen || wait > 0:
		m.postponeRollCall(now, wait)
	default:
		r.phase = starting
	}
}

func (m *Machine) postponeRollCall(now circuit.Instant, wait time.Duration) {
	m.rollCall.phase, m.rollCall.postponed = idle, true
	m.reporter.wantEarly(now.Add(max(wait, retryRollCall)))
}

// advanceRollCall takes in the reply to one of a roll call's requests.
func (m *Machine) advanceRollCall(now circuit.Instant, request *Request, reply *Reply) {
	r := &m.rollCall
	switch {
	case request.Op == OpAnswer:
		if !reply.Accepted { // Redis was not waiting for this pod, so may have no snapshot of it
			m.reporter.wantEarly(now)
		}
	case r.phase == idle: // a transition has come between
	case request.Op == OpCountAwaited:
		r.await(now, reply.Awaited, m.link.sentAt)
	case !reply.Accepted:
		m.postponeRollCall(now, reply.Totals.RollCallWait)
	case request.Op == OpStartRollCall:
		m.RollCalled(now, request.UID, reply.RollCall) // the pod's own subscription may be down
		r.calledAt, r.began, r.suspect = reply.RollCall, now, false
		if r.await(now, reply.Awaited, now); reply.Unlisted {
			r.phase, r.pollAt = waiting, now.Add(RollCallLimit)
		}
	default:
		r.phase = idle
		if m.mirror.Current(&reply.View) && !m.resource.lockedGreen {
			m.judgeFleet(now, reply)
		}
		m.considerRollCall(now, true, "")
	}
}

// await goes on waiting, unless a count taken at the given time ends the wait.
func (r *rollCall) await(now circuit.Instant, awaited int64, countedAt circuit.Instant) {
	r.phase, r.pollAt = waiting, now.Add(max(minPoll, now.Sub(r.began)/20))
	if awaited == 0 || countedAt.Sub(r.began) >= RollCallLimit {
		r.phase = reading
	}
}

// judgeFleet reaches the verdict of a roll call.
func (m *Machine) judgeFleet(now circuit.Instant, reply *Reply) {
	c, fleet := m.config(), reply.Fleet(m.rollCall.calledAt)
	if m.key != nil {
		fleet.DropSilent()
	}
	cause, trips := fleet.Judge(c, m.resource.rules)
	trips = m.rollCall.sustained.Update(c, trips, now)
	switch {
	case trips:
	case !c.Keyed:
		cause, trips = m.judgeConcern(&fleet, &reply.View)
	case c.Automatic():
		cause, trips = fleet.Dead(c)
	}
	if !trips {
		cause, trips = fleet.AllIsolated(c)
	}
	if trips {
		m.decideTrip(cause, now)
	} else if m.settings.CustomRules {
		for _, counts := range fleet.Candidates(c) {
			m.ask(aboutFleet, counts)
		}
	}
}

func (m *Machine) decideTrip(cause circuit.Cause, now circuit.Instant) {
	if m.sharing() && !m.mirror.State.Tripped() && !m.resource.lockedGreen && (m.key == nil || m.mayTripKey(now)) {
		last := m.reporter.totals.LastFailure
		if cause.Failures+cause.ConsecutiveFailures > 0 {
			cause.LastFailure, cause.RetryAfter = last.Class, last.RetryAfter
		}
		m.rollCall.verdict = &cause
	}
}
