package sim_test

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/sim"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

var (
	draws   = flag.Int("draws", 100, "how many incidents TestRandomIncidents draws")
	first   = flag.Int("first", 0, "the seed of the first of them")
	maxRate = flag.Float64("max-rate", 1000, "the most calls a second that they have")
	rounds  = flag.Int("rounds", 4, "how many seeds TestTheArena plays each incident with")
	only    = flag.String("incident", "", "the one incident of the arena to run, with a trace")
)

type result struct {
	sim.Incident
	sim.Score
	seed int
	// scripts is the most that the fleet ran in a second, for each pod.
	scripts float64
}

func play(in sim.Incident, seed int, trace func(string)) result {
	w := in.NewWorld(uint64(seed))
	w.Trace = trace
	r := result{Incident: in, seed: seed}
	for second := 10.0; second < 54; second += 11 {
		var before int
		w.At(in.At(second), func() { before = w.Scripts })
		w.At(in.At(second+11), func() { r.scripts = max(r.scripts, float64(w.Scripts-before)/in.At(11).Seconds()/float64(in.Pods)) })
	}
	r.Score = in.Play(w.Clock, uint64(seed), w.Admit).Score(in.Ideal(uint64(seed)))
	return r
}

func TestTheArena(t *testing.T) {
	bars := map[string]sim.Score{
		"outage": {Served: 93, Wasted: 1.5}, "hang": {Served: 92, Wasted: 4}, "overload": {Served: 92, Wasted: 4},
		"cold": {Served: 92, Wasted: 3}, "quota": {Served: 95, Wasted: 6},
	}
	incidents := sim.Arena()
	inParallel(len(incidents), func(i int) {
		in := incidents[i]
		if *only != "" {
			if *only == in.Name {
				t.Logf("%+v", play(in, max(0, *seed), printLine).Score)
			}
			return
		}
		bar, worst := cmp.Or(bars[in.Name], sim.Score{Served: 98, Wasted: 100}), sim.Score{Served: 100}
		for seed := range *rounds {
			r := play(in, seed, nil)
			if worst = (sim.Score{Served: min(worst.Served, r.Served), Wasted: max(worst.Wasted, r.Wasted)}); r.Served < bar.Served || r.Wasted > bar.Wasted {
				t.Errorf("%s, seed %d: %+v misses its bar of %+v", in.Name, seed, r.Score, bar)
			}
		}
		t.Logf("%-9s at worst served %5.1f, wasted %4.1f", in.Name, worst.Served, worst.Wasted)
	})
}

// Behind the proxy a breaker is told of no deadline, and a caller that times out only hangs up.
func TestAnOverloadIsShedThoughTheCallersDeadlineIsNotKnown(t *testing.T) {
	arena := sim.Arena()
	in := arena[slices.IndexFunc(arena, func(in sim.Incident) bool { return in.Name == "overload" })]
	for seed := range uint64(3) {
		w := in.NewWorld(seed)
		tally := in.Play(w.Clock, seed, func(pod int, call *sim.Call) {
			seen := new(sim.Call)
			seen.Decided = func(runs bool) {
				call.End = func(e protocol.Ending) {
					if e.Timeout {
						e = protocol.Ending{Outcome: circuit.Ignored}
					}
					seen.End(e)
				}
				call.Decided(runs)
			}
			w.Admit(pod, seen)
		})
		if score := tally.Score(in.Ideal(seed)); score.Served < 92 || score.Wasted > 4 {
			t.Errorf("seed %d: %+v", seed, score)
		}
	}
}

func TestStepsOfRedissClockDoNotLiftShedding(t *testing.T) {
	arena := sim.Arena()
	in := arena[slices.IndexFunc(arena, func(in sim.Incident) bool { return in.Name == "quota" })]
	steady := play(in, 0, nil)
	for _, step := range []time.Duration{time.Second, time.Hour, -time.Hour} {
		w := in.NewWorld(0)
		for second := 15.0; second < 40; second += 3 {
			w.At(in.At(second), func() { w.StepRedisClock(step) })
		}
		if got := in.Play(w.Clock, 0, w.Admit).Score(in.Ideal(0)); got.Served < steady.Served-1 || got.Wasted > steady.Wasted+1 {
			t.Errorf("with steps of %v: %+v, and with none: %+v", step, got, steady.Score)
		}
	}
}

// These leave the controller little room. Each bar is for the mean of a few seeds.
func TestHardIncidents(t *testing.T) {
	const ms = time.Millisecond
	for _, tc := range []struct {
		sim.Incident
		served float64
	}{
		{sim.Incident{Name: "a queue with a tight deadline", Rate: 130, Latency: 45 * ms, Deadline: 220 * ms, Fault: sim.Fault{Capacity: 0.7}}, 85},
		{sim.Incident{Name: "a queue with few calls", Rate: 15, Latency: 4 * ms, Deadline: 2000 * ms, Fault: sim.Fault{Capacity: 0.5}}, 80},
		{sim.Incident{Name: "cold, and weaker than its probes", Rate: 10, Latency: 6 * ms, Deadline: 800 * ms, Fault: sim.Fault{DeadUntil: 16, Capacity: 0.15, Cold: true}}, 50},
		{sim.Incident{Name: "slower after a hang", Rate: 200, Latency: 400 * ms, Deadline: 5000 * ms, Fault: sim.Fault{HungUntil: 25, Slow: 400 * ms}}, 85},
	} {
		tc.Pods, tc.Nodes, tc.Second = 6, 3, time.Second
		var served float64
		for seed := range 4 {
			served += play(tc.Incident, seed, nil).Served / 4
		}
		if t.Logf("%s: %.1f", tc.Name, served); served < tc.served {
			t.Errorf("%s: %.1f%% served, and the bar is %v%%", tc.Name, served, tc.served)
		}
	}
}

func TestRandomIncidents(t *testing.T) {
	if *seed >= 0 {
		r := play(sim.Draw(uint64(*seed), *maxRate), *seed, printLine)
		t.Logf("%v: %+v", &r.Incident, r.Score)
		return
	}
	results := make([]result, *draws)
	inParallel(*draws, func(i int) { results[i] = play(sim.Draw(uint64(*first+i), *maxRate), *first+i, nil) })
	slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.Served, b.Served) })
	for _, bar := range []struct {
		helpable bool
		// All but atMost of the incidents must reach served, and their mean must be well above it.
		served, atMost float64
	}{{false, 96, 0.01}, {true, 85, 0.1}} {
		group := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.Helpable() != bar.helpable })
		var lost, wasted, under float64
		var worst strings.Builder
		for i, r := range group {
			if lost, wasted = lost+100-r.Served, wasted+r.Wasted; r.Served < bar.served {
				under++
			}
			if i < 14 {
				fmt.Fprintf(&worst, "\nseed %d served %.1f, wasted %.1f; %v", r.seed, r.Served, r.Wasted, &r.Incident)
			}
			if r.scripts > 12 || r.scripts*float64(r.Pods) > 3000 {
				t.Errorf("seed %d ran %.1f scripts a second for each pod; %v", r.seed, r.scripts, &r.Incident)
			}
		}
		n := float64(len(group))
		t.Logf("rejecting can help: %v. Of %.0f, %.0f serve under %v%%. Mean lost %.2f, wasted %.2f. The worst:%s", bar.helpable, n, under, bar.served, lost/n, wasted/n, &worst)
		if 100-lost/n < bar.served+(100-bar.served)/3 {
			t.Errorf("a mean of %.1f%% is lost", lost/n)
		}
		if *draws >= 1000 && under > bar.atMost*n { // a few draws cannot show so small a share
			t.Errorf("more than %v%% miss the bar", 100*bar.atMost)
		}
	}
}
