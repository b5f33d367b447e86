package report

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// noticeableFailures is the percentage of failed calls that is worth a diagnosis
// while none is rejected.
const noticeableFailures = 5

const nodeAdvice = "Check the network and DNS there."

// Culprit is where a breaker's trouble lies.
type Culprit string

// The culprits.
const (
	TheDependency Culprit = "Dependency"
	SomeNodes     Culprit = "Node"
	SomeWorkloads Culprit = "Workload"
	SomePods      Culprit = "Pods"
	// Noise is failures that are spread over all callers, and too few to trip the fleet.
	Noise Culprit = "Noise"
)

// label heads a diagnosis in explain and doctor.
func (c Culprit) label() string {
	return map[Culprit]string{TheDependency: "Cause", SomeNodes: "Nodes", SomeWorkloads: "Workload", SomePods: "Pods", Noise: "Noise"}[c]
}

// Diagnosis says where trouble lies, and what to do about it. Its text is not cleaned.
type Diagnosis struct {
	Culprit Culprit `json:"culprit"`
	// Names is the nodes, or the workloads as namespace/name.
	Names  []string `json:"names,omitempty"`
	Text   string   `json:"text"`
	Advice string   `json:"advice"`
}

// Diagnoses returns what is wrong beneath any lock. There is usually one or none,
// and two when both a node and a workload are at fault.
func (b Breaker) Diagnoses() []Diagnosis {
	if b.Color() == v1alpha1.ColorUnknown {
		return nil
	}
	if (b.tripped() || b.shedding() != nil) && b.Status.WorkloadsTotal > 0 { // with no callers left there is no telling
		return []Diagnosis{b.blameDependency()}
	}
	var found []Diagnosis
	if names := b.Status.IsolatedNodes; len(names) > 0 {
		found = append(found, Diagnosis{SomeNodes, names,
			"Pods on " + b.isolatedNodes(v1alpha1.MaxListedNodes) + " are Red by themselves, while pods on other nodes succeed.",
			nodeAdvice})
	}
	if names := b.Status.IsolatedWorkloads; len(names) > 0 {
		found = append(found, Diagnosis{SomeWorkloads, names,
			"Pods of " + b.isolatedWorkloads(v1alpha1.MaxListedNodes) + " are Red by themselves, while other workloads succeed.",
			"Check that workload's last rollout, and its address, credentials and network policy for the dependency."})
	}
	const noiseAdvice = "Look at the dependency's own errors."
	switch c, traffic := b.isolated(), b.Status.Traffic; {
	case len(found) > 0:
	case c != nil && c.Reason == v1alpha1.ReasonScatteredFailures:
		found = append(found, Diagnosis{Noise, nil, sentence(c.Message),
			noiseAdvice + " If so many failures are normal, list a failureRate above them, or no rule at all."})
	case c != nil:
		found = append(found, Diagnosis{SomePods, nil, sentence(c.Message), "Compare those pods with ones that succeed: their version, their config and where they run."})
	case traffic != nil && traffic.FailurePercent >= noticeableFailures && b.Color() == v1alpha1.ColorGreen && b.lock() == nil && !b.justHadIncident() &&
		b.Status.FailingKeysTotal == 0:
		found = append(found, Diagnosis{Noise, nil,
			fmt.Sprintf("About %d%% of calls fail. That has not tripped the fleet, nor any pod by itself.", traffic.FailurePercent), noiseAdvice})
	}
	return found
}

func (b Breaker) blameDependency() Diagnosis {
	if b.shedding() != nil {
		return Diagnosis{TheDependency, nil, "The dependency gets more calls than it serves.", "Give it more capacity or quota, or call it less."}
	}
	trouble := "Calls to the dependency fail"
	if trip := b.Status.LastTrip; trip != nil && trip.Rule == circuit.RuleSlowCallRate {
		trouble = "Calls to the dependency are slow"
	}
	if spec, err := b.Spec.Resolve(); err == nil && spec.MinimumNodes == 1 {
		return Diagnosis{TheDependency, nil, trouble + ". With minimumNodes at 1, that may be so for only one node or workload.",
			"Look at the dependency, and then at its callers."}
	}
	if b.Status.Clients != nil && *b.Status.Clients == 1 {
		return Diagnosis{TheDependency, nil, trouble + ". Only one process is attached, so there is none to compare it with.",
			"Look at the dependency, and then at that pod's config and network."}
	}
	if b.Status.WorkloadsTotal == 1 {
		return Diagnosis{TheDependency, nil, trouble + " across the fleet, which is all one workload.",
			"Look at the dependency, and then at that workload's last rollout."}
	}
	return Diagnosis{TheDependency, nil, trouble + " across the fleet.", "Look at the dependency."}
}

// justHadIncident reports whether status.traffic was measured in an incident.
func (b Breaker) justHadIncident() bool {
	incidents := b.Status.Incidents
	return len(incidents) > 0 && (incidents[0].End == nil || !incidents[0].End.Before(&b.Status.Traffic.Time))
}

// isolated returns the condition that says why some pods are Red by themselves, or nil.
func (b Breaker) isolated() *metav1.Condition {
	if c := meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionNodesIsolated); c != nil && c.Status == metav1.ConditionTrue {
		return c
	}
	return nil
}

func (b Breaker) isolatedWorkloads(most int) string {
	return Some(b.Status.IsolatedWorkloads, len(b.Status.IsolatedWorkloads), most)
}
