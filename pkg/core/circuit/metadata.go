package circuit

import "time"

// Counts is the part of Metadata that the built-in trip rules read.
type Counts struct {
	// Successes and Failures are the calls in the window.
	Successes int64 `json:"successes,omitempty"`
	Failures  int64 `json:"failures,omitempty"`
	// SlowCalls is how many calls were slow, whatever their outcome.
	SlowCalls int64 `json:"slowCalls,omitempty"`
	// Cancelled is the slow calls that their callers gave up on. They are neither
	// successes nor failures.
	Cancelled int64 `json:"cancelled,omitempty"`
	// ConsecutiveFailures is the streak: the failures since the last success.
	ConsecutiveFailures int64 `json:"consecutiveFailures,omitempty"`
}

// Calls returns the number of counted calls in the window.
func (c Counts) Calls() int64 { return c.Successes + c.Failures + c.Cancelled }

// Add adds other to c, field by field.
func (c *Counts) Add(other Counts) {
	c.Successes += other.Successes
	c.Failures += other.Failures
	c.SlowCalls += other.SlowCalls
	c.Cancelled += other.Cancelled
	c.ConsecutiveFailures += other.ConsecutiveFailures
}

// Sub subtracts other from c, field by field.
func (c *Counts) Sub(other Counts) {
	c.Add(Counts{-other.Successes, -other.Failures, -other.SlowCalls, -other.Cancelled, -other.ConsecutiveFailures})
}

// Metadata is what a process knows of a breaker at one moment. Its times are
// by Redis's clock once Redis has answered, and zero for what has not happened.
type Metadata struct {
	Color Color
	// Shared is true when the counts and the state are the fleet's, and false
	// when they are this process's alone.
	Shared bool
	// Isolated is true when this process is tripped while the fleet is not.
	Isolated bool

	Counts
	// ConsecutiveSuccesses is always this process's own.
	ConsecutiveSuccesses int64
	// ProbeSuccesses and ProbeFailures count the probes of this Yellow.
	ProbeSuccesses, ProbeFailures int
	// Trips is how often the breaker has gone from Green to Red.
	Trips int64

	// Lock is the lock in force, or nil.
	Lock *Lock
	// LastFailure is the class of the newest failure, such as "timeout" or
	// "HTTP 503". It holds error text only where a process opted in.
	LastFailure string

	LastFailureAt time.Time
	LastSuccessAt time.Time
	// BreachedAt is when the breaker last went from Green to Red.
	BreachedAt time.Time
	// RecoveryScheduledAfter is when Red turns Yellow. It is zero when Green.
	RecoveryScheduledAfter time.Time
	// RecoveryStartedAt is when the breaker last turned Yellow.
	RecoveryStartedAt time.Time
	// RecoveredAt is when probes last turned the breaker Green.
	RecoveredAt time.Time
}
