package breaker

import "github.com/signalbox-dev/signalbox/pkg/core/circuit"

// Color is what a breaker does with a call. Its String is "Green", "Yellow" or "Red".
type Color = circuit.Color

// The colors.
const (
	Green  = circuit.Green  // calls run
	Yellow = circuit.Yellow // a few calls probe, the rest are rejected
	Red    = circuit.Red    // calls are rejected
)

// Outcome is how a call ended.
type Outcome = circuit.Outcome

// The outcomes.
const (
	Success = circuit.Success
	Failure = circuit.Failure
	Ignored = circuit.Ignored // says nothing about the dependency, and is not counted
)

// These mirror the CircuitBreaker resource, with the same names and defaults.
type (
	// Config is Window, Trip, MinimumNodes, Recovery and Observe.
	Config = circuit.Config
	// Trip is ConsecutiveFailures, Failures, FailureRate and SlowCallRate.
	Trip = circuit.Trip
	// FailureRate is Percent and MinimumCalls.
	FailureRate = circuit.FailureRate
	// SlowCallRate is Percent, SlowerThan and MinimumCalls.
	SlowCallRate = circuit.SlowCallRate
	// Recovery is CoolOff, MaxCoolOff, Successes, AllowedFailures,
	// ConcurrentProbes and ProbeTimeout.
	Recovery = circuit.Recovery
	// Lock is Color, Reason and Until.
	Lock = circuit.Lock
)

type (
	// Metadata is what a process knows of a breaker at one moment: its Color,
	// Counts, probes, Lock, last failure and the times of its transitions.
	Metadata = circuit.Metadata
	// Counts is Successes, Failures, SlowCalls and ConsecutiveFailures.
	Counts = circuit.Counts
)

// Stats counts this process's calls since the breaker was opened.
type Stats struct {
	Successes, Failures, Ignored uint64
	// Rejected calls did not run.
	Rejected uint64
	// WouldReject calls ran only because the breaker is in Observe mode. Their
	// outcomes are not counted.
	WouldReject uint64
	// Color is the breaker's color now.
	Color Color
	// Shared is false while the breaker runs alone.
	Shared bool
}
