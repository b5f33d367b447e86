package controllers

import (
	"math"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

const (
	// The least time between two writes of traffic, or of an incident's counts.
	calmFiguresGap, incidentFiguresGap = time.Minute, 10 * time.Second
	// Pods report about once a second, so a shorter period than minPeriod would be too
	// rough. In calm times a period goes on until it has enoughCalls, or up to maxPeriod.
	minPeriod, maxPeriod = 9 * time.Second, time.Minute
	enoughCalls          = 100
	// Traffic has changed much if its rate has moved by rateChange of the larger one, or
	// its failures by failureChange of all calls, and by more deviations than chance gives.
	rateChange, failureChange, trafficDeviations = 0.3, 0.03, 4
)

// period is the fleet's calls over a stretch of time. The zero value is none.
type period struct{ seconds, offered, ran, failed float64 }

// meter measures traffic from Redis's running totals.
type meter struct {
	// The period under way began at this time, with these totals.
	began  circuit.Instant
	calls  protocol.CallTotals
	series int64
	// No period spans the arrival of the first client.
	attached bool
	// The start or end of trouble begins a period afresh, unless that is how it began:
	// a breaker that flaps would never finish one. troubled is whether it has had any.
	troubled, beganAtChange bool

	last period
}

// update takes a reading of the totals.
func (m *meter) update(seen *observation) {
	now, calls, was := seen.now.Mono, seen.totals.Calls, m.calls
	next := meter{began: now, calls: calls, series: seen.totals.Series, troubled: seen.troubled() || seen.lock != nil, attached: len(seen.fleet.pods) > 0}
	if m.began == 0 || next.attached && (!m.attached || next.series != m.series) ||
		calls.Admitted < was.Admitted || calls.Failed < was.Failed || calls.AllRejected() < was.AllRejected() {
		*m = next
		return
	}
	if next.troubled != m.troubled && !m.beganAtChange {
		next.beganAtChange = true
		*m = next
		return
	}
	m.troubled = m.troubled || next.troubled
	elapsed := now.Sub(m.began)
	p := period{seconds: elapsed.Seconds(), ran: float64(calls.Admitted - was.Admitted), failed: float64(calls.Failed - was.Failed)}
	if p.offered = p.ran; !seen.spec.Observe || seen.lock != nil { // else the rejected calls ran too
		p.offered += float64(calls.AllRejected() - was.AllRejected())
	}
	if elapsed >= maxPeriod || elapsed >= minPeriod && (m.troubled || p.offered >= enoughCalls) {
		*m, m.last = next, p
	}
}

// traffic shows the last period, if it differs much from what is shown. It needs
// the incidents to be up to date.
func (w *statusWriter) traffic(seen *observation) {
	p, shown := seen.traffic, w.Traffic
	if p.seconds == 0 || shown == nil && p.offered == 0 {
		return
	}
	next := &v1alpha1.Traffic{CallsPerSecond: twoDigits(p.offered / p.seconds), Time: *stamp(seen.now.Wall)}
	if p.ran > 0 {
		next.FailurePercent = int32(math.Round(100 * min(1, p.failed/p.ran)))
	}
	if shown == nil {
		w.Traffic = next
		return
	}
	gap := calmFiguresGap
	// What was measured in an incident does not outlast it by a whole minute. A period that
	// spans its end is over at the first poll after minPeriod.
	if len(w.Incidents) > 0 && (w.openIncident() != nil || shown.Time.Sub(w.Incidents[0].End.Time) <= minPeriod+busyPoll) {
		gap = incidentFiguresGap
	}
	if p.differsFrom(shown) && (next.CallsPerSecond != shown.CallsPerSecond || next.FailurePercent != shown.FailurePercent) &&
		w.hasPassed(gap, shown.Time.Time, seen.now) {
		w.Traffic = next
	}
}

func (p period) differsFrom(shown *v1alpha1.Traffic) bool {
	// Both what is shown and this period are samples, so the variance is doubled.
	beyondChance := func(change, variance float64) bool { return change > trafficDeviations*math.Sqrt(2*variance) }
	// What is shown was rounded, and may stand for any of these calls.
	calls := min(max(p.offered, (float64(shown.CallsPerSecond)-0.5)*p.seconds), (float64(shown.CallsPerSecond)+0.5)*p.seconds)
	change, larger := math.Abs(p.offered-calls), max(p.offered, calls)
	if change > rateChange*larger && beyondChance(change, larger) || p.offered == 0 && p.seconds >= maxPeriod.Seconds() {
		return true
	}
	if p.ran == 0 {
		return false
	}
	was, is := float64(shown.FailurePercent)/100, p.failed/p.ran
	mean := min(1, (was+is)/2)
	return math.Abs(is-was) > failureChange && beyondChance(math.Abs(is-was), mean*(1-mean)/p.ran)
}

// twoDigits rounds to a whole number with at most two significant digits.
func twoDigits(x float64) int64 {
	unit := math.Pow(10, max(0, math.Floor(math.Log10(x))-1))
	return int64(math.Round(x/unit) * unit)
}
