package report

import (
	"cmp"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// TimelineEntry is an incident as the live page's timeline shows it.
type TimelineEntry struct {
	Start time.Time `json:"start"`
	// End is zero while it goes on.
	End   time.Time `json:"end,omitzero"`
	Title string    `json:"title"`
	// Color is the one that callers mostly met.
	Color v1alpha1.Color `json:"color"`
	// Length is "" for a reset, which has none.
	Length   string           `json:"length,omitempty"`
	Message  string           `json:"message,omitempty"`
	Failed   int64            `json:"failed"`
	Rejected int64            `json:"rejected"`
	Actions  []TimelineAction `json:"actions,omitempty"`
}

// TimelineAction is a lock, an unlock or a reset during an incident.
type TimelineAction struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

type cause struct {
	title string
	color v1alpha1.Color
}

// causes has the kinds of action, and every cause of an incident but a trip's rule.
var causes = map[string]cause{
	v1alpha1.CauseLockedRed:              {"Locked Red", v1alpha1.ColorRed},
	v1alpha1.CauseLockedGreen:            {"Locked Green", v1alpha1.ColorGreen},
	v1alpha1.CauseReset:                  {"Reset", v1alpha1.ColorGreen},
	v1alpha1.ActionUnlocked:              {"Unlocked", v1alpha1.ColorGreen},
	v1alpha1.CauseUnobserved:             {"Calls rejected briefly", v1alpha1.ColorYellow},
	v1alpha1.ReasonRampingUp:             {"Ramping up", v1alpha1.ColorYellow},
	string(circuit.Overloaded):           {"Shedding: Overloaded", v1alpha1.ColorYellow},
	string(circuit.Failing):              {"Shedding: Failing", v1alpha1.ColorYellow},
	v1alpha1.ReasonNodesFailingAlone:     {"Nodes isolated", v1alpha1.ColorYellow},
	v1alpha1.ReasonWorkloadsFailingAlone: {"Workloads isolated", v1alpha1.ColorYellow},
	v1alpha1.ReasonPodsFailingAlone:      {"Pods isolated", v1alpha1.ColorYellow},
	v1alpha1.ReasonScatteredFailures:     {"Pods isolated by scattered failures", v1alpha1.ColorYellow},
}

func (b Breaker) timeline() (entries []TimelineEntry) {
	for _, incident := range b.Status.Incidents {
		c := cmp.Or(causes[incident.Cause], cause{"Tripped: " + incident.Cause, v1alpha1.ColorRed})
		e := TimelineEntry{
			Start: incident.Start.Time, End: timeOf(incident.End), Title: Clean(c.title), Color: c.color,
			Message: Clean(incident.Message), Failed: incident.Failed, Rejected: incident.Rejected,
		}
		if incident.Cause != v1alpha1.CauseReset {
			e.Length = span(max(time.Second, cmp.Or(e.End, b.Now).Sub(e.Start)))
		}
		for _, action := range incident.Actions {
			text := cmp.Or(causes[action.Kind].title, action.Kind)
			if action.Reason != "" {
				text += ": " + action.Reason
			}
			e.Actions = append(e.Actions, TimelineAction{action.Time.Time, Clean(text)})
		}
		entries = append(entries, e)
	}
	return entries
}
