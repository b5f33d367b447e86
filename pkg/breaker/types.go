package breaker

import "github.com/signalbox-dev/signalbox/pkg/core/circuit"

// Color is what a breaker does with a call. Its String is "Green", "Yellow" or "Red".
type Color = circuit.Color

// The colors.
const (
	Green  = circuit.Green  // calls run
	Yellow = circuit.Yellow // only some calls run: probes, or a share while ramping up or shedding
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
