package protocol

import (
	"reflect"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

func TestPackedMachineComesBackAsItWas(t *testing.T) {
	config, err := circuit.Config{}.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	now := circuit.Instant(time.Hour)
	used := func() *Machine {
		m := New(Settings{Identity: &Identity{Client: "pod"}, Fallback: &config, Seed: 1}, circuit.Moment{Mono: now})
		m.Succeeded(3, now)
		m.Ended(now, 0, Ending{Outcome: circuit.Failure, Class: "timeout"})
		m.Tick(circuit.Moment{Mono: now.Add(time.Second)}, Meters{Started: 4, Ended: 4})
		m.mirror.State.Control = &circuit.Control{Limit: circuit.Limit{Reason: circuit.Overloaded, Share: 0.5}}
		return m
	}
	got, want := used().Pack().Unpack(), used()
	if want.local.state.Control == nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestMachineRestsOnlyWhileGreenAndWithoutCalls(t *testing.T) {
	config, err := circuit.Config{Trip: circuit.Trip{ConsecutiveFailures: 5}}.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	now := circuit.Instant(time.Hour)
	m := New(Settings{Identity: &Identity{InMemory: true}, Fallback: &config}, circuit.Moment{Mono: now})
	restsAfter := func(what string, meters Meters, want bool) {
		t.Helper()
		now = now.Add(2 * time.Second)
		if m.Tick(circuit.Moment{Mono: now}, meters); m.Effects(now).AtRest != want {
			t.Errorf("after %s, at rest: %v", what, !want)
		}
	}
	restsAfter("opening", Meters{}, true)
	restsAfter("a call", Meters{Ended: 1}, false)
	restsAfter("a quiet spell", Meters{Ended: 1}, true)
	m.Force(now, circuit.Red)
	restsAfter("a trip", Meters{Ended: 1}, false)
}
