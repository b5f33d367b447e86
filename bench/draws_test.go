package bench

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signalbox-dev/signalbox/internal/sim"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// These are tests because synctest cannot run in a benchmark.

var (
	draws   = flag.Int("draws", 10, "how many incidents TestRandomIncidents draws")
	maxRate = flag.Float64("max-rate", 1000, "the most calls a second that they have")
	// The default is past the seeds that the controller was tuned on.
	firstSeed = flag.Uint64("first", 30_000, "the seed of the first of them")
	drawPeers = flag.String("peers", "", "the contenders that play them, with commas between; empty for all")
)

// playVirtually plays an incident to a contender, whose clock keeps step with the simulator's.
func playVirtually(t *testing.T, in *sim.Incident, seed uint64, peer contender) (tally *sim.Tally) {
	today := time.Now()
	synctest.Test(t, func(*testing.T) {
		// The fake clock starts in 2000. go-zero counts from a year before the process
		// started, and forces no call through while that count is negative.
		time.Sleep(time.Until(today))
		pods, start, clock := peer.fleet(in.Pods), time.Now(), new(sim.Clock)
		// Moving the fake clock costs more than a peer's call, so it moves in small steps.
		var caughtUp time.Duration
		catchUp := func() {
			if clock.Now()-caughtUp >= min(in.Latency/50, time.Millisecond) {
				caughtUp = clock.Now()
				time.Sleep(caughtUp - time.Since(start))
			}
		}
		tally = in.Play(clock, seed, func(pod int, call *sim.Call) {
			catchUp()
			done, runs := pods[pod]()
			if runs && done != nil {
				call.End = func(ending protocol.Ending) {
					catchUp()
					done(errorOf(ending))
				}
			}
			call.Decided(runs)
		})
	})
	return tally
}

// Each peer must score in virtual time what it does in BenchmarkArena, in an incident
// where its score depends on its clock.
func TestPeersFollowTheFakeClock(t *testing.T) {
	inRealTime := map[string]struct {
		incident string
		sim.Score
	}{
		"none":                  {"outage", sim.Score{Served: 100, Wasted: 40}},
		"gobreaker":             {"outage", sim.Score{Served: 91, Wasted: 0.4}},
		"failsafe-go.breaker":   {"outage", sim.Score{Served: 90, Wasted: 13}},
		"failsafe-go.throttler": {"outage", sim.Score{Served: 90, Wasted: 15}},
		"failsafe-go.limiter":   {"slow", sim.Score{Served: 82}},
		"aegis":                 {"outage", sim.Score{Wasted: 4.8}}, // what it serves is luck, from under 50 to nearly 70
		"go-zero":               {"outage", sim.Score{Served: 81, Wasted: 14}},
	}
	incidents := sim.Arena()
	for _, peer := range contenders {
		want := inRealTime[peer.name]
		in := &incidents[slices.IndexFunc(incidents, func(in sim.Incident) bool { return in.Name == want.incident })]
		got := playVirtually(t, in, 1, peer).Score(in.Ideal(1))
		t.Logf("%s in %s: %+.1f", peer.name, in.Name, got)
		if want.Served > 0 && math.Abs(got.Served-want.Served) > 5 || math.Abs(got.Wasted-want.Wasted) > 2 {
			t.Errorf("%s scores %+.1f in virtual time, and %+.1f in real time", peer.name, got, want.Score)
		}
	}
}

// TestRandomIncidents plays the simulator's random incidents to simulated Signalbox pods,
// and to the contenders where rejecting can help. It prints every score as a benchmark
// result, for ./report.
func TestRandomIncidents(t *testing.T) {
	peers := contenders
	if *drawPeers != "" {
		names := strings.Split(*drawPeers, ",")
		peers = slices.DeleteFunc(slices.Clone(peers), func(c contender) bool { return !slices.Contains(names, c.name) })
		if len(peers) != len(names) {
			t.Fatalf("-peers %s has a name that is no contender's", *drawPeers)
		}
	}
	for seed := *firstSeed; seed < *firstSeed+uint64(*draws); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			in := sim.Draw(seed, *maxRate)
			ideal := in.Ideal(seed)
			record := func(client string, tally *sim.Tally) {
				if tally.Offered != ideal.Offered {
					t.Errorf("%s was offered %d calls, and the ideal client %d", client, tally.Offered, ideal.Offered)
				}
				score := tally.Score(ideal)
				fmt.Printf("BenchmarkDraws/helpable=%v/client=%s 1 %.3f served-%% %.3f wasted-%% %d seed %.0f max-rate\n",
					in.Helpable(), client, score.Served, score.Wasted, seed, *maxRate)
			}
			world := in.NewWorld(seed)
			record("signalbox", in.Play(world.Clock, seed, world.Admit))
			if !in.Helpable() {
				return
			}
			for _, peer := range peers {
				record(peer.name, playVirtually(t, &in, seed, peer))
			}
		})
	}
}
