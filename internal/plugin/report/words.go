package report

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// Count returns "1 node" or "2 nodes".
func Count[N int | int32 | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// DescribeLock returns words such as "locked Red until 2027-03-01T04:00:00Z".
func DescribeLock(lock *v1alpha1.Lock) string {
	if end := lockEnd(lock); !end.IsZero() {
		return fmt.Sprintf("locked %s until %s", lock.Color, instant(end))
	}
	return fmt.Sprintf("locked %s with no end", lock.Color)
}

// Some joins the first few of total items, and counts the rest.
func Some(items []string, total, most int) string {
	items = items[:min(len(items), most)]
	if total <= len(items) {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items, ", "), total-len(items))
}

// either returns "a, b or c".
func either(items []string) string {
	last := len(items) - 1
	return strings.TrimPrefix(strings.Join(items[:last], ", ")+" or "+items[last], " or ")
}

func (b Breaker) isolatedNodes(most int) string {
	return Some(b.Status.IsolatedNodes, int(b.Status.IsolatedNodesTotal), most)
}

func (b Breaker) skewedNodes(most int) string {
	var nodes []string
	for _, node := range b.Status.SkewedNodes {
		nodes = append(nodes, node.Name+" "+node.Offset)
	}
	return Some(nodes, int(b.Status.SkewedNodesTotal), most)
}

// span writes a wait: to the second below an hour, where it counts down.
func span(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return duration.HumanDuration(d)
	case d >= time.Hour:
		return text.Duration(d.Round(time.Minute))
	}
	return text.Duration(wholeSeconds(d))
}

// wholeSeconds rounds up, so that a countdown reaches zero only at its end.
func wholeSeconds(d time.Duration) time.Duration {
	return (max(0, d) + time.Second - 1).Truncate(time.Second)
}

// age writes how long ago t was, as kubectl does.
func age(t, now time.Time) string { return duration.HumanDuration(max(0, now.Sub(t))) }

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// at writes a time in the past both ways.
func at(t, now time.Time) string { return fmt.Sprintf("%s (%s ago)", instant(t), age(t, now)) }

// sentence ends a message from status with one full stop.
func sentence(s string) string { return strings.TrimRight(s, ". ") + "." }
