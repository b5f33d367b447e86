// Package rig is how breakertest reaches inside a breaker.Client. It imports
// only circuit and stopwatch.
package rig

import (
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
)

// Mountable is the options of a breaker.Client.
type Mountable interface{ Mount(*Rig) }

// Option returns the breaker.ClientOption that mounts a Rig. It is generic because
// the options' type has no name outside package breaker.
func Option[F ~func(O), O Mountable](r *Rig) F {
	return func(options O) { options.Mount(r) }
}

// Rig is given to a Client with its Clock set. The Client fills in the rest.
type Rig struct {
	Clock *stopwatch.Clock
	// Force puts the named breaker, or a key of it, in a color.
	Force func(name, key string, keyed bool, color circuit.Color)
	// Settle brings every breaker up to the Clock, and waits for callbacks.
	Settle func()
}
