package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

const (
	// calmPace is the time between reports while calls go well, and heartbeat while
	// there are none. Both are stretched by up to a tenth.
	calmPace  = time.Second
	heartbeat = 10 * time.Second
	// A failure is reported early: earlyBurst at once, then one each earlyGap, or
	// more rarely in a fleet so large that Redis would get over fleetReports a second.
	earlyGap   = 250 * time.Millisecond
	earlyBurst = 4
	// redoAfter is the wait before a refused report is built again.
	redoAfter = 20 * time.Millisecond
)

// reporter decides when the pod reports, and keeps the totals that come back.
type reporter struct {
	seq uint64
	// dueAt is when a report goes out even with nothing new in it.
	dueAt circuit.Instant
	// changedAt is since when there has been something new, or Never. pacedAt is
	// the soonest that it goes out in calm times.
	changedAt, pacedAt circuit.Instant
	// agesAt is when a reported call next leaves the window.
	agesAt circuit.Instant
	// phase spreads the pods' reports over the pace of an alert.
	phase float64
	// early is whether there is bad news, and earlyAt when the allowance of early
	// reports is whole again.
	early   bool
	earlyAt circuit.Instant
	// polled is whether a reply is wanted for its totals, and notify whether the
	// next report has news for the operator.
	polled, notify bool
	// newBad and newFailures are the calls that have gone badly since the last report.
	newBad      bool
	newFailures int64

	// reported is the pod's part of totals, which were heard at totalsAt.
	reported circuit.Counts
	totals   Totals
	totalsAt circuit.Moment
}

func newReporter(now circuit.Instant, phase float64) reporter {
	return reporter{dueAt: now, changedAt: circuit.Never, agesAt: circuit.Never, phase: phase}
}

func (r *reporter) hasNews() bool      { return r.changedAt != circuit.Never }
func (r *reporter) earlyPending() bool { return r.early && r.hasNews() }

// want brings the next report forward to at.
func (r *reporter) want(at circuit.Instant) { r.dueAt = min(r.dueAt, at) }

// wantEarly is want, held to the allowance of early reports.
func (r *reporter) wantEarly(at circuit.Instant) {
	r.early = true
	r.want(max(at, r.earlyAllowedAt()))
}

func (r *reporter) earlyAllowedAt() circuit.Instant {
	return r.earlyAt.Add(-earlyGap * (earlyBurst - 1))
}

func (r *reporter) applyTotals(v *View) { r.totals, r.totalsAt = v.Totals, v.Now }

// hurry has what is new go out as an early report.
func (r *reporter) hurry() { r.early = true }

// notifyOperator has the next report ask the operator to read the breaker.
func (r *reporter) notifyOperator() { r.notify = true }

// changed notes that the pod's snapshot in Redis is out of date.
func (r *reporter) changed(at circuit.Instant) { r.changedAt = min(r.changedAt, at) }

func (r *reporter) windowAged(now circuit.Instant) {
	r.agesAt = circuit.Never
	r.changed(now)
}

func (r *reporter) wentBadly(failed, urgent bool) {
	r.newBad, r.early = true, r.early || urgent
	if failed {
		r.newFailures++
	}
}

// alerted keeps the pods from all reporting the moment that an alert begins.
func (r *reporter) alerted(now circuit.Instant) {
	if r.hasNews() {
		r.changedAt = now
	}
}

// repeat has the next report tell again what Redis may have lost, or never got.
// Traffic is not sent again, since it would be added twice.
func (r *reporter) repeat(own circuit.Counts, now circuit.Instant) {
	r.changed(now)
	r.newBad, r.newFailures = own.Failures+own.SlowCalls > 0, own.ConsecutiveFailures
}

// giveUp drops the wish to report. What was new goes with the next report.
func (r *reporter) giveUp() {
	r.dueAt, r.early, r.newBad, r.reported = circuit.Never, false, false, circuit.Counts{}
}

func (r *reporter) forget() {
	r.newBad, r.newFailures, r.reported, r.agesAt = false, 0, circuit.Counts{}, circuit.Never
	t := &r.totals
	*t = Totals{Pods: t.Pods, ManyNodes: t.ManyNodes, LastSuccess: t.LastSuccess, LastFailure: t.LastFailure, KeySuccess: t.KeySuccess}
}

// reportAt returns when the next report is due.
func (m *Machine) reportAt() circuit.Instant {
	r := &m.reporter
	if !m.resource.attached() {
		return r.dueAt
	}
	at, alerted := circuit.Never, m.mirror.State.Control.Alerted()
	switch {
	case r.hasNews() && alerted:
		// The controller compares periods, so each must hold one report of each pod.
		pace := m.pace()
		at = r.changedAt.Add(pace - (time.Duration(r.changedAt)+scale(pace, r.phase))%pace)
	case r.hasNews() || r.polled:
		at = r.pacedAt
	}
	if r.earlyPending() && (!alerted || !m.config().Automatic()) {
		at = min(at, r.earlyAllowedAt())
	}
	if m.prober.unreported {
		at = 0
	}
	if m.link.state == closing && r.notify {
		return 0
	}
	return max(min(at, r.dueAt), m.link.scriptAllowedAt())
}

// buildReport makes the request a report, or only a read if the pod has no resource
// or has yet to hear Redis's time.
func (m *Machine) buildReport(request *Request, now circuit.Instant) {
	r, l, c := &m.reporter, &m.local, m.config()
	request.RollCall = m.rollCall.takeUnanswered()
	if r.dueAt = circuit.Never; m.key == nil {
		r.dueAt = now.Add(scale(heartbeat, 1+m.chance()/10))
		request.Keys = new(KeyCursor)
	}
	if m.keys != nil {
		*request.Keys = m.keys.cursor
	}
	snapshot := l.window.Snapshot(c, now)
	snapshot.Node, snapshot.Workload, snapshot.LastCall = m.settings.Node, m.settings.Workload, l.lastCall
	snapshot.Gone = m.link.state == closing
	if !m.mirror.State.Tripped() && (m.key == nil || m.trippedByOwnCalls()) { // every pod sheds and ramps up a key by itself
		if snapshot.IsolatedAt = l.isolatedAt; l.state.Tripped() {
			snapshot.IsolatedRule = l.state.LastTrip.Cause.Rule
		}
	}
	if !m.resource.attached() || !m.clock.toRedis(&snapshot) {
		return
	}
	r.seq++
	report := &Report{
		Seq: r.seq, Snapshot: Snapshot{Snapshot: snapshot, Namespace: m.settings.Namespace, Clock: m.clock.verdict},
		Calling: l.lastCall != 0 && now.Sub(l.lastCall) < c.Span() && !snapshot.Gone,
		Early:   r.early && request.RollCall == 0 && !snapshot.Gone && !m.mirror.State.Control.Alerted(),
		Notify:  r.notify, NewBad: r.newBad, NewFailures: min(r.newFailures, snapshot.ConsecutiveFailures),
	}
	if r.newFailures > 0 {
		report.LastFailure = l.lastFailure
		report.LastFailure.At = snapshot.AsOf.Add(snapshot.Uncertainty - now.Sub(l.lastFailure.At))
	}
	if m.keys != nil && m.keys.blame.lastSuccess != 0 {
		report.KeySuccess = snapshot.AsOf.Add(-now.Sub(m.keys.blame.lastSuccess))
	}
	if m.keys != nil {
		report.IsolatedKeys = m.keys.isolated.report(now, snapshot.AsOf)
	}
	m.reportTraffic(report)
	if m.mirror.State.Tripped() {
		report.Probes = m.prober.report(c, now)
	}
	request.Report = report

	if r.early {
		r.earlyAt = max(r.earlyAt, now).Add(max(earlyGap, time.Duration(r.totals.Pods)*time.Second/fleetReports))
	}
	if r.hasNews() || r.polled { // a report with no calls in it does not end a quiet spell
		r.pacedAt = now.Add(scale(calmPace, 1+m.chance()/10))
	}
	r.changedAt, r.agesAt = circuit.Never, l.window.NextChange(c)
	r.early, r.polled, r.notify, r.newBad, r.newFailures = false, false, false, false, 0
	if m.mirror.State.Control.Alerted() && report.Traffic != (circuit.Traffic{}) {
		r.changedAt = now.Add(m.pace() / 4) // more calls will have come by the next turn
	}
}

// reported follows up a report.
func (m *Machine) reported(now circuit.Instant, request *Request, reply *Reply) {
	r, report := &m.reporter, request.Report
	if report == nil {
		m.link.allowRetry(now)
		r.want(now)
		return
	}
	// Redis counts a key's report in a Green that the pod had not heard of.
	sameEpoch := request.Epoch == m.mirror.State.Last.Epoch || m.key != nil && request.Epoch == 0 && !m.mirror.State.Tripped()
	sameCalls := sameEpoch && request.LockedGreen == m.resource.lockedGreen
	if !reply.Accepted {
		m.redo(now, report, sameCalls, reply.Totals.RollCallOpen)
		return
	}
	m.calls.counted = Counted{report.CallTotals, reply.Totals.Incidents, reply.Totals.Series}
	if m.rejoin(); sameCalls {
		r.reported = report.Counts
	}
	if m.key == nil || sameEpoch {
		m.probesReported(now, report.Probes, sameCalls && m.mirror.Current(&reply.View))
	}
	concern := m.stepFleet(&reply.View)
	m.considerRollCall(now, report.NewBad || report.Calls() > 0, concern)
}

// redo has a refused report built again.
func (m *Machine) redo(now circuit.Instant, report *Report, sameCalls, rollCallOpen bool) {
	r := &m.reporter
	if sameCalls {
		r.newBad, r.newFailures = r.newBad || report.NewBad, r.newFailures+report.NewFailures
		m.controller.sendAgain(report.Traffic)
	}
	wait := redoAfter
	if rollCallOpen { // the longer it has taken, the busier Redis is with its answers
		wait = min(max(wait, now.Sub(m.rollCall.heardAt)), earlyGap)
	}
	r.changed(now)
	r.notify, r.pacedAt = r.notify || report.Notify, max(r.pacedAt, now.Add(wait))
	m.link.allowRetry(now.Add(earlyGap))
	r.earlyAt = max(r.earlyAt, now.Add(wait+earlyGap*(earlyBurst-1)))
	r.wantEarly(now)
	if report.Probes != nil && m.mirror.State.Tripped() {
		m.prober.sendAgain()
	}
}

// Poll asks for fresh totals, at the pace of reports.
func (m *Machine) Poll() { m.reporter.polled = true }
