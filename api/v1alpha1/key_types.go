package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// ResetKeyAnnotation resets one key, once for each new value. The value is any word,
	// a space and the key.
	ResetKeyAnnotation = "signalbox.dev/reset-key"
	// ShowKeyAnnotation names the key that status.shownKey describes.
	ShowKeyAnnotation = "signalbox.dev/show-key"
	// RuleLocked is FailingKey.Rule of a key that has a lock of its own.
	RuleLocked = "Locked"

	// MaxFailingKeys is the most keys that status lists.
	MaxFailingKeys = 20
	// MaxEmergencyKeyLocks is the most entries in spec.emergencyKeyLocks.
	MaxEmergencyKeyLocks = 100
)

// PerKey tunes the keys of a breaker. Any breaker can be used with keys.
type PerKey struct {
	// idleTimeout is how long a pod remembers a healthy key that gets no calls, from 1s to 24h.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be a duration from 1s to 24h with a unit of ms, s, m or h, such as 30s or 1m30s (a day is 24h)",reason=FieldValueForbidden
	// +optional
	IdleTimeout Duration `json:"idleTimeout,omitempty"`

	// locks hold single keys at Red or Green. The breaker's own lock wins over them.
	// +kubebuilder:validation:MaxItems=200
	// +listType=map
	// +listMapKey=key
	// +optional
	Locks []KeyLock `json:"locks,omitempty"`
}

// KeyLock holds one key at one color.
type KeyLock struct {
	// key is as the program gives it. One that is empty, has a space at an end or holds
	// anything that does not print is written as a Go string literal, quotes included.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	// +required
	Key string `json:"key"`

	Lock `json:",inline"`
}

// FailingKey is a key whose calls are being rejected.
type FailingKey struct {
	// key is written as in a lock, and cut after 256 bytes. Treat it as text from a stranger.
	Key string `json:"key"`
	// color is Red, or Yellow while the key is shed or ramped up, or once it has waited a
	// minute for a call to probe with.
	Color Color `json:"color"`
	// isolated is true if pods reject its calls though the fleet has not tripped it.
	// +optional
	Isolated bool `json:"isolated,omitempty"`
	// since is when the fleet tripped it, or else when the operator first saw it so.
	Since metav1.Time `json:"since"`
	// rule is the one that tripped it, the reason for shedding, RampingUp or Locked.
	// +optional
	Rule string `json:"rule,omitempty"`
	// lastError is the class of the failure that tripped it.
	// +optional
	LastError string `json:"lastError,omitempty"`
}
