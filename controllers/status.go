package controllers

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// How long a tripped breaker must wait for a probe to be shown as Yellow. One that
// fails sooner leaves status at Red. Automatic recovery has no cool-off to speak of,
// so there it is Yellow only once calls have stopped coming.
const yellowAfter, automaticYellowAfter = time.Second, time.Minute

// statusWriter builds one status.
type statusWriter struct {
	v1alpha1.CircuitBreakerStatus
	generation int64
	// lookAgainAt is when something that is being held back will be due.
	lookAgainAt circuit.Instant
}

// wantedStatus returns the status that tells what was seen, and when time alone may
// bring more. The same facts give the same status, so it is written only when one
// of them changes.
func wantedStatus(cb *v1alpha1.CircuitBreaker, seen *observation) (v1alpha1.CircuitBreakerStatus, circuit.Instant) {
	w := statusWriter{*cb.Status.DeepCopy(), cb.Generation, circuit.Never}
	w.ObservedGeneration = cb.Generation
	if seen.spec != nil {
		w.Rules = describeRules(&seen.spec.Config)
	}
	w.readiness(seen)
	if seen.problem != nil {
		w.unknown(seen.problem)
	} else {
		w.state(cb, seen)
		w.admission(seen)
		w.Clients = new(int32(len(seen.fleet.pods)))
		w.workloads(seen)
		w.keys(cb, seen.keys.shown)
		w.isolation(&seen.fleet.blame)
		w.clocks(&seen.fleet, seen.spec.SkewTolerance)
	}
	if seen.subscriptionRefused == "" {
		meta.RemoveStatusCondition(&w.Conditions, v1alpha1.ConditionDelayed)
	} else {
		w.set(v1alpha1.ConditionDelayed, metav1.ConditionTrue, v1alpha1.ReasonSubscriptionRefused,
			"The operator may not subscribe to this breaker's channel, so status is up to 30 s late. "+seen.subscriptionRefused)
	}
	if seen.spec != nil && seen.spec.SkewDisabled {
		w.Skew, w.SkewedNodes, w.SkewedNodesTotal = "off", nil, 0
		meta.RemoveStatusCondition(&w.Conditions, v1alpha1.ConditionClockSkewed)
	}
	if seen.problem == nil {
		w.incidents(&cb.Status, seen)
		w.traffic(seen)
		w.counts(&cb.Status, seen)
	}
	return w.CircuitBreakerStatus, w.lookAgainAt
}

// hasPassed reports whether a gap has passed since a time in status, and if not, has
// the breaker looked at when it has. A step back of Redis's clock ends the wait.
func (w *statusWriter) hasPassed(gap time.Duration, since time.Time, now circuit.Moment) bool {
	wait := since.Add(gap + time.Second).Sub(now.Wall) // the time was cut to the second
	if wait <= 0 || since.After(now.Wall) {
		return true
	}
	w.lookAgainAt = min(w.lookAgainAt, now.Mono.Add(wait))
	return false
}

func (w *statusWriter) set(kind string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&w.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: w.generation,
	})
}

// setProblem is set, but an outage that changes its symptom keeps its first message.
func (w *statusWriter) setProblem(kind string, status metav1.ConditionStatus, p *problem) {
	message := p.message
	if old := meta.FindStatusCondition(w.Conditions, kind); old != nil && old.Reason == p.reason && p.reason == v1alpha1.ReasonRedisUnavailable {
		message = old.Message
	}
	w.set(kind, status, p.reason, message)
}

// readiness sets Ready, and Reconciling and Stalled as kstatus reads them.
func (w *statusWriter) readiness(seen *observation) {
	ready := meta.FindStatusCondition(w.Conditions, v1alpha1.ConditionReady)
	written := seen.written || ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == w.generation
	var waiting string
	switch p := seen.problem; {
	case p != nil && p.stalls():
		waiting = v1alpha1.ConditionStalled
	case p != nil && !written:
		waiting = v1alpha1.ConditionReconciling
	}
	if waiting == "" {
		w.set(v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonConfigWritten, "This generation's config was written to Redis")
	} else {
		w.setProblem(v1alpha1.ConditionReady, metav1.ConditionFalse, seen.problem)
		w.setProblem(waiting, metav1.ConditionTrue, seen.problem)
	}
	for _, kind := range []string{v1alpha1.ConditionStalled, v1alpha1.ConditionReconciling} {
		if kind != waiting {
			meta.RemoveStatusCondition(&w.Conditions, kind)
		}
	}
}

// unknown takes back what cannot be known now. The history stays, and with it
// recoveryScheduledAfter, from which a Red state is restored.
func (w *statusWriter) unknown(p *problem) {
	if w.Color != v1alpha1.ColorUnknown {
		w.Color, w.Since = v1alpha1.ColorUnknown, stamp(time.Now())
	}
	w.Clients, w.AdmittedPercent, w.Skew = nil, nil, "unknown"
	w.FailingKeys, w.FailingKeysTotal, w.ShownKey = nil, 0, nil
	meta.RemoveStatusCondition(&w.Conditions, v1alpha1.ConditionKeysFailing)
	w.Workloads, w.WorkloadsTotal, w.IsolatedWorkloads, w.Traffic = nil, 0, nil, nil
	w.IsolatedNodes, w.IsolatedNodesTotal, w.SkewedNodes, w.SkewedNodesTotal = nil, 0, nil, 0
	for _, kind := range []string{v1alpha1.ConditionTripped, v1alpha1.ConditionShedding, v1alpha1.ConditionClockSkewed, v1alpha1.ConditionNodesIsolated} {
		w.setProblem(kind, metav1.ConditionUnknown, p)
	}
}

// Redis is written by workloads, and a bad reason would have the whole status refused.
var validReason = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

func tripReason(c circuit.Cause) string {
	if validReason.MatchString(c.Rule) {
		return c.Rule
	}
	return string(circuit.Tripped)
}

func (w *statusWriter) state(cb *v1alpha1.CircuitBreaker, seen *observation) {
	state := seen.state
	var m circuit.Metadata
	state.Describe(&m, seen.now.Mono)

	shown, _ := seen.shownColor()
	color := v1alpha1.Color(shown.String())
	// Quick probes would move these times at every read, so they rest at the first.
	probingQuickly := state.Tripped() && state.Last.CoolOff < v1alpha1.QuickCoolOff &&
		w.Trips == m.Trips && w.RecoveryScheduledAfter != nil && color == w.Color
	w.Color, w.Since = color, stamp(w.since(color, seen))
	if w.Lock = nil; seen.lock != nil {
		// With two locks, only the emergency lock has one beneath it.
		if w.Lock = cb.Spec.Lock.DeepCopy(); w.Lock == nil || seen.lock.Then != nil {
			w.Lock = cb.Spec.EmergencyLock.DeepCopy()
		}
		w.Lock.Reason = text.Clean(w.Lock.Reason, circuit.MaxReasonBytes)
	}
	if reset := cb.Annotations[v1alpha1.ResetAnnotation]; reset != "" {
		w.LastHandledReset = reset
	}

	w.Trips, w.LastTrip = m.Trips, nil
	if w.RecoveredAt = stamp(m.RecoveredAt); !probingQuickly {
		w.RecoveryScheduledAfter, w.RecoveryStartedAt = stamp(m.RecoveryScheduledAfter), stamp(m.RecoveryStartedAt)
	}
	cause := state.LastTrip.Cause
	if at := stamp(m.BreachedAt); at != nil {
		w.LastTrip = &v1alpha1.LastTrip{
			Time: *at, Rule: cause.Rule, Successes: cause.Successes, Failures: cause.Failures,
			SlowCalls: cause.SlowCalls, ConsecutiveFailures: cause.ConsecutiveFailures, LastError: cause.LastFailure,
			Unanswered: cause.Unanswered,
		}
	}
	if state.Tripped() {
		w.set(v1alpha1.ConditionTripped, metav1.ConditionTrue, tripReason(cause), describeTrip(cause))
	} else {
		w.set(v1alpha1.ConditionTripped, metav1.ConditionFalse, v1alpha1.ReasonNotTripped, "The breaker has not tripped")
	}
}

// shownColor returns the color for status, and when time alone changes it.
func (seen *observation) shownColor() (circuit.Color, circuit.Instant) {
	yellowAt := seen.state.WaitEnds.Add(yellowAfter)
	if seen.spec.Recovery.Automatic() {
		yellowAt = max(seen.state.WaitEnds, seen.probedAt).Add(automaticYellowAfter)
	}
	switch {
	case seen.lock != nil:
	case seen.state.Tripped() && seen.now.Mono < yellowAt:
		return circuit.Red, yellowAt
	case seen.shedding.reason != "":
		return circuit.Yellow, seen.shedding.ends
	}
	return seen.color, circuit.Never
}

// since returns when the outage began, or else when the breaker took its color.
// Red and Yellow, however they alternate, are one outage. It is called while status
// is still the old one.
func (w *statusWriter) since(color v1alpha1.Color, seen *observation) time.Time {
	state, shown, locked := seen.state, timeOf(w.Since), seen.lock != nil
	inOutage := !locked && color != v1alpha1.ColorGreen
	wasInOutage := w.Lock == nil && (w.Color == v1alpha1.ColorRed || w.Color == v1alpha1.ColorYellow)
	// A second trip means that it recovered in between, unseen.
	trippedAnew := w.RecoveryScheduledAfter != nil && w.Trips != state.Trips
	wasLimiting := wasInOutage && w.RecoveryScheduledAfter == nil
	switch {
	case inOutage && wasInOutage && !trippedAnew:
		return shown
	case inOutage && state.Tripped() && !state.LastTrip.Time.IsZero():
		return state.LastTrip.Time
	case inOutage, color != w.Color && (locked || w.Lock != nil || wasLimiting):
		return seen.now.Wall
	case color == w.Color && (locked || shown.After(state.Last.Time)):
		return shown
	}
	return state.Last.Time
}

// stamp returns t as the API server will give it back, or nil for the zero time.
func stamp(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.Truncate(time.Second)}
}

func describeTrip(c circuit.Cause) string {
	switch circuit.Concern(c.Rule) {
	case circuit.Dead:
		return fmt.Sprintf("Tripped as Dead: %d calls in a row failed, and none succeeded anywhere%s", c.ConsecutiveFailures, lastFailure(c))
	case circuit.Hung:
		return fmt.Sprintf("Tripped as Hung: %d calls were under way, and none ended", c.Unanswered)
	case circuit.MostlyFailing:
		return "Tripped as MostlyFailing: four calls in five failed, for a second or more" + lastFailure(c)
	}
	message := fmt.Sprintf("Tripped by rule %s: %d of %d calls failed, %d in a row", c.Rule, c.Failures, c.Calls(), c.ConsecutiveFailures)
	if c.SlowCalls > 0 {
		message += fmt.Sprintf(", and %d were slow", c.SlowCalls)
	}
	return message + lastFailure(c)
}

func lastFailure(c circuit.Cause) string {
	if c.LastFailure == "" {
		return ""
	}
	return "; last failure: " + c.LastFailure
}

func describeRules(c *circuit.Config) string {
	if c.Automatic() {
		return "automatic"
	}
	var rules []string
	t, span := c.Trip, text.Duration(c.Span())
	if t.ConsecutiveFailures > 0 {
		rules = append(rules, fmt.Sprintf("%d in a row", t.ConsecutiveFailures))
	}
	if t.Failures > 0 {
		rules = append(rules, fmt.Sprintf("%d in %s", t.Failures, span))
	}
	if r := t.FailureRate; r.Percent > 0 {
		rules = append(rules, fmt.Sprintf("%d%% of %d+ in %s", r.Percent, r.MinimumCalls, span))
	}
	if r := t.SlowCallRate; r.Percent > 0 {
		rules = append(rules, fmt.Sprintf("%d%% of %d+ over %s in %s", r.Percent, r.MinimumCalls, text.Duration(r.SlowerThan), span))
	}
	if t.For > 0 {
		rules = append(rules, "held for "+text.Duration(t.For))
	}
	return strings.Join(rules, ", ")
}
