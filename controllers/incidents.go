package controllers

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// History is made from the last status and from Redis's running totals, and from
// nothing in this process. So a restart, or a write that was skipped, loses no count.

const (
	// escalation is how soon worse trouble must follow to be the same incident.
	escalation = 10 * time.Second
	// relapse is how soon the same minor trouble must return to be the same incident,
	// so that pods that flap do not push real outages out of the list.
	relapse = 5 * time.Minute
	// Pods report an incident's last calls within lastReports of its end. Calls that
	// hung, and pods that lost Redis, may take until lateReports.
	lastReports, lateReports = 3 * time.Second, time.Minute
	// countsChange is how much an incident's counts must grow to be worth a write.
	countsChange = 0.005

	maxIncidentMessage, maxActionReason = 200, 64
)

// severity orders causes. An incident is named for its worst.
type severity int

const (
	calm severity = iota
	somePods
	someCalls
	allCalls
)

func severityOf(cause string) severity {
	switch cause {
	case "", v1alpha1.CauseReset:
		return calm
	case v1alpha1.CauseUnobserved, v1alpha1.ReasonNodesFailingAlone, v1alpha1.ReasonWorkloadsFailingAlone,
		v1alpha1.ReasonPodsFailingAlone, v1alpha1.ReasonScatteredFailures:
		return somePods
	case string(circuit.Overloaded), string(circuit.Failing), string(circuit.RampingUp):
		return someCalls
	}
	return allCalls
}

// trouble returns what would begin an incident now. Its cause is "" if all is well.
func (w *statusWriter) trouble(seen *observation) v1alpha1.Incident {
	t := v1alpha1.Incident{Start: *stamp(seen.now.Wall)}
	shedding := meta.FindStatusCondition(w.Conditions, v1alpha1.ConditionShedding)
	switch {
	case w.Lock != nil:
		t.Cause, t.Message = "Locked"+string(w.Lock.Color), w.Lock.Reason
	case seen.state.Tripped():
		return trip(seen)
	case w.Color != v1alpha1.ColorGreen:
		t.Cause, t.Message = shedding.Reason, shedding.Message
	default:
		t.Cause, t.Message = seen.fleet.blame.reason, seen.fleet.blame.message
	}
	return t
}

func trip(seen *observation) v1alpha1.Incident {
	last := &seen.state.LastTrip
	start := stamp(last.Time)
	if start == nil {
		start = stamp(seen.now.Wall)
	}
	return v1alpha1.Incident{Start: *start, Cause: tripReason(last.Cause), Message: describeTrip(last.Cause)}
}

// incidents brings the list up to date, all but its counts. It needs the rest of the status to be.
func (w *statusWriter) incidents(was *v1alpha1.CircuitBreakerStatus, seen *observation) {
	now, trouble, end := *stamp(seen.now.Wall), w.trouble(seen), endOfTrouble(was, seen)
	if w.Trips > was.Trips { // even if it is over by now
		// A recovery that fails at once is part of the same outage.
		if open, tripped := w.openIncident(), trip(seen); open != nil && was.RecoveryScheduledAfter != nil && w.RecoveredAt != nil &&
			w.RecoveredAt.After(open.Start.Time) && tripped.Start.Sub(w.RecoveredAt.Time) > escalation {
			open.End = w.RecoveredAt.DeepCopy()
		}
		w.enter(trip(seen))
	}
	underWay := w.openIncident() != nil
	if w.LastHandledReset != was.LastHandledReset && was.Color != "" {
		if underWay {
			w.act(v1alpha1.Action{Time: now, Kind: v1alpha1.CauseReset})
		} else {
			w.begin(v1alpha1.Incident{Start: now, End: &now, Cause: v1alpha1.CauseReset})
		}
	}
	switch {
	case !underWay || equality.Semantic.DeepEqual(w.Lock, was.Lock):
	case w.Lock != nil:
		w.act(v1alpha1.Action{Time: now, Kind: trouble.Cause, Reason: text.Clean(trouble.Message, maxActionReason)})
	default:
		w.act(v1alpha1.Action{Time: end, Kind: v1alpha1.ActionUnlocked})
	}
	switch {
	case trouble.Cause == "":
		w.finish(end)
	case w.Lock == nil || !underWay:
		w.enter(trouble)
	}
	if len(w.Incidents) > 0 && w.openIncident() == nil {
		w.hasPassed(lastReports, w.Incidents[0].End.Time, seen.now) // to look again then
	}
}

// endOfTrouble returns when a lock or a trip ended, which is before now if the operator was away.
func endOfTrouble(was *v1alpha1.CircuitBreakerStatus, seen *observation) metav1.Time {
	end, state := seen.now.Wall, seen.state
	if was.Lock != nil {
		if until, err := v1alpha1.ParseTime(was.Lock.Until); err == nil && until.Before(end) {
			end = until
		}
	} else if (was.RecoveryScheduledAfter != nil || state.Trips > was.Trips) && !state.Last.Time.IsZero() && state.Last.Time.Before(end) {
		end = state.Last.Time
	}
	return *stamp(end)
}

func (w *statusWriter) openIncident() *v1alpha1.Incident {
	if len(w.Incidents) == 0 || w.Incidents[0].End != nil {
		return nil
	}
	return &w.Incidents[0]
}

// enter makes trouble part of the newest incident, or else begins one.
func (w *statusWriter) enter(trouble v1alpha1.Incident) {
	trouble.Message = text.Clean(trouble.Message, maxIncidentMessage)
	if len(w.Incidents) == 0 {
		w.begin(trouble)
		return
	}
	newest := &w.Incidents[0]
	was, is := severityOf(newest.Cause), severityOf(trouble.Cause)
	switch {
	case newest.End != nil && is == somePods && newest.Cause == trouble.Cause && trouble.Start.Sub(newest.End.Time) < relapse:
		newest.End, newest.Message = nil, trouble.Message
	case newest.End != nil:
		w.begin(trouble)
	case was == somePods && is == somePods, is > was && trouble.Start.Sub(newest.Start.Time) <= escalation:
		newest.Cause, newest.Message = trouble.Cause, trouble.Message
	case is > was, is == somePods:
		w.finish(trouble.Start)
		w.begin(trouble)
	}
}

func (w *statusWriter) begin(incident v1alpha1.Incident) {
	w.Incidents, _ = capped(slices.Insert(w.Incidents, 0, incident), v1alpha1.MaxIncidents)
}

func (w *statusWriter) finish(end metav1.Time) {
	if open := w.openIncident(); open != nil {
		if open.End = &end; end.Before(&open.Start) {
			open.End = open.Start.DeepCopy()
		}
	}
}

func (w *statusWriter) act(action v1alpha1.Action) {
	open := w.openIncident()
	open.Actions = append(open.Actions[max(0, len(open.Actions)+1-v1alpha1.MaxActions):], action)
}

// recorded returns the calls that a status has entered in incidents.
func recorded(s *v1alpha1.CircuitBreakerStatus) protocol.IncidentCalls {
	if s.IncidentTotals == nil {
		return protocol.IncidentCalls{}
	}
	return protocol.IncidentCalls{Failed: uint64(max(0, s.IncidentTotals.Failed)), Rejected: uint64(max(0, s.IncidentTotals.Rejected))}
}

// counts enters the calls that no incident has yet. It comes last, because counts
// that are not worth a write of their own go with any other.
func (w *statusWriter) counts(was *v1alpha1.CircuitBreakerStatus, seen *observation) {
	before, total, now := recorded(was), seen.totals.Incidents, *stamp(seen.now.Wall)
	failed, rejected := int64(total.Failed-min(total.Failed, before.Failed)), int64(total.Rejected-min(total.Rejected, before.Rejected))
	incident := w.openIncident()
	switch {
	case failed+rejected == 0:
		return
	case incident != nil:
		grown := float64(failed) > countsChange*float64(incident.Failed) || float64(rejected) > countsChange*float64(incident.Rejected)
		if equality.Semantic.DeepEqual(*was, w.CircuitBreakerStatus) && (!grown || !w.hasPassed(incidentFiguresGap, w.figuresWrittenAt(), seen.now)) {
			return
		}
	case seen.fleet.isolating:
		return // it will soon be clear what these are of
	default:
		if incident = w.justEnded(was, now.Time); incident == nil {
			w.enter(v1alpha1.Incident{Start: now, Cause: v1alpha1.CauseUnobserved,
				Message: "Pods rejected calls for a moment, or while the operator or Redis was away"})
			w.finish(now)
			incident = &w.Incidents[0]
		}
	}
	incident.Failed, incident.Rejected = incident.Failed+failed, incident.Rejected+rejected
	w.IncidentTotals = &v1alpha1.IncidentTotals{Failed: int64(before.Failed) + failed, Rejected: int64(before.Rejected) + rejected, Time: now}
}

// justEnded returns the incident that calls reported now may still be of, or nil.
func (w *statusWriter) justEnded(was *v1alpha1.CircuitBreakerStatus, now time.Time) (incident *v1alpha1.Incident) {
	if len(w.Incidents) > 0 && (len(was.Incidents) == 0 || !w.Incidents[0].End.Equal(was.Incidents[0].End)) && w.Incidents[0].Cause != v1alpha1.CauseReset {
		return &w.Incidents[0] // however long ago it ended, that is news
	}
	for i := range w.Incidents {
		if now.Sub(timeOf(w.Incidents[i].End)) > lateReports {
			break
		}
		if incident = &w.Incidents[i]; incident.Cause != v1alpha1.CauseReset {
			break
		}
	}
	return incident
}

// figuresWrittenAt returns when the incident under way began, or last had figures written.
func (w *statusWriter) figuresWrittenAt() time.Time {
	at := w.Incidents[0].Start.Time
	if w.IncidentTotals != nil && w.IncidentTotals.Time.After(at) {
		at = w.IncidentTotals.Time.Time
	}
	if w.Traffic != nil && w.Traffic.Time.After(at) {
		at = w.Traffic.Time.Time
	}
	return at
}
