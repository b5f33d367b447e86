package circuit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Defaults. A test in api/v1alpha1 holds the CRD's equal to these.
const (
	DefaultSpan          = time.Minute // what counts cover when no window is set
	DefaultPercent       = 50
	DefaultMinimumCalls  = 20
	DefaultMinimumNodes  = 2
	DefaultMaxRetryAfter = 5 * time.Minute // the longest cool-off that a dependency can ask for
	DefaultProbeTimeout  = 30 * time.Second
	DefaultSkewTolerance = 5 * time.Second
)

// Limits. A test in api/v1alpha1 holds the CRD's equal to these.
const (
	MinWindow           = time.Second
	MinWait             = 100 * time.Millisecond // cool-offs, the probe timeout and the skew tolerance
	MinSlowerThan       = time.Millisecond
	MaxDuration         = 24 * time.Hour
	MaxCount            = 1_000_000_000
	MaxMinimumNodes     = 10_000
	MaxProbeResults     = 1000
	MaxConcurrentProbes = 100
	MaxText             = 256 // characters of a lock's reason, bytes of a failure's text
	MaxReasonBytes      = 4 * MaxText
	MaxNodeName         = 253
)

// Config says when a breaker trips and how it recovers. Every zero field
// takes its default.
type Config struct {
	// Window is how long a call counts. Zero means that counts cover a minute
	// and that a streak never ages.
	Window time.Duration `json:"window,omitempty"`
	Trip   Trip          `json:"trip"`
	// MinimumNodes is how many nodes must be failing before the fleet trips. Default 2.
	MinimumNodes int      `json:"minimumNodes"`
	Recovery     Recovery `json:"recovery"`
	// FailOn says which HTTP statuses and gRPC codes are failures.
	FailOn FailOn `json:"failOn,omitzero"`
	PerKey PerKey `json:"perKey,omitzero"`
	// Observe moves and reports colors, but rejects calls only under a Red lock.
	Observe bool `json:"observe,omitempty"`
	// Keyed is set in the copy that a breaker's keys run on.
	Keyed bool `json:"-"`
}

// PerKey tunes a breaker's keys.
type PerKey struct {
	// IdleTimeout is how long a pod remembers a healthy key that gets no calls.
	IdleTimeout time.Duration `json:"idleTimeout,omitempty"`
}

// Trip lists the trip rules; any one of them trips. With none listed the
// breaker is automatic.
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
	// CoolOff is how long Red lasts. With none, recovery is automatic.
	CoolOff time.Duration `json:"coolOff,omitempty"`
	// MaxCoolOff is the most that failed recoveries double the cool-off to, and the
	// most that a dependency can ask for. Without it a CoolOff is fixed.
	MaxCoolOff time.Duration `json:"maxCoolOff,omitempty"`
	// RampUp is the least time over which calls are let back in after good probes.
	RampUp time.Duration `json:"rampUp,omitempty"`
	// Successes is how many good probes turn the breaker Green. Default 1.
	Successes int `json:"successes"`
	// AllowedFailures is how many bad probes are tolerated on the way.
	AllowedFailures int `json:"allowedFailures,omitempty"`
	// ConcurrentProbes is how many probes may run at once. Default 1.
	ConcurrentProbes int `json:"concurrentProbes"`
	// ProbeTimeout frees the slot of a probe that has not ended. Default 30s.
	ProbeTimeout time.Duration `json:"probeTimeout"`
}

// Automatic reports whether no trip rule is listed, so that Control decides when
// to trip and when to shed.
func (c *Config) Automatic() bool { return c.Trip == Trip{For: c.Trip.For} }

// Automatic reports whether no cool-off is set, so that probes are frequent and
// Control ramps calls back up.
func (r *Recovery) Automatic() bool { return r.CoolOff == 0 }

// Span returns how long a call stays in the counts.
func (c *Config) Span() time.Duration { return cmp.Or(c.Window, DefaultSpan) }

// Resolve returns c with its defaults filled in, or an error that names each
// field out of range.
func (c Config) Resolve() (Config, error) {
	t, r := &c.Trip, &c.Recovery
	errs := []error{
		c.FailOn.check(),
		fill("trip.consecutiveFailures", &t.ConsecutiveFailures, 0, 0, MaxCount),
		fill("trip.failures", &t.Failures, 0, 0, MaxCount),
		fill("minimumNodes", &c.MinimumNodes, DefaultMinimumNodes, 1, MaxMinimumNodes),
		fill("trip.for", &t.For, 0, 0, MaxDuration),
		optional("window", c.Window, MinWindow),
		optional("perKey.idleTimeout", c.PerKey.IdleTimeout, MinWindow),
		optional("recovery.coolOff", r.CoolOff, MinWait),
		optional("recovery.maxCoolOff", r.MaxCoolOff, max(MinWait, r.CoolOff)),
		optional("recovery.rampUp", r.RampUp, MinWait),
		fill("recovery.successes", &r.Successes, 1, 1, MaxProbeResults),
		fill("recovery.allowedFailures", &r.AllowedFailures, 0, 0, MaxProbeResults),
		fill("recovery.concurrentProbes", &r.ConcurrentProbes, 1, 1, MaxConcurrentProbes),
		fill("recovery.probeTimeout", &r.ProbeTimeout, DefaultProbeTimeout, MinWait, MaxDuration),
	}
	if c.Automatic() && t.For != 0 {
		errs = append(errs, errors.New("trip.for applies to listed rules, and none is listed"))
	}
	if rate := &t.FailureRate; *rate != (FailureRate{}) {
		errs = append(errs, fillRate("trip.failureRate", &rate.Percent, &rate.MinimumCalls))
	}
	if rate := &t.SlowCallRate; *rate != (SlowCallRate{}) {
		errs = append(errs, fillRate("trip.slowCallRate", &rate.Percent, &rate.MinimumCalls),
			fill("trip.slowCallRate.slowerThan", &rate.SlowerThan, 0, MinSlowerThan, MaxDuration))
	}
	return c, errors.Join(errs...)
}

func fillRate(rule string, percent, minimumCalls *int) error {
	return errors.Join(
		fill(rule+".percent", percent, DefaultPercent, 1, 100),
		fill(rule+".minimumCalls", minimumCalls, DefaultMinimumCalls, 1, MaxCount))
}

// optional checks the range of a duration that may be left unset.
func optional(name string, d, low time.Duration) error {
	return fill(name, &d, low, low, MaxDuration)
}

// fill gives a zero field its default and checks its range.
func fill[T int | time.Duration](name string, field *T, unset, low, high T) error {
	*field = cmp.Or(*field, unset)
	if *field < low || *field > high {
		return fmt.Errorf("%s is %v, and must be from %v to %v", name, *field, low, high)
	}
	return nil
}

// Spec is all that a CircuitBreaker resource asks for.
type Spec struct {
	Config
	Lock *Lock `json:"lock,omitempty"`
	// KeyLocks is the locks of single keys. Lock, while it is in force, lies over them.
	KeyLocks      map[string]*Lock `json:"keyLocks,omitempty"`
	SkewTolerance time.Duration    `json:"skewTolerance"`
	SkewDisabled  bool             `json:"skewDisabled,omitempty"`
}

// Resolve is Config.Resolve for the whole spec.
func (s Spec) Resolve() (Spec, error) {
	var configErr, lockErr error
	s.Config, configErr = s.Config.Resolve()
	skewErr := fill("clockSkew.tolerance", &s.SkewTolerance, DefaultSkewTolerance, MinWait, MaxDuration)
	for _, lock := range s.Locks() {
		if lock.Color == Yellow {
			lockErr = errors.New("lock.color must be Red or Green")
		}
	}
	return s, errors.Join(configErr, skewErr, lockErr)
}

// Locks returns every lock in the spec, the keys' and those beneath others included.
func (s *Spec) Locks() (all []*Lock) {
	for _, lock := range append(slices.Collect(maps.Values(s.KeyLocks)), s.Lock) {
		for ; lock != nil; lock = lock.Then {
			all = append(all, lock)
		}
	}
	return all
}
