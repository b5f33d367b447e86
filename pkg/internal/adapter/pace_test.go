package adapter

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/internal/pulse"
)

func TestPaceJudgesAlikeInBusyAndQuietProcesses(t *testing.T) {
	const ms = time.Millisecond
	steady := func(pieces int, gap time.Duration) []time.Duration {
		return slices.Repeat([]time.Duration{gap}, pieces)
	}
	for name, c := range map[string]struct {
		gaps    []time.Duration // before each piece
		silence time.Duration
		stalled bool
	}{
		"nothing came":                        {nil, 50 * ms, true},
		"it flows":                            {steady(500, ms), ms, false},
		"it flows, and all within one beat":   {steady(3, ms), ms, false},
		"it is slow and steady":               {steady(5, 300*ms), 500 * ms, false},
		"it has paused before":                {slices.Concat(steady(20, ms), steady(1, 400*ms), steady(20, ms)), 700 * ms, false},
		"a long one pauses briefly":           {steady(3000, ms), 250 * ms, false},
		"it stops":                            {steady(500, ms), 70 * ms, true},
		"it stops for longer than beats last": {steady(100, 400*ms), 10 * time.Second, true},
	} {
		for _, busy := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				client, err := breaker.New(breaker.WithRedisURL(""))
				if err != nil {
					t.Fatal(err)
				}
				defer func() { _ = client.Close() }()
				b, err := client.Breaker(t.Context(), "payments")
				if err != nil {
					t.Fatal(err)
				}
				// sleep keeps the pulse running, as a busy process's successes would.
				sleep := func(d time.Duration) {
					for ; d > 0; d -= ms {
						for i := 0; busy && pulse.Of(b).Beat.Load() < 0 && i < 1000; i++ {
							pulse.Of(b).ReadClock()
						}
						if running := pulse.Of(b).Beat.Load() > 0; running != busy {
							t.Fatalf("%s: whether the pulse runs is %v", name, running)
						}
						time.Sleep(ms)
						synctest.Wait()
					}
				}
				sleep(ms)
				var pace Pace
				pace.Start(b)
				for _, gap := range c.gaps {
					sleep(gap)
					pace.Note()
				}
				ctx, cancel := context.WithTimeout(t.Context(), c.silence)
				defer cancel()
				if sleep(c.silence); pace.Stalled(ctx) != c.stalled {
					t.Errorf("%s, busy %v: stalled is %v", name, busy, !c.stalled)
				}
			})
		}
	}
}
