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

const gap = 3

// Table sets breakers in rows. Its columns only ever widen, so the rows that a
// watch adds line up with the earlier ones.
type Table struct {
	Style Style
	// Times, Namespaces and Wide add columns.
	Times, Namespaces, Wide bool
	NoHeaders               bool

	widths []int
}

type cell struct {
	heading, text string
	tint          tint
}

// Render returns the heading and a row for each breaker.
func (t *Table) Render(breakers []Breaker) string {
	return strings.Join(t.lines(breakers, 0), "")
}

// Row returns one more row.
func (t *Table) Row(b Breaker, deleted bool) string {
	cells := t.cells(b)
	if deleted {
		cells[len(cells)-1] = cell{text: "deleted", tint: faint}
	}
	t.measure(cells)
	return t.line(cells, 0)
}

// Frame returns a table and a tally that fit a screen. When rows must be left
// out, those that most need attention stay.
func (t *Table) Frame(breakers []Breaker, height int, now time.Time) string {
	footer := tally(breakers)
	if room := max(1, height-3); len(breakers) > room {
		footer += fmt.Sprintf("; %d not shown", len(breakers)-room)
		breakers = slices.Clone(breakers)
		slices.SortStableFunc(breakers, func(a, b Breaker) int { return cmp.Compare(b.urgency(), a.urgency()) })
		breakers = breakers[:room]
	}
	footer = clip(now.UTC().Format(time.TimeOnly)+" UTC   "+footer, t.Style.Width)
	return strings.Join(t.lines(breakers, t.Style.Width), "") + "\n" + t.Style.paint(faint, footer)
}

func (t *Table) lines(breakers []Breaker, limit int) []string {
	var rows [][]cell
	for _, b := range breakers {
		rows = append(rows, t.cells(b))
	}
	return t.set(t.cells(Breaker{CircuitBreaker: &v1alpha1.CircuitBreaker{}}), rows, limit)
}

// set lines up rows, under the headings of a blank one.
func (t *Table) set(blank []cell, rows [][]cell, limit int) []string {
	if !t.NoHeaders {
		for i, c := range blank {
			blank[i] = cell{text: c.heading, tint: bold}
		}
		rows = slices.Insert(rows, 0, blank)
	}
	for _, row := range rows {
		t.measure(row)
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = t.line(row, limit)
	}
	return lines
}

func (t *Table) measure(cells []cell) {
	if t.widths == nil {
		t.widths = make([]int, len(cells))
	}
	for i, c := range cells {
		t.widths[i] = max(t.widths[i], width(c.text))
		if c.heading == "COLOR" {
			t.widths[i] = len(v1alpha1.ColorUnknown) // so that a change of color moves nothing
		}
	}
}

// line sets one row, cut to limit columns unless that is zero.
func (t *Table) line(cells []cell, limit int) string {
	var out strings.Builder
	start, end := 0, 0
	for i, c := range cells {
		if limit > 0 {
			c.text = clip(c.text, limit-start)
		}
		if c.text != "" {
			out.WriteString(strings.Repeat(" ", start-end) + t.Style.paint(c.tint, c.text))
			end = start + width(c.text)
		}
		start += t.widths[i] + gap
	}
	return out.String() + "\n"
}

func (t *Table) cells(b Breaker) []cell {
	var cells []cell
	add := func(heading, text string, tint tint) { cells = append(cells, cell{heading, Clean(text), tint}) }
	since, clients := "-", "-"
	if b.Status.Since != nil {
		since = age(b.Status.Since.Time, b.Now)
	}
	if b.Status.Clients != nil {
		clients = strconv.Itoa(int(*b.Status.Clients))
	}
	if t.Times {
		add("TIME", instant(b.Now), plain)
	}
	if t.Namespaces {
		add("NAMESPACE", b.Namespace, plain)
	}
	add("NAME", b.Name, plain)
	add("COLOR", string(b.Color()), tints[b.Color()])
	add("SINCE", since, plain)
	add("CLIENTS", clients, plain)
	add("TRIPS", strconv.FormatInt(b.Status.Trips, 10), plain)
	if t.Wide {
		add("MODE", string(b.Spec.Mode), plain)
		add("RULES", cmp.Or(b.Status.Rules, "-"), plain)
	}
	add("DETAIL", b.detail(), plain)
	return cells
}

// detail says what the other columns do not, the most pressing first.
func (b Breaker) detail() string {
	var parts []string
	note := func(when bool, words string) {
		if when {
			parts = append(parts, words)
		}
	}
	if l := b.lag(); l != nil {
		label := "pending: "
		if b.late() && !l.asked {
			label = "stale: "
		}
		parts = append(parts, label+l.what)
	}
	switch p, lock := b.Problem(), b.lock(); {
	case p != nil && p.Reason == v1alpha1.ReasonPrefixTaken:
		parts = append(parts, "another cluster holds the key prefix")
	case p != nil:
		parts = append(parts, p.Message)
	case lock != nil:
		parts = append(parts, b.lockDetail(lock))
		note(b.tripped(), "tripped beneath")
	case b.shedding() != nil && b.limiting():
		parts = append(parts, fmt.Sprintf("%d%% admitted; shedding: %s", *b.Status.AdmittedPercent, b.shedding().Reason))
	case b.limiting():
		parts = append(parts, fmt.Sprintf("%d%% admitted; ramping up", *b.Status.AdmittedPercent))
	case b.tripped():
		left := b.coolOffEnd().Sub(b.Now)
		note(b.Color() == v1alpha1.ColorYellow, "the next call may probe")
		note(b.Color() == v1alpha1.ColorRed && left > 0, "probes in "+span(left))
		note(b.Color() == v1alpha1.ColorRed && b.coolOffEnd().IsZero(), "probing")
		note(b.Color() == v1alpha1.ColorRed && !b.coolOffEnd().IsZero() && left <= 0 && !b.late(), "cool-off ending")
		if trip := b.Status.LastTrip; trip != nil {
			parts = append(parts, strings.TrimSuffix(trip.Rule+": "+trip.LastError, ": "))
		}
	}
	note(b.observes(), "Observe mode")
	note(len(b.Status.IsolatedNodes) > 0, "isolated: "+b.isolatedNodes(2))
	note(len(b.Status.IsolatedWorkloads) > 0, "isolated workload: "+b.isolatedWorkloads(2))
	note(b.isolated() != nil && len(b.Status.IsolatedNodes)+len(b.Status.IsolatedWorkloads) == 0, "some pods are Red")
	note(b.Status.FailingKeysTotal > 0, Count(b.Status.FailingKeysTotal, "key")+" failing")
	note(len(b.Status.SkewedNodes) > 0, "skew: "+b.Status.Skew)
	note(b.unused(), "no clients")
	return strings.Join(parts, "; ")
}

func (b Breaker) lockDetail(lock *v1alpha1.Lock) string {
	words := "locked"
	if left := lockEnd(lock).Sub(b.Now); left > 0 {
		words += ", " + span(left) + " left"
	}
	if lock.Reason != "" {
		words += ": " + lock.Reason
	}
	return words
}

// byUrgency lists the colors from the calmest.
var byUrgency = []v1alpha1.Color{v1alpha1.ColorGreen, v1alpha1.ColorUnknown, v1alpha1.ColorYellow, v1alpha1.ColorRed}

func (b Breaker) urgency() int {
	urgency := 2 * slices.Index(byUrgency, b.Color())
	if b.Status.Lock != nil || b.isolated() != nil || len(b.Status.FailingKeys)+len(b.Status.IsolatedNodes)+len(b.Status.SkewedNodes) > 0 {
		urgency++
	}
	return urgency
}

// tally returns words such as "3 breakers: 1 Red, 2 Green".
func tally(breakers []Breaker) string {
	counts := make(map[v1alpha1.Color]int)
	for _, b := range breakers {
		counts[b.Color()]++
	}
	var parts []string
	for _, color := range slices.Backward(byUrgency) {
		if counts[color] > 0 {
			parts = append(parts, fmt.Sprint(counts[color], " ", color))
		}
	}
	return strings.TrimSuffix(Count(len(breakers), "breaker")+": "+strings.Join(parts, ", "), ": ")
}
