package circuit

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// TestAnyTrafficLeavesAControlThatCanBeStored feeds the controller traffic that
// jumps about, with more ends than starts and with streams that it never saw begin.
func TestAnyTrafficLeavesAControlThatCanBeStored(t *testing.T) {
	limited := 0
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 1))
		oneOf := func(values ...float64) float64 { return values[dice.IntN(len(values))] }
		control, reading := new(Control), Reading{At: Instant(time.Hour)}
		setting := Setting{Config: new(Config), Pace: 100 * time.Millisecond, Pooled: seed%2 == 0}
		var calls, failing, latency, timeouts float64
		for step := range 300 {
			if step == 0 || dice.IntN(12) == 0 {
				calls, failing, latency, timeouts = oneOf(0, 1, 5, 20, 100, 2000), oneOf(0, 0, 0.3, 0.7, 1), oneOf(0.005, 0.1, 1, 5), oneOf(0, 1)
			}
			offered := math.Round(calls * (0.5 + dice.Float64()))
			p := Traffic{Started: math.Round(offered * control.share()), Answered: oneOf(0, 0, 0, -1, -40, -80)}
			ended := math.Round(oneOf(p.Started, p.Started, p.Started, 50) * (0.4 + 0.8*dice.Float64()))
			p.Rejected, p.Failures = offered-p.Started, math.Round(ended*failing)
			p.Successes, p.Timeouts = ended-p.Failures, p.Failures*timeouts
			p.Latency = Durations{p.Successes, p.Successes * math.Log(latency)}
			reading.Totals, reading.At = reading.Totals.Plus(p, 1), reading.At.Add(time.Duration(oneOf(1e8, 1e8, 1e8, 1e8, 1e3, 2e9)))

			next, concern := control.Step(reading, setting)
			if concern.Trips() {
				next = *next.interrupt(Tripped).rampUp(new(State), ProbeResult{Latency: 5 * time.Millisecond, Offered: 10 * calls})
			} else if concern != "" {
				next = next.Shed(concern, setting)
			}
			if control = &next; next.Limiting() {
				limited++
			}
			if _, err := json.Marshal(next); err != nil || !next.Valid() {
				t.Fatalf("seed %d, step %d: %v in %+v", seed, step, err, next)
			}
		}
	}
	if limited < 1000 {
		t.Errorf("only %d steps had a limit", limited)
	}
}
