package v1alpha1

import (
	"errors"
	"fmt"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// Resolve returns the spec as breakers run it, with every default filled in.
// It fails only on an object that got past the CRD's validation.
func (s *CircuitBreakerSpec) Resolve() (circuit.Spec, error) {
	var errs []error
	parse := func(field string, d Duration) time.Duration {
		if d == "" {
			return 0
		}
		parsed, err := time.ParseDuration(string(d))
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", field, err))
		}
		return parsed
	}
	spec := circuit.Spec{
		Config: circuit.Config{
			Window:       parse("window", s.Window),
			Trip:         circuit.Trip{ConsecutiveFailures: int(s.Trip.ConsecutiveFailures), Failures: int(s.Trip.Failures), For: parse("trip.for", s.Trip.For)},
			MinimumNodes: int(s.MinimumNodes),
			Recovery: circuit.Recovery{
				CoolOff:          parse("recovery.coolOff", s.Recovery.CoolOff),
				MaxCoolOff:       parse("recovery.maxCoolOff", s.Recovery.MaxCoolOff),
				RampUp:           parse("recovery.rampUp", s.Recovery.RampUp),
				Successes:        int(s.Recovery.Successes),
				AllowedFailures:  int(s.Recovery.AllowedFailures),
				ConcurrentProbes: int(s.Recovery.ConcurrentProbes),
				ProbeTimeout:     parse("recovery.probeTimeout", s.Recovery.ProbeTimeout),
			},
			FailOn:  s.FailOn.resolve(),
			PerKey:  circuit.PerKey{IdleTimeout: parse("perKey.idleTimeout", s.PerKey.IdleTimeout)},
			Observe: s.Mode == ModeObserve,
		},
		SkewTolerance: parse("clockSkew.tolerance", s.ClockSkew.Tolerance),
		SkewDisabled:  s.ClockSkew.Disabled,
	}
	if r := s.Trip.FailureRate; r != nil {
		spec.Trip.FailureRate = circuit.FailureRate{Percent: int(r.Percent), MinimumCalls: int(r.MinimumCalls)}
	}
	if r := s.Trip.SlowCallRate; r != nil {
		spec.Trip.SlowCallRate = circuit.SlowCallRate{
			Percent:      int(r.Percent),
			SlowerThan:   parse("trip.slowCallRate.slowerThan", r.SlowerThan),
			MinimumCalls: int(r.MinimumCalls),
		}
	}
	// Each lock lies on top of the one before, so pods go from one to the other by themselves.
	for _, l := range []*Lock{s.Lock, s.EmergencyLock} {
		if l == nil {
			continue
		}
		lock, err := l.resolve(spec.Lock)
		spec.Lock, errs = lock, append(errs, err)
	}
	keyLocks, err := s.resolveKeyLocks()
	spec.KeyLocks, errs = keyLocks, append(errs, err)
	spec, err = spec.Resolve()
	return spec, errors.Join(append(errs, err)...)
}

func (l *Lock) resolve(then *circuit.Lock) (*circuit.Lock, error) {
	lock := &circuit.Lock{Reason: text.Clean(l.Reason, circuit.MaxReasonBytes), Then: then}
	if err := lock.Color.UnmarshalText([]byte(l.Color)); err != nil {
		return nil, fmt.Errorf("lock: %w", err)
	}
	if l.Until == "" {
		return lock, nil
	}
	until, err := ParseTime(l.Until)
	if err != nil {
		return nil, fmt.Errorf("lock.until: %w", err)
	}
	lock.Until = until
	return lock, nil
}
