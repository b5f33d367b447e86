package report

import (
	"cmp"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

// Summary is a breaker as "status -o json" prints it.
type Summary struct {
	Namespace       string         `json:"namespace"`
	Name            string         `json:"name"`
	Color           v1alpha1.Color `json:"color"`
	Since           time.Time      `json:"since,omitzero"`
	AdmittedPercent *int32         `json:"admittedPercent,omitempty"`
	WouldReject     int64          `json:"wouldReject,omitempty"`
	Mode            v1alpha1.Mode  `json:"mode"`
	Rules           string         `json:"rules,omitempty"`
	Clients         *int32         `json:"clients,omitempty"`
	Trips           int64          `json:"trips"`

	LastTrip           *v1alpha1.LastTrip `json:"lastTrip,omitempty"`
	CoolOffEnds        time.Time          `json:"coolOffEnds,omitzero"`
	CoolOffSecondsLeft *int64             `json:"coolOffSecondsLeft,omitempty"`
	Lock               *v1alpha1.Lock     `json:"lock,omitempty"`
	LockSecondsLeft    *int64             `json:"lockSecondsLeft,omitempty"`

	Traffic            *v1alpha1.Traffic     `json:"traffic,omitempty"`
	Workloads          []v1alpha1.Workload   `json:"workloads,omitempty"`
	WorkloadsTotal     int32                 `json:"workloadsTotal,omitempty"`
	FailingKeys        []v1alpha1.FailingKey `json:"failingKeys,omitempty"`
	FailingKeysTotal   int32                 `json:"failingKeysTotal,omitempty"`
	IsolatedWorkloads  []string              `json:"isolatedWorkloads,omitempty"`
	IsolatedNodes      []string              `json:"isolatedNodes,omitempty"`
	IsolatedNodesTotal int32                 `json:"isolatedNodesTotal,omitempty"`
	SkewedNodes        []v1alpha1.SkewedNode `json:"skewedNodes,omitempty"`
	SkewedNodesTotal   int32                 `json:"skewedNodesTotal,omitempty"`

	// Problem is why the color is Unknown.
	Problem string `json:"problem,omitempty"`
	// Stale is what status is behind on.
	Stale string `json:"stale,omitempty"`
	// Deleted marks a watch's last word on a breaker.
	Deleted bool `json:"deleted,omitempty"`
}

// Summary returns the facts, with all text cleaned: JSON escapes some control
// characters, but "jq -r" would bring them back.
func (b Breaker) Summary() Summary {
	status := b.Status.DeepCopy()
	s := Summary{
		Namespace: b.Namespace, Name: b.Name, Color: b.Color(), Since: timeOf(status.Since).UTC(),
		Mode: cmp.Or(b.Spec.Mode, v1alpha1.ModeEnforce), Rules: Clean(status.Rules), Clients: status.Clients, Trips: status.Trips,
		AdmittedPercent: status.AdmittedPercent, WouldReject: status.WouldReject,
		LastTrip: status.LastTrip, CoolOffEnds: b.coolOffEnd().UTC(), CoolOffSecondsLeft: b.secondsUntil(b.coolOffEnd()),
		Lock: b.lock().DeepCopy(), LockSecondsLeft: b.secondsUntil(lockEnd(b.lock())),
		Traffic: status.Traffic, Workloads: status.Workloads, WorkloadsTotal: status.WorkloadsTotal, IsolatedWorkloads: status.IsolatedWorkloads,
		FailingKeys: status.FailingKeys, FailingKeysTotal: status.FailingKeysTotal,
		IsolatedNodes: status.IsolatedNodes, IsolatedNodesTotal: status.IsolatedNodesTotal,
		SkewedNodes: status.SkewedNodes, SkewedNodesTotal: status.SkewedNodesTotal,
	}
	if s.LastTrip != nil {
		s.LastTrip.Rule, s.LastTrip.LastError = Clean(s.LastTrip.Rule), Clean(s.LastTrip.LastError)
	}
	if s.Lock != nil {
		s.Lock.Reason = Clean(s.Lock.Reason)
	}
	for i, k := range s.FailingKeys {
		s.FailingKeys[i].Key, s.FailingKeys[i].Rule, s.FailingKeys[i].LastError = Clean(k.Key), Clean(k.Rule), Clean(k.LastError)
	}
	for i, w := range s.Workloads {
		s.Workloads[i].Namespace, s.Workloads[i].Name = Clean(w.Namespace), Clean(w.Name)
	}
	for i, workload := range s.IsolatedWorkloads {
		s.IsolatedWorkloads[i] = Clean(workload)
	}
	for i, node := range s.IsolatedNodes {
		s.IsolatedNodes[i] = Clean(node)
	}
	for i, node := range s.SkewedNodes {
		s.SkewedNodes[i] = v1alpha1.SkewedNode{Name: Clean(node.Name), Offset: Clean(node.Offset)}
	}
	if p := b.Problem(); p != nil {
		s.Problem = Clean(p.Reason + ": " + p.Message)
	}
	if l := b.lag(); l != nil {
		s.Stale = l.what
	}
	return s
}

func (b Breaker) secondsUntil(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(int64(wholeSeconds(t.Sub(b.Now)) / time.Second))
}
