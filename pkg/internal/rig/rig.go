// Package rig is how breakertest reaches inside a breaker.Client. It imports
// only circuit and stopwatch.
package rig

import (
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
)

// Rig is given to a Client with its Watch set. The Client fills in the rest.
type Rig struct {
	Watch *stopwatch.Watch
	// Force puts the named breaker in a color.
	Force func(name string, color circuit.Color)
	// Settle brings every breaker up to the Watch, and waits for callbacks.
	Settle func()
}
