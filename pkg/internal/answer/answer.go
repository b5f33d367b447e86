// Package answer carries an adapter's reading of a dependency's answer to
// package breaker. It imports only circuit.
package answer

import (
	"context"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Answer is given to Permit.Done in place of an error. The breaker does not keep it.
type Answer struct {
	// Err is what classifiers are asked about.
	Err error
	// Context is the one that the call ran under, if that is not the permit's.
	Context context.Context
	// Outcome stands unless a classifier overrules it.
	Outcome circuit.Outcome
	// Class names the failure. If it is empty, Err does.
	Class string
	// Timeout is whether the call ran out of time.
	Timeout bool
	// Throttled is whether the dependency refused the call for its rate or a quota.
	Throttled bool
	// RetryAfter is how long the dependency asked its callers to wait.
	RetryAfter time.Duration
}

func (a *Answer) Error() string { return a.Err.Error() }
