package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Color is a breaker's color.
type Color string

// The colors. Only status is ever Yellow or Unknown.
const (
	ColorGreen   Color = "Green"
	ColorYellow  Color = "Yellow"
	ColorRed     Color = "Red"
	ColorUnknown Color = "Unknown"
)

// MaxListedNodes is the most nodes that a list in status names.
const MaxListedNodes = 20

// QuickCoolOff is the cool-off below which status does not follow each failed
// recovery.
const QuickCoolOff = 5 * time.Second

// ReasonNoResource is that of the Event about a breaker that a workload opens and
// no resource defines. It is repeated each NoResourceEvery while that lasts.
const (
	ReasonNoResource = "NoResource"
	NoResourceEvery  = 5 * time.Minute
)

// The condition types.
const (
	// ConditionReady is True once this generation's config has been written to
	// Redis. A Red breaker or a later outage does not change it.
	ConditionReady = "Ready"
	// ConditionTripped is True while the state beneath any lock lets only probes run.
	// Its reason is then the rule that tripped.
	ConditionTripped = "Tripped"
	// ConditionShedding is True while an automatic breaker rejects a share of calls.
	// Its reason is then Overloaded or Failing, and its message says what was seen.
	ConditionShedding = "Shedding"
	// ConditionClockSkewed is True while some node's clock is beyond the tolerance.
	ConditionClockSkewed = "ClockSkewed"
	// ConditionNodesIsolated is True while some pods are Red and the fleet is not.
	// Its reason says whether nodes, workloads or neither are to blame.
	ConditionNodesIsolated = "NodesIsolated"
	// ConditionKeysFailing is present while calls are rejected for some keys.
	ConditionKeysFailing = "KeysFailing"
	// ConditionDelayed is present while the operator gets no pushes from Redis.
	ConditionDelayed = "Delayed"
	// ConditionReconciling is present while the config is waiting to be written.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present while a person must act first.
	ConditionStalled = "Stalled"
)

// The reasons of conditions.
const (
	ReasonConfigWritten         = "ConfigWritten"         // Ready
	ReasonNotTripped            = "NotTripped"            // Tripped
	ReasonNotShedding           = "NotShedding"           // Shedding
	ReasonRampingUp             = "RampingUp"             // Shedding
	ReasonNodeClockSkewed       = "NodeClockSkewed"       // ClockSkewed
	ReasonRedisClockSkewed      = "RedisClockSkewed"      // ClockSkewed: all nodes share one offset
	ReasonClocksInSync          = "ClocksInSync"          // ClockSkewed
	ReasonNoMeasurement         = "NoMeasurement"         // ClockSkewed
	ReasonNodesFailingAlone     = "NodesFailingAlone"     // NodesIsolated
	ReasonWorkloadsFailingAlone = "WorkloadsFailingAlone" // NodesIsolated
	ReasonPodsFailingAlone      = "PodsFailingAlone"      // NodesIsolated: no one node or workload explains it
	ReasonScatteredFailures     = "ScatteredFailures"     // NodesIsolated: chance explains it
	ReasonNoneIsolated          = "NoneIsolated"          // NodesIsolated
	ReasonKeysFailing           = "KeysFailing"           // KeysFailing
	ReasonKeysFailingInPods     = "KeysFailingInPods"     // KeysFailing: the fleet has not tripped some of them
	ReasonSubscriptionRefused   = "SubscriptionRefused"   // Delayed

	// Any condition may carry these, when the operator cannot write or cannot know.
	ReasonRedisUnavailable = "RedisUnavailable"
	ReasonUnreadableData   = "UnreadableData"
	ReasonFenced           = "Fenced"
	ReasonPrefixTaken      = "PrefixTaken"
	ReasonInvalidSpec      = "InvalidSpec"
)

// CircuitBreakerStatus is what the operator last saw in Redis. It is not
// written while nothing changes much, so live counts are in metrics instead.
type CircuitBreakerStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// color is Green, Yellow or Red, or the lock's color while one is in force. It
	// is Unknown when the operator cannot read Redis.
	// +kubebuilder:validation:Enum=Green;Yellow;Red;Unknown
	// +optional
	Color Color `json:"color,omitempty"`

	// since is when the breaker took this color. Red and Yellow are one outage, so
	// for both it is when that began.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`

	// admittedPercent is about how many of the fleet's calls the color lets through,
	// probes aside. In Observe mode it is how many it would. It is absent when the
	// color is Unknown.
	// +optional
	AdmittedPercent *int32 `json:"admittedPercent,omitempty"`

	// wouldReject is, in Observe mode, how many calls the attached processes would
	// have rejected since they began, rounded down to one digit.
	// +optional
	WouldReject int64 `json:"wouldReject,omitempty"`

	// lock is the lock in force. It goes when its until has passed.
	// +optional
	Lock *Lock `json:"lock,omitempty"`

	// rules sums up the trip rules in force, or is "automatic".
	// +optional
	Rules string `json:"rules,omitempty"`

	// trips is how often the breaker has gone from Green to Red.
	// +kubebuilder:default=0
	// +optional
	Trips int64 `json:"trips"`

	// lastTrip says when and why it last did.
	// +optional
	LastTrip *LastTrip `json:"lastTrip,omitempty"`

	// recoveryScheduledAfter is when the cool-off ends. It is set for as long as
	// the condition Tripped is True. Under a cool-off of less than 5s
	// it does not follow each failed recovery.
	// +optional
	RecoveryScheduledAfter *metav1.Time `json:"recoveryScheduledAfter,omitempty"`

	// recoveryStartedAt is when the breaker last turned Yellow.
	// +optional
	RecoveryStartedAt *metav1.Time `json:"recoveryStartedAt,omitempty"`

	// recoveredAt is when good probes last ended a trip.
	// +optional
	RecoveredAt *metav1.Time `json:"recoveredAt,omitempty"`

	// lastHandledReset is the last value of the signalbox.dev/reset annotation
	// that was acted on.
	// +optional
	LastHandledReset string `json:"lastHandledReset,omitempty"`

	// clients is how many processes are attached. Zero means that no workload uses
	// this breaker. It is absent when the color is Unknown.
	// +optional
	Clients *int32 `json:"clients,omitempty"`

	// workloads groups the attached processes: the first 20, by the share of them that
	// is rejecting calls and then by name.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Workloads []Workload `json:"workloads,omitempty"`

	// workloadsTotal counts the workloads, listed or not.
	// +optional
	WorkloadsTotal int32 `json:"workloadsTotal,omitempty"`

	// traffic is the fleet's calls, rounded. It is written when it has changed much, at
	// most once a minute, or every 10s in an incident. It is absent until there are calls.
	// +optional
	Traffic *Traffic `json:"traffic,omitempty"`

	// incidents are the last 10, newest first. Locks and resets are among them.
	// +kubebuilder:validation:MaxItems=10
	// +listType=atomic
	// +optional
	Incidents []Incident `json:"incidents,omitempty"`

	// incidentTotals adds up the calls of all incidents, listed or not.
	// +optional
	IncidentTotals *IncidentTotals `json:"incidentTotals,omitempty"`

	// failingKeys are 20 of the keys whose calls are being rejected: those that tripped
	// first, then those locked Red, and then the isolated ones. In a storm of changes
	// they lag by up to 30s.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	FailingKeys []FailingKey `json:"failingKeys,omitempty"`

	// failingKeysTotal counts the failing keys, listed or not. Of the isolated ones it
	// counts at most five for each pod.
	// +optional
	FailingKeysTotal int32 `json:"failingKeysTotal,omitempty"`

	// shownKey describes the key that the annotation signalbox.dev/show-key names,
	// even if it is Green.
	// +optional
	ShownKey *FailingKey `json:"shownKey,omitempty"`

	// lastHandledKeyReset is the last value of the signalbox.dev/reset-key annotation
	// that was acted on.
	// +optional
	LastHandledKeyReset string `json:"lastHandledKeyReset,omitempty"`

	// isolatedWorkloads names, as namespace/name, the workloads that are to blame for
	// pods that are Red by themselves: the first 20 in alphabetical order.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	IsolatedWorkloads []string `json:"isolatedWorkloads,omitempty"`

	// isolatedNodes names the nodes that are to blame for pods that are Red by
	// themselves: the first 20 in alphabetical order.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	IsolatedNodes []string `json:"isolatedNodes,omitempty"`

	// isolatedNodesTotal counts the isolated nodes, listed or not.
	// +optional
	IsolatedNodesTotal int32 `json:"isolatedNodesTotal,omitempty"`

	// skewedNodes names the nodes whose clocks are beyond the tolerance: the first
	// 20 in alphabetical order.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	SkewedNodes []SkewedNode `json:"skewedNodes,omitempty"`

	// skewedNodesTotal counts the skewed nodes, listed or not.
	// +optional
	SkewedNodesTotal int32 `json:"skewedNodesTotal,omitempty"`

	// skew sums up the ClockSkewed condition for kubectl get.
	// +optional
	Skew string `json:"skew,omitempty"`

	// conditions are Ready, Tripped, Shedding, ClockSkewed and NodesIsolated, and also
	// KeysFailing, Reconciling, Stalled or Delayed while one holds.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// LastTrip says when and why a breaker last went from Green to Red.
type LastTrip struct {
	// time is when it tripped, by Redis's clock.
	Time metav1.Time `json:"time"`
	// rule is Dead, Hung or MostlyFailing for an automatic breaker. Otherwise it is
	// ConsecutiveFailures, Failures, FailureRate or SlowCallRate. A program may add its own.
	Rule string `json:"rule"`
	// successes is the successful calls in the window at that time.
	Successes int64 `json:"successes"`
	// failures is the failed calls in the window at that time.
	Failures int64 `json:"failures"`
	// slowCalls is the slow calls in the window at that time.
	// +optional
	SlowCalls int64 `json:"slowCalls,omitempty"`
	// consecutiveFailures is the streak of failures at that time.
	// +optional
	ConsecutiveFailures int64 `json:"consecutiveFailures,omitempty"`
	// unanswered is the calls that were under way, when the rule is Hung.
	// +optional
	Unanswered int64 `json:"unanswered,omitempty"`
	// lastError is the class of the newest failure, such as "timeout" or
	// "HTTP 503". It holds error text only if the workload opted in.
	// +optional
	LastError string `json:"lastError,omitempty"`
}

// SkewedNode is a node whose clock is wrong.
type SkewedNode struct {
	// name is the node's name.
	Name string `json:"name"`
	// offset is how far its clock is ahead of Redis's (+) or behind it (-), rounded.
	Offset string `json:"offset"`
}
