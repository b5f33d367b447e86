package breaker

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Counts is the calls in a breaker's window.
type Counts struct {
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

// Calls returns the number of counted calls.
func (c Counts) Calls() int64 { return circuit.Counts(c).Calls() }

// Lock holds a breaker at Red or Green, whatever its state.
type Lock struct {
	Color  Color  `json:"color"`
	Reason string `json:"reason,omitempty"`
	// Until is when the lock ends by Redis's clock. Zero means never.
	Until time.Time `json:"until,omitzero"`
}

// Metadata is what a process knows of a breaker at one moment. Its times are
// by Redis's clock once Redis has answered, and zero for what has not happened.
type Metadata struct {
	Color Color
	// Shared is true when the counts and the state are the fleet's, and false
	// when they are this process's alone.
	Shared bool
	// Isolated is true when this process rejects calls by its own verdict, and the
	// fleet has not tripped.
	Isolated bool

	Counts
	// ConsecutiveSuccesses is always this process's own.
	ConsecutiveSuccesses int64
	// ProbeSuccesses and ProbeFailures count the probes of this Yellow.
	ProbeSuccesses, ProbeFailures int
	// Trips is how often the breaker has tripped.
	Trips int64

	// Lock is the lock in force, or nil.
	Lock *Lock
	// LastFailure is the class of the newest failure, such as "timeout" or
	// "HTTP 503". It holds error text only where a process opted in.
	LastFailure string

	LastFailureAt time.Time
	LastSuccessAt time.Time
	// BreachedAt is when the breaker last tripped.
	BreachedAt time.Time
	// RecoveryScheduledAfter is when Red turns Yellow. It is zero unless the breaker is tripped.
	RecoveryScheduledAfter time.Time
	// RecoveryStartedAt is when a cool-off last ended.
	RecoveryStartedAt time.Time
	// RecoveredAt is when good probes last ended a trip.
	RecoveredAt time.Time
}

func publicMetadata(m circuit.Metadata) Metadata {
	var lock *Lock
	if m.Lock != nil {
		lock = &Lock{m.Lock.Color, m.Lock.Reason, m.Lock.Until}
	}
	return Metadata{
		m.Color, m.Shared, m.Isolated, Counts(m.Counts), m.ConsecutiveSuccesses, m.ProbeSuccesses, m.ProbeFailures, m.Trips,
		lock, m.LastFailure, m.LastFailureAt, m.LastSuccessAt, m.BreachedAt, m.RecoveryScheduledAfter, m.RecoveryStartedAt, m.RecoveredAt,
	}
}

// Metadata returns what this process knows of the breaker. It does not wait for
// Redis: the other processes' counts are as last heard, which is within about a
// second while this one makes calls or keeps asking, and ten otherwise.
func (b *Breaker) Metadata() Metadata {
	b = b.current()
	now := b.enter()
	defer b.leave(now)
	b.machine.Poll()
	return publicMetadata(b.machine.Metadata(now))
}

// Stats counts this process's calls since the breaker was opened.
type Stats struct {
	// Successes, Failures and Ignored count every call that ran.
	Successes, Failures, Ignored uint64
	// Rejected calls did not run.
	Rejected uint64
	// WouldReject calls ran only because the breaker is in Observe mode.
	WouldReject uint64
	// Color is the breaker's color now.
	Color Color
	// Shared is false while the breaker runs alone, or Redis refuses its subscription.
	Shared bool
}

func (s *Stats) ended() uint64 { return s.Successes + s.Failures + s.Ignored }

// Stats returns this process's totals, for metrics. A breaker's totals include those of
// all its keys, up to a second late. A key's own start again if it is evicted.
func (b *Breaker) Stats() Stats {
	if r := b.used.Load(); r != nil && !b.isKey() {
		r.readCalled()
	}
	b = b.current()
	now := b.enter()
	s := Stats{Shared: b.machine.Sharing() && b.subscribed()}
	if b.meters().addTo(&s, b.successes); b.keys != nil && !b.isKey() {
		b.keys.meters.addTo(&s, b.keys.successes)
	}
	s.Color = b.leave(now).Color
	return s
}
