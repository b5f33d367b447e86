package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ResetAnnotation resets a breaker to Green with empty counts, once for each
// new value.
const ResetAnnotation = "signalbox.dev/reset"

// CircuitBreaker is one traffic light, shared by every pod that opens a breaker
// of this name. Green lets calls run, Red rejects them, and Yellow lets some
// through. With an empty spec it decides by itself when and how much to reject.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=cb,categories=signalbox
// +kubebuilder:selectablefield:JSONPath=".status.color"
// +kubebuilder:printcolumn:name="Color",type=string,JSONPath=".status.color"
// +kubebuilder:printcolumn:name="Admitted%",type=integer,JSONPath=".status.admittedPercent"
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=".spec.mode"
// +kubebuilder:printcolumn:name="Lock",type=string,JSONPath=".status.lock.color"
// +kubebuilder:printcolumn:name="Failing-Keys",type=integer,JSONPath=".status.failingKeysTotal"
// +kubebuilder:printcolumn:name="Clients",type=integer,JSONPath=".status.clients"
// +kubebuilder:printcolumn:name="Skew",type=string,JSONPath=".status.skew"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].status"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Rules",type=string,JSONPath=".status.rules",priority=1
type CircuitBreaker struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says when the breaker trips and how it recovers. It may be empty.
	// +kubebuilder:default={}
	// +optional
	Spec CircuitBreakerSpec `json:"spec,omitzero"`

	// status is what the operator last saw in Redis.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status CircuitBreakerStatus `json:"status,omitzero"`
}

// CircuitBreakerList is a list of CircuitBreakers.
//
// +kubebuilder:object:root=true
type CircuitBreakerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CircuitBreaker `json:"items"`
}

// Duration is a length of time such as 500ms, 30s or 1m30s.
//
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:Type=""
// ---
// It is a string, because one stored value that metav1.Duration cannot parse
// would stop the informer for every object. The schema lets a number through
// to each field's rule, whose refusal says what to write instead. The rules give
// the reason Forbidden, as Invalid would quote the schema's type for the value.
type Duration string

// Mode says whether a breaker's color rejects calls.
//
// +kubebuilder:validation:Enum=Enforce;Observe
type Mode string

// The modes.
const (
	ModeEnforce Mode = "Enforce"
	ModeObserve Mode = "Observe"
)

// CircuitBreakerSpec says when a breaker trips and how it recovers.
type CircuitBreakerSpec struct {
	// window is how long a call counts, from 1s to 24h. When unset, counts cover
	// 60s and a streak of failures never ages.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be a duration from 1s to 24h with a unit of ms, s, m or h, such as 30s or 1m30s (a day is 24h)",reason=FieldValueForbidden
	// +optional
	Window Duration `json:"window,omitempty"`

	// trip lists the rules that turn the breaker Red; any one of them does. With
	// none listed the breaker is automatic: it trips on a dead or hung dependency,
	// and sheds a share of calls under overload, for as long as that helps.
	// +optional
	Trip Trip `json:"trip,omitzero"`

	// minimumNodes is how many nodes must be failing before the whole fleet trips,
	// unless every node that made calls is. Below that, only the failing pods turn
	// Red, and status lists their nodes as isolated.
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +optional
	MinimumNodes int32 `json:"minimumNodes,omitempty"`

	// recovery says how a Red breaker gets back to Green.
	// +optional
	Recovery Recovery `json:"recovery,omitzero"`

	// failOn lists the HTTP statuses and gRPC codes that are failures.
	// +optional
	FailOn FailOn `json:"failOn,omitzero"`

	// perKey tunes the breaker's keys.
	// +optional
	PerKey PerKey `json:"perKey,omitzero"`

	// lock holds the breaker at Red or Green, on top of its real state.
	// +optional
	Lock *Lock `json:"lock,omitempty"`

	// emergencyLock is the lock that "kubectl signalbox lock" sets. Leave it out of
	// manifests. While it is in force it wins over lock, which applies again after it.
	// +optional
	EmergencyLock *Lock `json:"emergencyLock,omitempty"`

	// emergencyKeyLocks are the locks that "kubectl signalbox lock --key" sets. Leave
	// them out of manifests. Each wins over its key's entry in perKey.locks.
	// +kubebuilder:validation:MaxItems=100
	// +listType=map
	// +listMapKey=key
	// +optional
	EmergencyKeyLocks []KeyLock `json:"emergencyKeyLocks,omitempty"`

	// mode is Enforce or Observe. In Observe, colors move and are reported, but
	// only a Red lock rejects calls.
	// +kubebuilder:default=Enforce
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// allowedNamespaces lists other namespaces whose workloads may open this breaker,
	// as "namespace/name". Their calls count, and can trip it. It takes effect where
	// the operator manages Redis's users, as it does with the bundled Redis.
	// +kubebuilder:validation:MaxItems=500
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	// +optional
	AllowedNamespaces []string `json:"allowedNamespaces,omitempty"`

	// clockSkew says when a node's clock is reported as wrong. Skew never changes
	// what a breaker does.
	// +optional
	ClockSkew ClockSkew `json:"clockSkew,omitzero"`
}

// Trip lists the rules that turn a breaker Red.
//
// +kubebuilder:validation:XValidation:rule="!has(self.__for__) || has(self.consecutiveFailures) || has(self.failures) || has(self.failureRate) || has(self.slowCallRate)",message="applies to listed rules, so list one, or leave it out for an automatic breaker",fieldPath=".for",reason=FieldValueForbidden
type Trip struct {
	// consecutiveFailures trips on this many failures in a row across all pods.
	// With a window set, only failures inside it count.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000000
	// +optional
	ConsecutiveFailures int32 `json:"consecutiveFailures,omitempty"`

	// failures trips on this many failures in the window, whatever succeeded
	// between them.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000000
	// +optional
	Failures int32 `json:"failures,omitempty"`

	// failureRate trips when a share of the calls in the window failed.
	// +optional
	FailureRate *Rate `json:"failureRate,omitempty"`

	// slowCallRate trips when a share of the calls in the window were slow.
	// +optional
	SlowCallRate *SlowCallRate `json:"slowCallRate,omitempty"`

	// for is how long a listed rule must hold before it trips, up to 24h. When unset
	// it trips at once.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$') && duration(self) >= duration('0s') && duration(self) <= duration('24h')",message="must be a duration from 0s to 24h with a unit of ms, s, m or h, such as 30s or 1m30s (a day is 24h)",reason=FieldValueForbidden
	// +optional
	For Duration `json:"for,omitempty"`
}

// Rate is a share of the calls in the window.
type Rate struct {
	// percent is the share at or above which the rule trips, as a whole number
	// from 1 to 100.
	// +kubebuilder:default=50
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Type=""
	// +kubebuilder:validation:Format=""
	// +kubebuilder:validation:XValidation:rule="type(self) == int && self >= 1 && self <= 100",message="must be a whole number from 1 to 100, with no % sign or quotes, such as 50",reason=FieldValueForbidden
	// +optional
	Percent int32 `json:"percent,omitempty"`

	// minimumCalls is how many calls the window must hold before the rule applies.
	// +kubebuilder:default=20
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000000
	// +optional
	MinimumCalls int32 `json:"minimumCalls,omitempty"`
}

// SlowCallRate is a share of slow calls.
type SlowCallRate struct {
	Rate `json:",inline"`

	// slowerThan is the duration above which a call is slow, from 1ms to 24h.
	// A slow probe is a bad one.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$') && duration(self) >= duration('1ms') && duration(self) <= duration('24h')",message="must be a duration from 1ms to 24h with a unit of ms, s, m or h, such as 30s or 1m30s (a day is 24h)",reason=FieldValueForbidden
	// +required
	SlowerThan Duration `json:"slowerThan"`
}

// Recovery says how a Red breaker gets back to Green.
//
// +kubebuilder:validation:XValidation:rule="!has(self.maxCoolOff) || !has(self.coolOff) || ![self.maxCoolOff, self.coolOff].all(d, type(d) == string && d.matches('^([0-9.]{1,19}(ms|s|m|h))+$')) || duration(self.maxCoolOff) >= duration(self.coolOff)",message="must be at least coolOff",fieldPath=".maxCoolOff",reason=FieldValueForbidden
type Recovery struct {
	// coolOff is how long Red lasts before probing starts, from 100ms to 24h. When
	// unset, recovery is automatic: it probes often, and then lets calls back in as
	// fast as they go well. An edit applies from the next Red.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$') && duration(self) >= duration('100ms') && duration(self) <= duration('24h')",message="must be a duration from 100ms to 24h with a unit of ms, s, m or h, such as 30s or 1m30s (a day is 24h)",reason=FieldValueForbidden
	// +optional
	CoolOff Duration `json:"coolOff,omitempty"`

	// maxCoolOff lets each failed recovery double the cool-off, up to this. With
	// coolOff set and maxCoolOff unset, the cool-off is fixed. It also caps a
	// wait that the dependency asks for, which is otherwise capped at 5m.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$') && duration(self) >= duration('100ms') && duration(self) <= duration('24h')",message="must be a duration from 100ms to 24h with a unit of ms, s, m or h, such as 30s or 1m30s (a day is 24h)",reason=FieldValueForbidden
	// +optional
	MaxCoolOff Duration `json:"maxCoolOff,omitempty"`

	// rampUp lets calls back in over at least this long after good probes, from 100ms
	// to 24h. With coolOff set and rampUp unset, they all return at once.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$') && duration(self) >= duration('100ms') && duration(self) <= duration('24h')",message="must be a duration from 100ms to 24h with a unit of ms, s, m or h, such as 30s or 1m30s (a day is 24h)",reason=FieldValueForbidden
	// +optional
	RampUp Duration `json:"rampUp,omitempty"`

	// successes is how many good probes end a trip.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Successes int32 `json:"successes,omitempty"`

	// allowedFailures is how many bad probes are tolerated on the way to Green.
	// The default is 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	AllowedFailures int32 `json:"allowedFailures,omitempty"`

	// concurrentProbes is how many probes may run at once, across all pods.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	ConcurrentProbes int32 `json:"concurrentProbes,omitempty"`

	// probeTimeout frees the slot of a probe that has not ended, from 100ms to 24h.
	// The call itself is not cancelled.
	// +kubebuilder:default="30s"
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$') && duration(self) >= duration('100ms') && duration(self) <= duration('24h')",message="must be a duration from 100ms to 24h with a unit of ms, s, m or h, such as 30s or 1m30s (a day is 24h)",reason=FieldValueForbidden
	// +optional
	ProbeTimeout Duration `json:"probeTimeout,omitempty"`
}

// Lock holds a breaker at one color. It has one owner, so an apply cannot mix
// the color of one lock with the end of another.
//
// +structType=atomic
type Lock struct {
	// color is Red, to reject every call, or Green, to let every call run. Calls
	// under a Green lock move nothing.
	// +kubebuilder:validation:Enum=Red;Green
	// +required
	Color Color `json:"color"`

	// reason says why, for people. Rejected callers see it too.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Reason string `json:"reason,omitempty"`

	// until is when the lock ends by Redis's clock, such as 2027-03-01T04:00:00Z.
	// It ends on time with the operator down. When unset, the lock stays until it
	// is removed.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)? ?([Zz]|UTC|[+-]([01][0-9]|2[0-3])(:?[0-5][0-9])?)$') && timestamp(self.substring(0, 10) + 'T00:00:00Z') >= timestamp('1970-01-01T00:00:00Z')",message="must be a date and time with a zone, such as 2027-03-01T04:00:00Z or 2027-03-01 04:00:00+0000",reason=FieldValueForbidden
	// +optional
	Until string `json:"until,omitempty"`
}

// ClockSkew says when a node's clock is reported as wrong.
type ClockSkew struct {
	// tolerance is how far a node's clock may be from Redis's, from 100ms to 24h.
	// +kubebuilder:default="5s"
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$') && duration(self) >= duration('100ms') && duration(self) <= duration('24h')",message="must be a duration from 100ms to 24h with a unit of ms, s, m or h, such as 30s or 1m30s (a day is 24h)",reason=FieldValueForbidden
	// +optional
	Tolerance Duration `json:"tolerance,omitempty"`

	// disabled turns off the ClockSkewed condition and the pods' warning.
	// +optional
	Disabled bool `json:"disabled,omitempty"`
}
