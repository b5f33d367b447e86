package sim_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/sim"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

var (
	days      = flag.Int("days", 4, "how many healthy days to run")
	dayLength = flag.Duration("day-length", 15*time.Minute, "how long each lasts")
)

func TestAHealthyDayRejectsNoCall(t *testing.T) {
	if *seed >= 0 {
		sim.HealthyDay(uint64(*seed), *dayLength, printLine)
		return
	}
	inParallel(*days, func(seed int) {
		calls, rejected := sim.HealthyDay(uint64(seed), *dayLength, nil)
		if t.Logf("day %d: %d calls", seed, calls); rejected > 0 || calls == 0 {
			t.Errorf("day %d: %d calls were rejected", seed, rejected)
		}
	})
}

// fleet is twenty pods of two workloads on five nodes, which each make 50 calls a second.
type fleet struct {
	*sim.World
	ran, rejected map[*sim.Pod]int
}

// answer says how long a pod's call takes, and how it ends.
type answer func(p *sim.Pod, now time.Duration, dice *rand.Rand) (time.Duration, protocol.Ending)

var failure = protocol.Ending{Outcome: circuit.Failure}

const usual = 20 * time.Millisecond

// run plays ten healthy seconds and then thirty of the given answers, and counts the calls of those.
func run(config circuit.Config, pods int, distance time.Duration, answer answer) *fleet {
	f := &fleet{sim.NewWorld(new(sim.Clock), config, 1), map[*sim.Pod]int{}, map[*sim.Pod]int{}}
	for i := range pods {
		f.AddPod(fmt.Sprint("node-", i%5), fmt.Sprint("app-", i%2), distance)
	}
	dice := rand.New(rand.NewPCG(1, 2))
	for f.Now() < 40*time.Second {
		f.Run(f.Now() + time.Duration(dice.ExpFloat64()*float64(time.Second)/50/float64(pods)))
		p, call, since := f.Pods[dice.IntN(pods)], &sim.Call{Deadline: f.Now() + 2*time.Second}, f.Now()-10*time.Second
		call.Decided = func(runs bool) {
			took, ending := usual, protocol.Ending{}
			switch {
			case !runs:
				f.rejected[p]++
				return
			case since > 0:
				f.ran[p]++
				took, ending = answer(p, since, dice)
			}
			if took >= 2*time.Second {
				took, ending = 2*time.Second, protocol.Ending{Outcome: circuit.Failure, Timeout: true}
			}
			f.After(took, func() { call.End(ending) })
		}
		p.Admit(call)
	}
	return f
}

const near = 300 * time.Microsecond

func TestOneCallersTroubleRejectsNoCallOfTheOthers(t *testing.T) {
	onNode := func(p *sim.Pod) bool { return p.Node == "node-0" }
	inWorkload := func(p *sim.Pod) bool { return p.Workload == "app-0" }
	onePod := func(p *sim.Pod) bool { return p.Client == "pod-0" }
	fails := func(percent int) answer {
		return func(_ *sim.Pod, _ time.Duration, dice *rand.Rand) (time.Duration, protocol.Ending) {
			if dice.IntN(100) < percent {
				return usual, failure
			}
			return usual, protocol.Ending{}
		}
	}
	takes := func(took func(since time.Duration) time.Duration) answer {
		return func(_ *sim.Pod, since time.Duration, _ *rand.Rand) (time.Duration, protocol.Ending) {
			return took(since), protocol.Ending{}
		}
	}
	for name, tc := range map[string]struct {
		bad      func(*sim.Pod) bool
		answer   answer
		isolated bool
	}{
		"a node fails":                 {onNode, fails(100), true},
		"a node mostly fails":          {onNode, fails(90), true},
		"a node often fails":           {onNode, fails(50), false},
		"a node hangs":                 {onNode, takes(func(time.Duration) time.Duration { return time.Hour }), true},
		"a workload fails":             {inWorkload, fails(100), true},
		"a workload often fails":       {inWorkload, fails(50), false},
		"a pod is slow":                {onePod, takes(func(time.Duration) time.Duration { return 900 * time.Millisecond }), false},
		"a node gets ever more behind": {onNode, takes(func(since time.Duration) time.Duration { return usual + since/2 }), true},
	} {
		f := run(circuit.Config{}, 20, near, func(p *sim.Pod, since time.Duration, dice *rand.Rand) (time.Duration, protocol.Ending) {
			if tc.bad(p) {
				return tc.answer(p, since, dice)
			}
			return usual, protocol.Ending{}
		})
		for _, p := range f.Pods {
			if !tc.bad(p) && f.rejected[p] > 0 || tc.bad(p) && tc.isolated && f.rejected[p] < f.ran[p] {
				t.Errorf("%s: %s ran %d calls and rejected %d", name, p.Client, f.ran[p], f.rejected[p])
				break
			}
		}
	}
}

func TestNineCallsInTenFailingTripsPooledAndAlone(t *testing.T) {
	for _, distance := range []time.Duration{near, 0} {
		f := run(circuit.Config{}, 5, distance, func(_ *sim.Pod, _ time.Duration, dice *rand.Rand) (time.Duration, protocol.Ending) {
			if dice.IntN(10) > 0 {
				return usual, failure
			}
			return usual, protocol.Ending{}
		})
		if p := f.Pods[0]; f.rejected[p] < f.ran[p] {
			t.Errorf("%v from Redis, a pod ran %d calls and rejected %d", distance, f.ran[p], f.rejected[p])
		}
	}
}

func TestOneTenantsRefusalsDoNotStopTheRest(t *testing.T) {
	for _, percent := range []int{30, 90} {
		f := run(circuit.Config{}, 20, near, func(_ *sim.Pod, _ time.Duration, dice *rand.Rand) (time.Duration, protocol.Ending) {
			if dice.IntN(100) < percent {
				return usual, protocol.Ending{Outcome: circuit.Failure, Throttled: true, RetryAfter: time.Minute}
			}
			return usual, protocol.Ending{}
		})
		if p := f.Pods[0]; f.rejected[p] > f.ran[p]/20 {
			t.Errorf("with %d%% refused, a pod ran %d calls and rejected %d", percent, f.ran[p], f.rejected[p])
		}
	}
}

func TestWhatOnlyLooksLikeAQueueIsRiddenOut(t *testing.T) {
	for name, took := range map[string]func(since time.Duration, dice *rand.Rand) float64{
		"slower, with a heavy tail": func(_ time.Duration, dice *rand.Rand) float64 { return 0.3 * math.Exp(0.8*dice.NormFloat64()) },
		"slower by degrees":         func(since time.Duration, _ *rand.Rand) float64 { return 0.02 + min(0.7, since.Seconds()/4) },
		"timeouts of a hang that is over": func(since time.Duration, _ *rand.Rand) float64 {
			if since < 900*time.Millisecond {
				return 10
			}
			return 0.02
		},
	} {
		f := run(circuit.Config{}, 20, near, func(_ *sim.Pod, since time.Duration, dice *rand.Rand) (time.Duration, protocol.Ending) {
			return time.Duration(took(since, dice) * float64(time.Second)), protocol.Ending{}
		})
		if p := f.Pods[0]; f.rejected[p] > f.ran[p]/100 {
			t.Errorf("%s: a pod ran %d calls and rejected %d", name, f.ran[p], f.rejected[p])
		}
	}
}

func TestBatchesOfLongCallsAreLearnedAndAHangStillTrips(t *testing.T) {
	for distance, size := range map[time.Duration]int{near: 100, 0: 20} {
		w := sim.NewWorld(new(sim.Clock), circuit.Config{}, 1)
		p := w.AddPod("node", "app", distance)
		// calls makes fifty a second, waits, and reports whether the breaker was ever not Green.
		calls := func(n int, took, wait time.Duration) (acted bool) {
			for i := range n + int(wait/usual) {
				w.Run(w.Now() + usual)
				call := new(sim.Call)
				call.Decided = func(runs bool) {
					if runs {
						w.After(took, func() { call.End(protocol.Ending{}) })
					}
				}
				if acted = acted || p.Color() != circuit.Green; i < n {
					p.Admit(call)
				}
			}
			return acted
		}
		for batch := range 8 {
			calls(1000, usual, 0)
			if tripped := calls(size, 3*time.Second, 3*time.Second); batch == 0 && !tripped || batch >= 3 && tripped {
				t.Errorf("%v from Redis, batch %d tripped it: %v", distance, batch, tripped)
			}
		}
		if calls(1000, usual, 0); !calls(750, time.Hour, 0) {
			t.Errorf("%v from Redis, a hang of 15 s did not trip it", distance)
		}
	}
}

func TestAListedRuleMustHoldForItsTime(t *testing.T) {
	for name, trip := range map[string]circuit.Trip{
		"a streak": {ConsecutiveFailures: 5, For: 2 * time.Second},
		"a rate":   {FailureRate: circuit.FailureRate{Percent: 50}, For: 2 * time.Second},
	} {
		for _, distance := range []time.Duration{near, 0} {
			for outage, trips := range map[time.Duration]bool{1500 * time.Millisecond: false, 3500 * time.Millisecond: true} {
				config := circuit.Config{Window: time.Second, Trip: trip, Recovery: circuit.Recovery{CoolOff: time.Hour}}
				f := run(config, 5, distance, func(_ *sim.Pod, since time.Duration, _ *rand.Rand) (time.Duration, protocol.Ending) {
					if since%(5*time.Second) < outage {
						return usual, failure
					}
					return usual, protocol.Ending{}
				})
				idle := f.AddPod("idle", "app-0", distance)
				f.Run(f.Now() + time.Second)
				if red := f.Pods[0].Color() == circuit.Red; red != trips || distance > 0 && idle.Color() != f.Pods[0].Color() {
					t.Errorf("%s, %v from Redis, outages of %v: a pod is %v and a new one %v", name, distance, outage, f.Pods[0].Color(), idle.Color())
				}
			}
		}
	}
}

func TestAPodAloneDecidesWithTheSameController(t *testing.T) {
	for _, in := range sim.Arena() {
		in.Pods = 1
		w := sim.NewWorld(new(sim.Clock), circuit.Config{}, 1)
		w.AddPod("node", "app", 0)
		if score := in.Play(w.Clock, 1, w.Admit).Score(in.Ideal(1)); score.Served < 92 || in.Helpable() && score.Wasted > 6 {
			t.Errorf("%s: %+v", in.Name, score)
		}
	}
}
