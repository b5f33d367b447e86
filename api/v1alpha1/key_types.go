package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MaxFailingKeys is the most keys that status lists.
const MaxFailingKeys = 20

// PerKey tunes the keys of a breaker. Any breaker can be used with keys.
type PerKey struct {
	// idleTimeout is how long a pod remembers a healthy key that gets no calls, from 1s to 24h.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && self.matches('^([0-9]{1,9}([.][0-9]{1,9})?m?s|[0-9]{1,5}([.][0-9]{1,9})?[mh]){1,4}$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be a duration from 1s to 24h with a unit of ms, s, m or h, such as 30s or 1m30s (a day is 24h)",reason=FieldValueForbidden
	// +optional
	IdleTimeout Duration `json:"idleTimeout,omitempty"`
}

// FailingKey is a key whose calls are being rejected.
type FailingKey struct {
	// key is as the program gave it. Treat it as text from a stranger.
	Key string `json:"key"`
	// color is Red or Yellow.
	Color Color `json:"color"`
	// since is when it was last Green.
	Since metav1.Time `json:"since"`
	// rule is the one that tripped it.
	// +optional
	Rule string `json:"rule,omitempty"`
	// lastError is the class of the failure that tripped it.
	// +optional
	LastError string `json:"lastError,omitempty"`
}
