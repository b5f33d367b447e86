package breaker

import (
	"errors"
	"fmt"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
)

// ErrOpen matches, by errors.Is, the error of every rejected call.
var ErrOpen = errors.New("circuit breaker is open")

// Cause says why a call was rejected.
type Cause string

// The causes of a rejection.
const (
	CauseTripped  Cause = "Tripped"  // the breaker is Red
	CauseIsolated Cause = "Isolated" // this process is Red, and the fleet is not
	CauseProbing  Cause = "Probing"  // the breaker is Yellow, and this call is not a probe
	CauseShed     Cause = "Shed"     // the breaker is Yellow, and sheds this call or has not yet ramped up to it
	CauseLocked   Cause = "Locked"   // a person locked the breaker Red
)

// OpenError is the error of a rejected call. Many calls share one, so do not
// change it.
type OpenError struct {
	// Name is the breaker's, as "namespace/name".
	Name string
	// Key is set if the breaker is a key's.
	Key   string
	Cause Cause
	// Rule is the rule that tripped. With CauseShed it is Overloaded, Failing or
	// RampingUp, and under a lock it is empty.
	Rule string
	// Reason is the lock's.
	Reason string

	clock   *stopwatch.Clock
	retryAt circuit.Instant
}

func (e *OpenError) Error() string {
	var why string
	switch e.Cause {
	case CauseLocked:
		if why = "locked Red"; e.Reason != "" {
			why += ": " + e.Reason
		}
	case CauseProbing:
		why = "Yellow, and waiting for a probe"
	case CauseShed:
		why = "Yellow, and letting only some calls through"
	case CauseIsolated:
		why = "Red in this process by rule " + e.Rule
	default:
		why = "Red by rule " + e.Rule
	}
	if e.Key != "" {
		return fmt.Sprintf("circuit breaker %s is open for key %.256q (%s)", e.Name, e.Key, why)
	}
	return fmt.Sprintf("circuit breaker %s is open (%s)", e.Name, why)
}

// Is makes the error match ErrOpen.
func (e *OpenError) Is(target error) bool { return target == ErrOpen }

// RetryAfter returns how long from now the cool-off or the lock lasts. It is zero
// when there is no such time: in Yellow, or under a lock with no end.
func (e *OpenError) RetryAfter() time.Duration {
	if e.clock == nil || e.retryAt == circuit.Never {
		return 0
	}
	return max(0, e.retryAt.Sub(e.clock.Now()))
}

type ignoredError struct{ error }

func (e *ignoredError) Unwrap() error { return e.error }

// Ignore marks an error that says nothing about the dependency's health, such as
// a bad request. The breaker does not count the call, and the caller of Do gets
// err itself. Ignore(nil) is nil.
func Ignore(err error) error {
	if err == nil {
		return nil
	}
	return &ignoredError{err}
}

func unmark(err error) error {
	if marked, ok := err.(*ignoredError); ok { //nolint:errorlint // a deeper mark belongs to the user's chain
		return marked.error
	}
	return err
}
