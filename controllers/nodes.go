package controllers

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// sameOffset is how close the nodes' offsets must be for Redis to be the odd one out.
const sameOffset = time.Second

// nodes is a breaker's attached clients, by node.
type nodes struct {
	clients  int32
	isolated []string // sorted
	// admitted and rejected count the attached clients' calls since each began.
	admitted, rejected int64
	// clocks has the nodes with a verdict on their clock.
	clocks map[string]protocol.Clock
	// recheckAt is when a pod that has just gone Red by itself counts as isolated.
	recheckAt circuit.Instant
}

func survey(fleet *protocol.Reply, state *circuit.State) nodes {
	n := nodes{clocks: make(map[string]protocol.Clock), recheckAt: circuit.Never}
	for i := range fleet.Snapshots {
		r := &fleet.Snapshots[i]
		if r.Gone {
			continue
		}
		node := r.Node
		n.clients++
		n.admitted, n.rejected = n.admitted+int64(r.Admitted), n.rejected+int64(r.Rejected)
		if r.IsolatedAt != 0 && fleet.Stored.State != nil && fleet.Stored.State.Last.Epoch == state.Last.Epoch && !state.Tripped() {
			// The age in the snapshot needs no clock; the time since then is Redis's.
			age := r.AsOf.Sub(r.IsolatedAt) + fleet.RedisTime().Sub(r.AsOf).Abs()
			if wait := circuit.IsolationDelay - age; wait > 0 {
				n.recheckAt = min(n.recheckAt, fleet.Now.Mono.Add(wait))
			} else {
				n.isolated = append(n.isolated, node)
			}
		}
		// A node's pods share its clock. A skewed one speaks for it, else the surest.
		known, ok := n.clocks[node]
		better := r.Clock.Verdict > known.Verdict || r.Clock.Verdict == known.Verdict && r.Clock.Offset.Uncertainty < known.Offset.Uncertainty
		if r.Clock.Verdict != skew.Unknown && (!ok || better) {
			n.clocks[node] = r.Clock
		}
	}
	slices.Sort(n.isolated)
	n.isolated = slices.Compact(n.isolated)
	return n
}

func (w *statusWriter) isolation(n *nodes) {
	w.IsolatedNodes, w.IsolatedNodesTotal = capped(n.isolated)
	if len(n.isolated) == 0 {
		w.set(v1alpha1.ConditionNodesIsolated, metav1.ConditionFalse, v1alpha1.ReasonNoneIsolated, "No pod is Red by itself")
		return
	}
	w.set(v1alpha1.ConditionNodesIsolated, metav1.ConditionTrue, v1alpha1.ReasonNodesFailingAlone,
		"Pods are Red by themselves, while the fleet is not, on "+list(n.isolated, v1alpha1.MaxListedNodes))
}

func (w *statusWriter) clocks(n *nodes, tolerance time.Duration) {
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
	w.SkewedNodes, w.SkewedNodesTotal = capped(skewed)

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
func capped[T any](all []T) ([]T, int32) {
	return all[:min(len(all), v1alpha1.MaxListedNodes)], int32(len(all))
}

func list(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
