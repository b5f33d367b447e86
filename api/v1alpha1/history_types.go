package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The most entries that status holds.
const (
	MaxWorkloads = 20
	MaxIncidents = 10
	MaxActions   = 4
)

// Traffic is the fleet's calls, rounded.
type Traffic struct {
	// callsPerSecond counts the calls that ran and those that were rejected, to two digits.
	CallsPerSecond int64 `json:"callsPerSecond"`
	// failurePercent is the share that failed, of the calls that ran.
	FailurePercent int32 `json:"failurePercent"`
	// time is when this was measured. It stands until traffic has changed much.
	Time metav1.Time `json:"time"`
}

// Workload is the attached processes that have one workload name.
type Workload struct {
	// name is the pod's name without its controller's suffixes, unless the program gave another.
	Name string `json:"name"`
	// namespace is the one that its pods run in.
	Namespace string `json:"namespace"`
	// clients is how many of its processes are attached.
	Clients int32 `json:"clients"`
	// rejecting is how many of those reject some or all calls, or in Observe mode would.
	Rejecting int32 `json:"rejecting"`
}

// The causes of an incident, besides a trip's rule, a reason for shedding and a
// reason of the condition NodesIsolated. The first four are also the kinds of Action.
const (
	CauseLockedRed   = "LockedRed"
	CauseLockedGreen = "LockedGreen"
	CauseReset       = "Reset"
	ActionUnlocked   = "Unlocked"
	// CauseUnobserved is rejections that were over before the operator could see why.
	CauseUnobserved = "Unobserved"
)

// Incident is a stretch of time in which calls were rejected or a lock was in
// force. A reset at any other time is an incident with no length.
type Incident struct {
	// start is when it began, by Redis's clock.
	Start metav1.Time `json:"start"`
	// end is absent while it goes on.
	// +optional
	End *metav1.Time `json:"end,omitempty"`
	// cause is the rule that tripped, the reason of the condition Shedding or
	// NodesIsolated, or LockedRed, LockedGreen, Reset or Unobserved.
	Cause string `json:"cause"`
	// message says what was seen, or is the lock's reason.
	// +optional
	Message string `json:"message,omitempty"`
	// failed is the calls that failed in it, with those that led up to it.
	Failed int64 `json:"failed"`
	// rejected is the calls that were rejected, or in Observe mode would have been.
	Rejected int64 `json:"rejected"`
	// actions are the last 4 locks, unlocks and resets after its start, oldest first.
	// +kubebuilder:validation:MaxItems=4
	// +listType=atomic
	// +optional
	Actions []Action `json:"actions,omitempty"`
}

// Action is something that a person did during an incident.
type Action struct {
	// time is when it took effect.
	Time metav1.Time `json:"time"`
	// kind is LockedRed, LockedGreen, Unlocked or Reset.
	Kind string `json:"kind"`
	// reason is the start of a lock's reason.
	// +optional
	Reason string `json:"reason,omitempty"`
}

// IncidentTotals adds up the calls of all incidents, listed or not.
type IncidentTotals struct {
	// failed is the sum of their failed calls.
	Failed int64 `json:"failed"`
	// rejected is the sum of their rejected calls.
	Rejected int64 `json:"rejected"`
	// time is when these, and so the newest incident's counts, were last brought up to date.
	Time metav1.Time `json:"time"`
}
