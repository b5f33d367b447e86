package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

// Incident is an entry of a breaker's history, with its text cleaned. It is what
// "history -o json" prints.
type Incident struct {
	Namespace         string `json:"namespace"`
	Name              string `json:"name"`
	v1alpha1.Incident `json:",inline"`
}

// History returns the incidents of some breakers, newest first.
func History(breakers []Breaker) []Incident {
	all := []Incident{}
	for _, b := range breakers {
		for _, i := range b.Status.DeepCopy().Incidents {
			i.Cause, i.Message = Clean(i.Cause), Clean(i.Message)
			for n, action := range i.Actions {
				i.Actions[n].Kind, i.Actions[n].Reason = Clean(action.Kind), Clean(action.Reason)
			}
			all = append(all, Incident{b.Namespace, b.Name, i})
		}
	}
	slices.SortStableFunc(all, func(a, b Incident) int { return b.Start.Compare(a.Start.Time) })
	return all
}

// Length says how long the incident lasted, or has so far.
func (i *Incident) Length(now time.Time) string {
	switch {
	case i.End == nil:
		return span(now.Sub(i.Start.Time)) + " so far"
	case i.Cause == v1alpha1.CauseReset:
		return "-"
	case i.End.Equal(&i.Start):
		return "under 1s"
	}
	return span(i.End.Sub(i.Start.Time))
}

// Detail says what was seen, and what people did.
func (i *Incident) Detail() string {
	parts := []string{i.Message}
	for _, action := range i.Actions {
		words := map[string]string{
			v1alpha1.CauseLockedRed: "locked Red", v1alpha1.CauseLockedGreen: "locked Green", v1alpha1.ActionUnlocked: "unlocked", v1alpha1.CauseReset: "reset",
		}[action.Kind]
		words = cmp.Or(words, action.Kind) + " after " + span(action.Time.Sub(i.Start.Time))
		if action.Reason != "" {
			words += " (" + action.Reason + ")"
		}
		parts = append(parts, words)
	}
	return strings.TrimPrefix(strings.Join(parts, "; "), "; ")
}

// RenderHistory returns the heading and a row for each incident.
func (t *Table) RenderHistory(incidents []Incident, now time.Time) string {
	row := func(i *Incident) []cell {
		length := cell{"LASTED", i.Length(now), plain}
		if i.End == nil {
			length.tint = yellow
		}
		cells := []cell{
			{"NAMESPACE", i.Namespace, plain}, {"NAME", i.Name, plain}, {"START", instant(i.Start.Time), plain}, length, {"CAUSE", i.Cause, plain},
			{"FAILED", strconv.FormatInt(i.Failed, 10), plain}, {"REJECTED", strconv.FormatInt(i.Rejected, 10), plain}, {"DETAIL", i.Detail(), plain},
		}
		if !t.Namespaces {
			return cells[1:]
		}
		return cells
	}
	var rows [][]cell
	for n := range incidents {
		rows = append(rows, row(&incidents[n]))
	}
	return strings.Join(t.set(row(new(Incident)), rows, 0), "")
}

// past sums up the newest incident.
func (b Breaker) past() []passage {
	incidents := slices.DeleteFunc(History([]Breaker{b}), func(i Incident) bool { return i.Cause == v1alpha1.CauseReset })
	if len(incidents) == 0 {
		return nil
	}
	i := &incidents[0]
	counts := fmt.Sprintf("%s failed and %d rejected", Count(i.Failed, "call"), i.Rejected)
	if b.observes() {
		counts += ", or let through by Observe mode"
	}
	words := fmt.Sprintf("The last incident (%s) began at %s and lasted %s, with %s.", i.Cause, at(i.Start.Time, b.Now), i.Length(b.Now), counts)
	switch {
	case i.End == nil && i.Failed+i.Rejected == 0:
		words = "The calls of this incident are counted every 10 s, and none has been yet."
	case i.End == nil:
		words = "This incident has had " + counts + ", when last counted."
	}
	return []passage{say(words), run(b.command("history"))}
}
