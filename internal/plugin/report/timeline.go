package report

import (
	"cmp"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// TimelineEntry is an incident as the live page's timeline shows it. Its cause and the
// kinds of its actions are in words.
type TimelineEntry struct {
	v1alpha1.Incident
	// Color is the one that callers mostly met.
	Color v1alpha1.Color `json:"color"`
	// Length is "" for a reset, which has none.
	Length string `json:"length,omitempty"`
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
	for _, incident := range History([]Breaker{b}) {
		c := cmp.Or(causes[incident.Cause], cause{"Tripped: " + incident.Cause, v1alpha1.ColorRed})
		e := TimelineEntry{Incident: incident.Incident, Color: c.color}
		if e.Cause != v1alpha1.CauseReset {
			e.Length = incident.Length(b.Now)
		}
		e.Cause = c.title
		for i, action := range e.Actions {
			e.Actions[i].Kind = cmp.Or(causes[action.Kind].title, action.Kind)
		}
		entries = append(entries, e)
	}
	return entries
}
