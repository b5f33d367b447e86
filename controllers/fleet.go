package controllers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

const (
	// sameOffset is how close the nodes' offsets must be for Redis to be the odd one out.
	sameOffset = time.Second
	// witnessDelay is how long the other pods take to report calls made after one was isolated.
	witnessDelay = 2500 * time.Millisecond
)

// fleet is a breaker's attached clients.
type fleet struct {
	pods  []pod
	blame blame
	// rejected counts their rejected calls since each began.
	rejected int64
	// clocks has the nodes with a verdict on their clock.
	clocks map[string]protocol.Clock
	// isolating is whether a pod has only just gone Red by itself. It counts as isolated,
	// or the blame for that is surer, at recheckAt.
	isolating bool
	recheckAt circuit.Instant
}

func survey(reply *protocol.Reply, state *circuit.State, cb *v1alpha1.CircuitBreaker) fleet {
	n := fleet{clocks: make(map[string]protocol.Clock), recheckAt: circuit.Never}
	for i := range reply.Snapshots {
		r := &reply.Snapshots[i]
		if r.Gone {
			continue
		}
		node, p := r.Node, pod{Snapshot: &r.Snapshot, workload: cmp.Or(r.Namespace, cb.Namespace) + "/" + r.Workload}
		if r.IsolatedAt != 0 && reply.Stored.State != nil && reply.Stored.State.Last.Epoch == state.Last.Epoch && !state.Tripped() {
			// The age in the snapshot needs no clock; the time since then is Redis's.
			age := r.AsOf.Sub(r.IsolatedAt) + reply.RedisTime().Sub(r.AsOf).Abs()
			if p.isolated = age >= circuit.IsolationDelay; !p.isolated {
				n.isolating, n.recheckAt = true, min(n.recheckAt, reply.Now.Mono.Add(circuit.IsolationDelay-age))
			} else if age < witnessDelay {
				n.recheckAt = min(n.recheckAt, reply.Now.Mono.Add(witnessDelay-age))
			}
		}
		n.pods, n.rejected = append(n.pods, p), n.rejected+int64(r.AllRejected())
		// A node's pods share its clock. A skewed one speaks for it, else the surest.
		known, ok := n.clocks[node]
		better := r.Clock.Verdict > known.Verdict || r.Clock.Verdict == known.Verdict && r.Clock.Offset.Uncertainty < known.Offset.Uncertainty
		if r.Clock.Verdict != skew.Unknown && (!ok || better) {
			n.clocks[node] = r.Clock
		}
	}
	was := meta.FindStatusCondition(cb.Status.Conditions, v1alpha1.ConditionNodesIsolated)
	n.blame = assignBlame(n.pods, was != nil && was.Reason == v1alpha1.ReasonScatteredFailures)
	return n
}

func (w *statusWriter) isolation(b *blame) {
	w.IsolatedNodes, w.IsolatedNodesTotal = capped(b.nodes, v1alpha1.MaxListedNodes)
	w.IsolatedWorkloads, _ = capped(b.workloads, v1alpha1.MaxWorkloads)
	if b.reason == "" {
		w.set(v1alpha1.ConditionNodesIsolated, metav1.ConditionFalse, v1alpha1.ReasonNoneIsolated, "No pod is Red by itself")
	} else {
		w.set(v1alpha1.ConditionNodesIsolated, metav1.ConditionTrue, b.reason, b.message)
	}
}

func (w *statusWriter) clocks(n *fleet, tolerance time.Duration) {
	shown := make(map[string]time.Duration)
	for _, node := range w.SkewedNodes {
		shown[node.Name], _ = time.ParseDuration(node.Offset) // zero means not shown
	}
	var skewed []v1alpha1.SkewedNode
	var words []string
	var offsets []time.Duration
	for _, name := range slices.Sorted(maps.Keys(n.clocks)) {
		if clock := n.clocks[name]; clock.Verdict == skew.Skewed {
			offset := skew.Format(skew.Round(clock.Offset, shown[name]))
			skewed = append(skewed, v1alpha1.SkewedNode{Name: name, Offset: offset})
			words, offsets = append(words, name+" "+offset), append(offsets, clock.Offset.Value)
		}
	}
	w.SkewedNodes, w.SkewedNodesTotal = capped(skewed, v1alpha1.MaxListedNodes)

	limit := text.Duration(tolerance)
	switch {
	case len(n.clocks) == 0:
		w.Skew = "unknown"
		w.set(v1alpha1.ConditionClockSkewed, metav1.ConditionUnknown, v1alpha1.ReasonNoMeasurement, "No node has a measurement of its clock")
	case len(skewed) == 0:
		w.Skew = "none"
		w.set(v1alpha1.ConditionClockSkewed, metav1.ConditionFalse, v1alpha1.ReasonClocksInSync, "Every measured clock is within "+limit+" of Redis's")
	case len(skewed) > 1 && len(skewed) == len(n.clocks) && slices.Max(offsets)-slices.Min(offsets) <= sameOffset:
		common, _ := time.ParseDuration(skewed[0].Offset) // formatted above
		w.Skew = "Redis " + skew.Format(-common)
		w.set(v1alpha1.ConditionClockSkewed, metav1.ConditionTrue, v1alpha1.ReasonRedisClockSkewed,
			"All nodes share one offset, so Redis's clock is probably the wrong one; check NTP on its host: "+list(words, v1alpha1.MaxListedNodes))
	default:
		w.Skew = list(words, 1)
		w.set(v1alpha1.ConditionClockSkewed, metav1.ConditionTrue, v1alpha1.ReasonNodeClockSkewed,
			"Clocks are more than "+limit+" from Redis's; check NTP on: "+list(words, v1alpha1.MaxListedNodes))
	}
}

// capped returns the part of a list that status holds, and the whole's length.
func capped[T any](all []T, most int) ([]T, int32) {
	return all[:min(len(all), most)], int32(len(all))
}

func list(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
