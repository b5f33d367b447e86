package controllers

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// Near a quota, shedding stops and starts every second or two. So a spell of it
// counts as over only after a pause as long as the spell, within these bounds.
const minShedPause, maxShedPause = 3 * time.Second, 10 * time.Second

// shedding is a spell of shedding. The zero value is none.
type shedding struct {
	reason circuit.Concern
	// saw is what the controller saw when the spell began.
	saw   string
	began circuit.Instant
	// ends is when the spell is over, or Never while calls are being shed.
	ends circuit.Instant
}

// update returns the spell after a look at the state.
func (s shedding) update(state *circuit.State, now circuit.Instant) shedding {
	if state.Tripped() || s.ends <= now {
		s = shedding{}
	}
	control := state.Control
	if state.Tripped() || !control.Limiting() || control.Limit.Reason == circuit.RampingUp {
		if s.ends == circuit.Never {
			s.ends = now.Add(min(max(now.Sub(s.began), minShedPause), maxShedPause))
		}
		return s
	}
	if s.reason == "" {
		s = shedding{reason: control.Limit.Reason, saw: describeShedding(control), began: now}
	}
	s.ends = circuit.Never
	return s
}

func describeShedding(c *circuit.Control) string {
	seen := c.Limit.Seen
	if c.Limit.Reason == circuit.Overloaded {
		return fmt.Sprintf("Calls queue up faster than they are served: of %.0f a second, %.0f succeeded, and took %s where %s is usual",
			seen.Offered, seen.Served, latency(seen.Latency), latency(c.Latency))
	}
	return fmt.Sprintf("More calls fail than usual, as under a quota: of %.0f a second, %.0f succeeded; %.0f%% of those that ran failed, where %.0f%% is usual",
		seen.Offered, seen.Served, 100*seen.FailureRate, 100*c.FailureRate)
}

func latency(seconds float64) string {
	return text.Duration(max(time.Millisecond, time.Duration(seconds*float64(time.Second)).Round(time.Millisecond)))
}

// share returns the part of the fleet's calls that the color lets through.
func (seen *observation) share() float64 {
	if seen.lock != nil {
		return one(seen.lock.Color == circuit.Green)
	}
	return seen.state.Share(seen.now.Mono)
}

// admission says how many calls are let through, and why not all.
func (w *statusWriter) admission(seen *observation) {
	share := seen.share()
	percent := int32(circuit.Percent(share))
	// The share moves several times a second. Status follows only the larger moves,
	// and none at all in a pause of shedding.
	if shown := w.AdmittedPercent; shown != nil && *shown > 0 && *shown < 100 && w.Color == v1alpha1.ColorYellow {
		if move := max(percent-*shown, *shown-percent); percent == 100 || percent > 0 && move < 10 && 2*move < *shown {
			percent = *shown
		}
	}
	w.AdmittedPercent = &percent

	switch was := meta.FindStatusCondition(w.Conditions, v1alpha1.ConditionShedding); {
	case seen.lock == nil && seen.shedding.reason != "" && was != nil && was.Status == metav1.ConditionTrue:
		w.set(v1alpha1.ConditionShedding, metav1.ConditionTrue, was.Reason, was.Message) // a new leader tells no new story
	case seen.lock == nil && seen.shedding.reason != "":
		w.set(v1alpha1.ConditionShedding, metav1.ConditionTrue, string(seen.shedding.reason), seen.shedding.saw)
	case share > 0 && share < 1:
		w.set(v1alpha1.ConditionShedding, metav1.ConditionFalse, v1alpha1.ReasonRampingUp, "Calls are being let back in, a growing share at a time")
	default:
		w.set(v1alpha1.ConditionShedding, metav1.ConditionFalse, v1alpha1.ReasonNotShedding, "No calls are being shed")
	}

	if w.WouldReject = 0; seen.spec.Observe {
		w.WouldReject = firstDigit(seen.fleet.rejected)
	}
}

// firstDigit rounds down to one significant digit, so that a growing count is
// written ever more rarely.
func firstDigit(n int64) int64 {
	unit := int64(1)
	for n/unit >= 10 {
		unit *= 10
	}
	return n / unit * unit
}
