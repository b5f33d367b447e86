package breakertest_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

const callsPerSecond = 100

var errDown = errors.New("the dependency is down")

// service calls a dependency at a steady rate, through a breaker with no config.
type service struct {
	client      *breakertest.Client
	breaker     *breaker.Breaker
	random      *rand.Rand
	transitions chan breaker.Transition
}

func newService(t *testing.T) *service {
	s := &service{random: rand.New(rand.NewPCG(1, 2)), transitions: make(chan breaker.Transition, 10000)}
	s.client = breakertest.NewClient(breaker.OnTransition(func(tr breaker.Transition) { s.transitions <- tr }))
	t.Cleanup(func() { _ = s.client.Close() })
	s.breaker = s.client.Open("payments")
	return s
}

// run calls for so long, and returns the share of calls that ran. Each fails by the given chance.
func (s *service) run(span time.Duration, failing float64) (admitted float64) {
	calls, ran := int(span.Seconds()*callsPerSecond), 0
	for range calls {
		_ = s.breaker.Do(context.Background(), func(context.Context) error {
			if ran++; s.random.Float64() < failing {
				return errDown
			}
			return nil
		})
		s.client.Advance(time.Second / callsPerSecond)
	}
	return float64(ran) / float64(calls)
}

// colors returns the colors that the breaker has turned since it was last asked.
func (s *service) colors() (colors []breaker.Color) {
	for len(s.transitions) > 0 {
		colors = append(colors, (<-s.transitions).To)
	}
	return colors
}

func TestAnAutomaticBreakerTripsOnADeadDependency(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.run(10*time.Second, 0)
	s.run(2*time.Second, 1)
	if trips := s.breaker.Metadata().Trips; trips != 1 {
		t.Fatalf("2 s into an outage it has tripped %d times", trips)
	}
	if admitted := s.run(time.Minute, 1); admitted == 0 || admitted > 0.1 {
		t.Errorf("%.1f%% of calls ran during the outage, want only probes", admitted*100)
	}
	if colors := s.colors(); slices.Contains(colors, breaker.Green) {
		t.Errorf("it turned Green during the outage: %v", colors)
	}
}

func TestAnAutomaticBreakerBearsSteadyNoise(t *testing.T) {
	t.Parallel()
	s := newService(t)
	admitted := s.run(5*time.Minute, 0.3)
	if trips := s.breaker.Metadata().Trips; trips != 0 || admitted < 0.95 {
		t.Errorf("with 30%% of calls failing it tripped %d times, and %.1f%% of calls ran", trips, admitted*100)
	}
	t.Logf("%.2f%% of calls ran", admitted*100)
}

func TestAnAutomaticRecoveryRampsUpThroughYellowToAllCalls(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.run(10*time.Second, 0)
	s.run(10*time.Second, 1)
	ramped := false
	for step := 0; s.breaker.Color() != breaker.Green; step++ {
		if step == 300 {
			t.Fatalf("30 s after the dependency came back it is %v", s.breaker.Color())
		}
		yellow := s.breaker.Color() == breaker.Yellow
		admitted := s.run(100*time.Millisecond, 0)
		ramped = ramped || yellow && admitted > 0 && admitted < 1
	}
	if !ramped {
		t.Error("Yellow never let in only some of the calls")
	}
	if admitted := s.run(10*time.Second, 0); admitted != 1 {
		t.Errorf("%.1f%% of calls ran after the ramp", admitted*100)
	}
	if colors := s.colors(); !slices.Equal(colors[max(0, len(colors)-3):], []breaker.Color{breaker.Red, breaker.Yellow, breaker.Green}) {
		t.Errorf("it turned %v, want it to end Red, Yellow, Green", colors)
	}
}
