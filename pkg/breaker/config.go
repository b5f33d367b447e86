package breaker

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Config says when a breaker trips and how it recovers. It has the names, defaults
// and limits of the CircuitBreaker resource. The zero Config is fully automatic.
type Config struct {
	// Window is how long a call counts. Zero means that counts cover a minute
	// and that a streak never ages.
	Window time.Duration `json:"window,omitempty"`
	Trip   Trip          `json:"trip"`
	// MinimumNodes is how many nodes must be failing before the fleet trips. Default 2.
	MinimumNodes int      `json:"minimumNodes"`
	Recovery     Recovery `json:"recovery"`
	FailOn       FailOn   `json:"failOn,omitzero"`
	PerKey       PerKey   `json:"perKey,omitzero"`
	// Observe moves and reports colors, but rejects calls only under a Red lock.
	Observe bool `json:"observe,omitempty"`
}

// PerKey tunes a breaker's keys. Any breaker can be used with keys, whatever it says.
type PerKey struct {
	// IdleTimeout is how long a key that is not tripped is remembered after its last call. Default 1h.
	IdleTimeout time.Duration `json:"idleTimeout,omitempty"`
}

// Trip lists the trip rules; any one of them trips. With none listed the breaker is
// automatic: it trips on a dead or hung dependency, and sheds calls while that helps.
type Trip struct {
	// ConsecutiveFailures is a number of failures in a row.
	ConsecutiveFailures int `json:"consecutiveFailures,omitempty"`
	// Failures is a number of failures in the window.
	Failures     int          `json:"failures,omitempty"`
	FailureRate  FailureRate  `json:"failureRate,omitzero"`
	SlowCallRate SlowCallRate `json:"slowCallRate,omitzero"`
	// For is how long a listed rule must hold before it trips.
	For time.Duration `json:"for,omitempty"`
}

// FailureRate trips when Percent (default 50) or more of at least
// MinimumCalls (default 20) in the window failed.
type FailureRate struct {
	Percent      int `json:"percent"`
	MinimumCalls int `json:"minimumCalls"`
}

// SlowCallRate trips when Percent (default 50) or more of at least
// MinimumCalls (default 20) in the window took longer than SlowerThan.
type SlowCallRate struct {
	Percent      int           `json:"percent"`
	SlowerThan   time.Duration `json:"slowerThan"`
	MinimumCalls int           `json:"minimumCalls"`
}

// Recovery says how a tripped breaker gets back to Green.
type Recovery struct {
	// CoolOff is how long Red lasts. With none, recovery is automatic: probes are
	// frequent, and calls are then let back in as fast as the dependency bears them.
	CoolOff time.Duration `json:"coolOff,omitempty"`
	// MaxCoolOff is the most that failed recoveries double CoolOff to; without it
	// CoolOff is fixed. It is also the longest wait that a dependency can ask for
	// with Retry-After, which is otherwise 5 minutes.
	MaxCoolOff time.Duration `json:"maxCoolOff,omitempty"`
	// RampUp is the least time over which calls are let back in after good probes.
	RampUp time.Duration `json:"rampUp,omitempty"`
	// Successes is how many good probes end a trip. Default 1.
	Successes int `json:"successes"`
	// AllowedFailures is how many bad probes are tolerated on the way.
	AllowedFailures int `json:"allowedFailures,omitempty"`
	// ConcurrentProbes is how many probes may run at once. Default 1.
	ConcurrentProbes int `json:"concurrentProbes"`
	// ProbeTimeout frees the slot of a probe that has not ended. Default 30s.
	ProbeTimeout time.Duration `json:"probeTimeout"`
}

func (c *Config) core() circuit.Config {
	t := &c.Trip
	return circuit.Config{
		Window: c.Window, MinimumNodes: c.MinimumNodes, Recovery: circuit.Recovery(c.Recovery), Observe: c.Observe,
		FailOn: circuit.FailOn(c.FailOn), PerKey: circuit.PerKey(c.PerKey),
		Trip: circuit.Trip{
			ConsecutiveFailures: t.ConsecutiveFailures, Failures: t.Failures, For: t.For,
			FailureRate: circuit.FailureRate(t.FailureRate), SlowCallRate: circuit.SlowCallRate(t.SlowCallRate),
		},
	}
}
