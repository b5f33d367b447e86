package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

// Row is a breaker as the live page's board shows it. All its text is cleaned.
type Row struct {
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Color     v1alpha1.Color `json:"color"`
	// PartlyRejecting is set if it is Green, and yet some pods or keys reject calls.
	PartlyRejecting bool `json:"partlyRejecting,omitempty"`
	// Tags qualify the color.
	Tags []string `json:"tags,omitempty"`
	// Age is how long it has had the color.
	Age             string            `json:"age,omitempty"`
	Traffic         *v1alpha1.Traffic `json:"traffic,omitempty"`
	AdmittedPercent *int32            `json:"admittedPercent,omitempty"`
	Clients         *int32            `json:"clients,omitempty"`
	Detail          string            `json:"detail,omitempty"`
}

// Row returns what a row of "status" says, and the traffic.
func (b Breaker) Row() Row {
	r := Row{
		Namespace: b.Namespace, Name: b.Name, Color: b.Color(), Detail: Clean(b.detail()),
		Traffic: b.Status.Traffic, AdmittedPercent: b.Status.AdmittedPercent, Clients: b.Status.Clients,
	}
	if b.Color() == v1alpha1.ColorGreen && b.lock() == nil && !b.observes() {
		r.PartlyRejecting = b.isolated() != nil || b.Status.FailingKeysTotal > 0
	}
	if b.Status.Since != nil {
		r.Age = age(b.Status.Since.Time, b.Now)
	}
	if b.lock() != nil {
		r.Tags = append(r.Tags, "Locked")
	}
	if b.observes() {
		r.Tags = append(r.Tags, "Observe")
	}
	if b.stale() {
		r.Tags = append(r.Tags, "Stale")
	}
	return r
}

// Urgency is greater for a breaker that more needs attention.
func (b Breaker) Urgency() int {
	if b.Color() == v1alpha1.ColorRed && b.lock() == nil {
		return math.MaxInt // a Red that nobody chose is worse than a lock
	}
	return b.urgency()
}

// StatusWritten returns when status was last written, by the API server's clock.
func (b Breaker) StatusWritten() time.Time { return lastWrite(&b.ObjectMeta, "status") }

// SearchText returns all that a breaker can be found by.
func (b Breaker) SearchText() string {
	words := []string{b.Key(), string(b.Color()), b.detail()}
	for name, value := range b.Labels {
		words = append(words, name+"="+value)
	}
	for _, workload := range b.Status.Workloads {
		words = append(words, workload.Name)
	}
	for _, key := range b.Status.FailingKeys {
		words = append(words, key.Key)
	}
	for _, node := range b.Status.SkewedNodes {
		words = append(words, node.Name)
	}
	return strings.Join(append(words, b.Status.IsolatedNodes...), " ")
}

// stale reports whether status has missed a deadline that is known for sure.
func (b Breaker) stale() bool { return b.late() && !b.lag().asked }

// Staleness says why the status of some breakers may be out of date, or "". noLeader is
// what NoLeader said.
func Staleness(noLeader string, breakers []Breaker) string {
	const consequence = ` Pods trip and recover without the operator, but edits, locks and resets wait for it. Run "` + doctorCommand + `".`
	if noLeader != "" {
		return Clean(noLeader) + consequence
	}
	stale := 0
	for _, b := range breakers {
		if b.stale() {
			stale++
		}
	}
	if stale == 0 {
		return ""
	}
	return fmt.Sprintf("The operator is late with the status of %s.", Count(stale, "breaker")) + consequence
}

// Page is a breaker as its own screen shows it. All its text is cleaned.
type Page struct {
	Row
	UID types.UID `json:"uid"`
	// Headline is a sentence such as "It is Red, since ...".
	Headline    string    `json:"headline"`
	Explanation []Section `json:"explanation"`
	Trips       int64     `json:"trips"`
	// Unlockable is set if there is a lock to remove, even an ended one.
	Unlockable bool `json:"unlockable"`

	Incidents []TimelineEntry           `json:"incidents,omitempty"`
	Workloads List[v1alpha1.Workload]   `json:"workloads"`
	Keys      List[Key]                 `json:"keys"`
	Isolated  List[string]              `json:"isolatedNodes"`
	Skewed    List[v1alpha1.SkewedNode] `json:"skewedNodes"`
	// Clocks is the message of the condition ClockSkewed, or "" if skew is not reported.
	Clocks string `json:"clocks,omitempty"`
}

// Section is a labelled part of what "explain" says.
type Section struct {
	Label    string    `json:"label"`
	Warning  bool      `json:"warning,omitempty"`
	Passages []Passage `json:"passages"`
}

// Passage is a paragraph, or a command to run.
type Passage struct {
	Text    string `json:"text"`
	Command bool   `json:"command,omitempty"`
}

// List is the items that status names, of a total that may be greater.
type List[T any] struct {
	Items []T   `json:"items"`
	Total int32 `json:"total"`
}

func listOf[S, T any](items []S, total int32, show func(S) T) List[T] {
	l := List[T]{make([]T, len(items)), total}
	for i, item := range items {
		l.Items[i] = show(item)
	}
	return l
}

// Key is a failing key.
type Key struct {
	Key    string         `json:"key"`
	Color  v1alpha1.Color `json:"color"`
	Age    string         `json:"age"`
	Detail string         `json:"detail"`
}

// Page returns what "explain" says, and the lists in status. noLeader is what NoLeader said.
func (b Breaker) Page(noLeader string) Page {
	s := &b.Status
	p := Page{
		Row: b.Row(), UID: b.UID, Headline: "It " + b.headline(), Trips: s.Trips,
		Unlockable: b.Spec.Lock != nil || b.Spec.EmergencyLock != nil,
		Incidents:  b.timeline(),
		Workloads: listOf(s.Workloads, s.WorkloadsTotal, func(w v1alpha1.Workload) v1alpha1.Workload {
			w.Namespace, w.Name = Clean(w.Namespace), Clean(w.Name)
			return w
		}),
		Keys: listOf(s.FailingKeys, s.FailingKeysTotal, func(k v1alpha1.FailingKey) Key {
			detail := strings.Trim(k.Rule+": "+k.LastError, ": ")
			if k.Isolated {
				detail += ", in some pods"
			}
			return Key{Clean(k.Key), k.Color, age(k.Since.Time, b.Now), Clean(detail)}
		}),
		Isolated: listOf(s.IsolatedNodes, s.IsolatedNodesTotal, Clean),
		Skewed: listOf(s.SkewedNodes, s.SkewedNodesTotal, func(n v1alpha1.SkewedNode) v1alpha1.SkewedNode {
			return v1alpha1.SkewedNode{Name: Clean(n.Name), Offset: Clean(n.Offset)}
		}),
	}
	if c := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionClockSkewed); c != nil {
		p.Clocks = Clean(sentence(c.Message))
	}
	for _, part := range b.sections(noLeader) {
		section := Section{Label: part.label, Warning: part.tint == yellow}
		for _, passage := range part.passages {
			section.Passages = append(section.Passages, Passage{Clean(passage.text), passage.command})
		}
		if len(section.Passages) > 0 && section.Label != "History" { // the timeline has that
			p.Explanation = append(p.Explanation, section)
		}
	}
	return p
}
