package library_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

// runStreams starts a call every 20 ms for a minute. One in
// refuseEvery fails at once. The rest are answered, and end with result after life.
func runStreams(t *testing.T, config breaker.Config, refuseEvery int, life time.Duration, result error) *breaker.Breaker {
	const step = 20 * time.Millisecond
	client := breakertest.NewClient()
	b := client.Open("llm", breaker.WithConfig(config))
	permits := make([]breaker.Permit, time.Minute/step)
	for i := range permits {
		if permits[i], _ = b.Allow(t.Context()); i%refuseEvery == refuseEvery-1 {
			if i%2 == 0 { // as a gRPC stream that is refused once it is open
				permits[i].Streaming()
			}
			permits[i].Done(lab.ErrDown)
		}
		permits[i].Answered()
		if old := i - int(life/step); old >= 0 {
			permits[old].Done(result)
		}
		client.Advance(step)
	}
	return b
}

func TestAFewFailuresAmongLongHealthyStreamsDoNotTrip(t *testing.T) {
	for _, config := range []breaker.Config{{}, lab.FiveInARow(0)} {
		for _, refuseEvery := range []int{5, 30} {
			b := runStreams(t, config, refuseEvery, 30*time.Second, nil)
			stats := b.Stats()
			want(t, fmt.Sprintf("trips, with %+v", stats), b.Metadata().Trips, 0)
			want(t, fmt.Sprintf("counting each call once, with %+v", stats), stats.Successes+stats.Failures+stats.Rejected, 3000)
		}
	}
}

func TestStreamsThatAllBreakTrip(t *testing.T) {
	for _, config := range []breaker.Config{{}, lab.FiveInARow(0)} {
		for _, life := range []time.Duration{0, 5 * time.Second} {
			b := runStreams(t, config, 1<<30, life, lab.ErrDown)
			want(t, fmt.Sprintf("having tripped, with %+v", b.Stats()), b.Metadata().Trips > 0, true)
		}
	}
}

func TestARampUpDoesNotWaitForStreamsToEnd(t *testing.T) {
	client := breakertest.NewClient()
	b := client.Open("llm")
	client.Force(b, breaker.Yellow)
	for range 500 {
		permit, _ := b.Allow(t.Context())
		permit.Answered()
		client.Advance(20 * time.Millisecond)
	}
	want(t, "the color", b.Color(), breaker.Green)
}
