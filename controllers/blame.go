package controllers

import (
	"maps"
	"math"
	"slices"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// This file says why some pods are Red while the fleet is not. It changes no color.

const (
	// minNoise is the least share of failing calls that can isolate a pod by chance.
	minNoise = 0.01
	// It takes minNoiseCalls to tell that share, of which minNoiseFailures went badly.
	minNoiseCalls, minNoiseFailures = 20, 2
	// A pod's failures are beyond chance if the fleet would have such a streak in fewer
	// than streakOdds of its windows, or if they are so many deviations above the rest's.
	streakOdds, rateDeviations = 1e-4, 5
)

// pod is an attached client.
type pod struct {
	*circuit.Snapshot
	// workload is namespace/name.
	workload string
	isolated bool
}

func byNode(p pod) string     { return p.Node }
func byWorkload(p pod) string { return p.workload }

// blame is the cause of some pods' isolation. The zero value means that there is none.
type blame struct {
	reason, message  string
	nodes, workloads []string // sorted
}

// assignBlame is told whether noise was blamed last. A pod may stay Red for long after
// the noise has left every window, and that alone is no evidence against it.
func assignBlame(pods []pod, wasNoise bool) blame {
	if !slices.ContainsFunc(pods, func(p pod) bool { return p.isolated }) {
		return blame{}
	}
	usual := noiseOf(pods)
	broken := slices.DeleteFunc(slices.Clone(pods), func(p pod) bool {
		return !p.isolated || usual.explains(&p.Counts) || wasNoise && badCalls(&p.Counts) == 0
	})
	if len(broken) == 0 {
		return blame{reason: v1alpha1.ReasonScatteredFailures,
			message: "Some pods are Red by themselves by chance: calls fail all over the fleet, and no node or workload stands out"}
	}
	nodes, workloads := suspects(pods, broken, byNode), suspects(pods, broken, byWorkload)
	var b blame
	// One bad rollout is likelier than several nodes that each break for one workload.
	if names := namesOf(broken, byWorkload); len(names) == 1 && len(namesOf(broken, byNode)) > 1 &&
		slices.ContainsFunc(pods, func(p pod) bool { return p.sound() && p.workload != names[0] }) {
		b.workloads, broken = names, nil
	}
	for _, p := range broken {
		if node, workload := nodes[p.Node], workloads[p.workload]; node > max(0, workload) {
			b.nodes = append(b.nodes, p.Node)
		} else if workload > max(0, node) {
			b.workloads = append(b.workloads, p.workload)
		}
	}
	b.nodes, b.workloads = sortedSet(b.nodes), sortedSet(b.workloads)

	const red, most = "Pods are Red by themselves, while the fleet is not, ", v1alpha1.MaxListedNodes
	switch {
	case len(b.nodes) > 0 && len(b.workloads) > 0:
		b.reason, b.message = v1alpha1.ReasonNodesFailingAlone, red+"on "+list(b.nodes, most)+", and in workload "+list(b.workloads, most)
	case len(b.nodes) > 0:
		b.reason, b.message = v1alpha1.ReasonNodesFailingAlone, red+"on "+list(b.nodes, most)
	case len(b.workloads) > 0:
		b.reason, b.message = v1alpha1.ReasonWorkloadsFailingAlone, red+"in workload "+list(b.workloads, most)
	case len(nodes) == 0 && len(workloads) == 0:
		b.reason, b.message = v1alpha1.ReasonPodsFailingAlone,
			"Some pods of "+list(namesOf(broken, byWorkload), 3)+" are Red by themselves, while its other pods succeed, as do others on the same nodes"
	default:
		b.reason, b.message = v1alpha1.ReasonPodsFailingAlone, "Pods of "+list(namesOf(broken, byWorkload), 3)+" on "+list(namesOf(broken, byNode), 3)+
			" are Red by themselves. Too few other pods have called to tell whether the workload or the node is at fault"
	}
	return b
}

// sound reports whether the pod's calls mostly succeed.
func (p pod) sound() bool {
	return !p.isolated && p.LastSuccess != 0 && p.Failures+p.SlowCalls <= p.Successes
}

// suspects scores the nodes or workloads of the broken pods: one up for each of
// those, and one down for each pod whose last call succeeded. It leaves out any
// with a pod that has succeeded since the others broke.
func suspects(pods, broken []pod, group func(pod) string) map[string]int {
	scores, brokeAt := make(map[string]int), make(map[string]circuit.Instant)
	for _, p := range broken {
		scores[group(p)]++
		brokeAt[group(p)] = max(brokeAt[group(p)], p.IsolatedAt)
	}
	for _, p := range pods {
		switch _, suspect := scores[group(p)]; {
		case !suspect || !p.sound():
		case p.LastSuccess > brokeAt[group(p)]:
			delete(scores, group(p))
		case p.ConsecutiveFailures == 0:
			scores[group(p)]--
		}
	}
	return scores
}

// noise is the calls of pods that are not known to be broken.
type noise struct{ calls, bad float64 }

// noiseOf leaves out each pod's current streak, since that may be a fault that has
// yet to isolate it. Isolated pods' earlier calls count only if there are too few others.
func noiseOf(pods []pod) noise {
	var sound, all noise
	for _, p := range pods {
		streak := min(p.ConsecutiveFailures, p.Failures)
		calls, bad := float64(p.Calls()-streak), float64(badCalls(&p.Counts)-streak)
		if all = (noise{all.calls + calls, all.bad + bad}); !p.isolated {
			sound = noise{sound.calls + calls, sound.bad + bad}
		}
	}
	if sound.calls < minNoiseCalls {
		return all
	}
	return sound
}

func badCalls(c *circuit.Counts) int64 { return min(c.Failures+c.SlowCalls, c.Calls()) }

// explains reports whether a pod as sound as the rest could have had these calls.
func (n noise) explains(c *circuit.Counts) bool {
	if n.calls < minNoiseCalls || n.bad < max(minNoiseFailures, minNoise*n.calls) {
		return false
	}
	rate, calls := n.bad/n.calls, float64(c.Calls())
	deviation := math.Sqrt(calls*rate*(1-rate)*(1+calls/n.calls) + 0.5)
	return n.calls*math.Pow(rate, float64(c.ConsecutiveFailures)) >= streakOdds && float64(badCalls(c))-rate*calls <= rateDeviations*deviation
}

func namesOf(pods []pod, group func(pod) string) []string {
	names := make(map[string]bool)
	for _, p := range pods {
		names[group(p)] = true
	}
	return slices.Sorted(maps.Keys(names))
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
