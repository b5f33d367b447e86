package circuit_test

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// process is a pod that keeps a window, and stops calling once it has tripped.
type process struct {
	node, workload string
	window         circuit.Window
	isolatedAt     circuit.Instant
}

func (p *process) snapshot(c *circuit.Config, now circuit.Instant) circuit.Snapshot {
	a := p.window.Snapshot(c, now)
	a.Node, a.Workload, a.IsolatedAt, a.LastCall = p.node, p.workload, p.isolatedAt, max(a.LastBad, a.LastSuccess)
	if p.isolatedAt != 0 {
		a.IsolatedRule = "Own"
	}
	return a
}

func (p *process) call(c *circuit.Config, failed bool, now circuit.Instant) {
	if !failed {
		p.window.Succeed(c, 1, now)
		return
	}
	p.window.Fail(c, now)
	if _, met := c.Trip.Rules().Met(p.window.Counts(c, now)); met {
		p.isolatedAt = now
	}
}

// rollCall plays a script, and returns the fleet after it. "a1:+--" is a success
// and two failures by process 1 of node a, a millisecond apart; "5s" is a pause.
// The process "a1/x" is of workload x.
func rollCall(t *testing.T, c *circuit.Config, script string) *circuit.Fleet {
	processes, now := map[string]*process{}, at(0)
	for word := range strings.FieldsSeq(script) {
		name, calls, ok := strings.Cut(word, ":")
		if !ok {
			pause, err := time.ParseDuration(word)
			equal(t, "the error", err, nil)
			now = now.Add(pause)
			continue
		}
		if processes[name] == nil {
			_, workload, _ := strings.Cut(name, "/")
			processes[name] = &process{node: name[:1], workload: workload}
		}
		for _, call := range calls {
			equal(t, name+" has tripped and calls", processes[name].isolatedAt != 0, false)
			now = now.Add(ms)
			processes[name].call(c, call == '-', now)
		}
	}
	fleet := &circuit.Fleet{CalledAt: now}
	for _, p := range processes {
		fleet.Snapshots = append(fleet.Snapshots, p.snapshot(c, now))
	}
	return fleet
}

func TestFleetTripsOnPooledCallsOfEnoughNodes(t *testing.T) {
	streak := circuit.Config{Trip: circuit.Trip{ConsecutiveFailures: 3}}
	anyNode, windowed := streak, streak
	anyNode.MinimumNodes, windowed.Window = 1, 10*sec
	count := circuit.Config{Trip: circuit.Trip{Failures: 4}}
	rate := circuit.Config{Trip: circuit.Trip{FailureRate: circuit.FailureRate{Percent: 50, MinimumCalls: 8}}}
	for _, c := range []struct {
		name   string
		config circuit.Config
		script string
		trips  bool
	}{
		{"no calls", streak, "a:", false},
		{"one failure each", streak, "a:- b:- c:-", true},
		{"one short", streak, "a:- b:-", false},
		{"a success between", streak, "a:- b:- c:+ a:-", false},
		{"a success before", streak, "c:+ a:- b:- a:-", true},
		{"a streak with no window never ages", streak, "a:- 1h b:- c:-", true},
		{"a streak under a window does", windowed, "a:- 10s b:- c:-", false},

		{"two pods of one bad node", streak, "b:+ c:+ a1:-- a2:--", false},
		{"one node is enough when told so", anyNode, "b:+ c:+ a1:-- a2:-", true},
		{"a fleet on one node", streak, "a1:-- a2:-", true},
		{"the other nodes are idle", streak, "b:+ 2m a1:-- a2:-", true},
		{"a lone pod that has tripped by itself", streak, "a:---", true},
		{"an isolated node", streak, "b:+ a:---", false},
		{"an isolated node, then a stray failure", streak, "b:+ c:+ a:--- b:-", false},
		{"the same much later", streak, "b:+ c:+ a:--- 10s b:-", false},
		{"a second node failed before the first tripped", streak, "c:+ b:- a:---", true},
		{"an isolated node, then a streak on another", streak, "c:+ a:--- 10s b1:-- b2:-", true},
		{"an isolated node that has long been idle, then a streak on another", streak, "a:--- 3m c:+ b1:-- b2:-", false},
		{"every node is isolated", streak, "a:--- 10s b:--- 10s", true},

		{"a bad node's last pods, and a stray failure", streak, "b:+ c:+ a1:--- 10s a2:-- b:-", false},
		{"a bad pod on each node hides no outage", streak, "c:+ a1:--- a2:+ 10s b1:--- b2:+ 10s a2:-- b2:-", true},
		{"nor does it make one bad node two", streak, "c:+ a1:--- a2:+ 10s b1:-- b2:-", false},
		{"one bad workload on two nodes", streak, "c/y:+ a/x:-- b/x:-", false},
		{"two workloads on two nodes", streak, "c/y:+ a/x:-- b/y:-", true},
		{"the other workload is idle", streak, "c/y:+ 2m a/x:-- b/x:-", true},
		{"an isolated workload, then a streak in another", streak, "c/y:+ a/x:--- 10s b1/y:-- b2/y:-", true},

		{"a count over two nodes", count, "a:-+- b:+-+-+", true},
		{"a count on one node", count, "a1:-+- a2:-+- b:+", false},
		{"a count with a failure aged out", count, "a:- 1m a:- b:--", false},
		{"two nodes at the rate", rate, "a:+-+- b:-+-+", true},
		{"too few calls", rate, "a:---- b:---", false},
		{"one node makes the rate", rate, "a:------ b:+++-", false},
		{"a busy healthy node dilutes it", rate, "a:-- b:-- c:+++++", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			config := resolve(t, c.config)
			fleet := rollCall(t, config, c.script)
			_, byRule := fleet.Judge(config, config.Trip.Rules())
			_, allIsolated := fleet.AllIsolated(config)
			equal(t, "trips", byRule || allIsolated, c.trips)
		})
	}
}

func TestCauseHoldsThePooledCounts(t *testing.T) {
	c := listed(t, circuit.Config{})
	cause, _ := rollCall(t, c, "a:+-+ b:+ a:-- b:---").Judge(c, c.Trip.Rules())
	equal(t, "the cause", cause, circuit.Cause{Rule: "ConsecutiveFailures", Counts: circuit.Counts{Successes: 3, Failures: 6, ConsecutiveFailures: 5}})
}

func TestSilentProcessCountsOnlyWhatIsSurelyInTheWindow(t *testing.T) {
	c := resolve(t, circuit.Config{Window: 10 * sec, Trip: circuit.Trip{Failures: 4}})
	for silence, want := range map[time.Duration]bool{4 * sec: true, 5 * sec: false} {
		fleet := rollCall(t, c, "a:- 5s a:-- b:--")
		fleet.CalledAt = fleet.CalledAt.Add(silence)
		_, trips := fleet.Judge(c, c.Trip.Rules())
		equal(t, "trips after "+silence.String(), trips, want)
	}
}

func TestARunThatGoesOnPastTheRollCallCountsOnlyItsFirstFailure(t *testing.T) {
	c := resolve(t, circuit.Config{Trip: circuit.Trip{ConsecutiveFailures: 3}})
	for lastBad, want := range map[time.Duration]bool{10 * ms: true, 11 * ms: false} {
		a := circuit.Snapshot{Node: "a", LastBad: at(lastBad), Streak: []circuit.Run{{At: at(5 * ms), N: 1}, {At: at(9 * ms), N: 2}}}
		_, trips := (&circuit.Fleet{Snapshots: []circuit.Snapshot{a}, CalledAt: at(10 * ms)}).Judge(c, c.Trip.Rules())
		equal(t, "trips with the last failure at "+lastBad.String(), trips, want)
	}
}

func TestOnlyTheSuccessOfOthersIsComparedByTime(t *testing.T) {
	c := resolve(t, circuit.Config{Trip: circuit.Trip{ConsecutiveFailures: 3}, MinimumNodes: 1})
	// Its success came before its failures, but is dated late.
	failing := circuit.Snapshot{Node: "a", LastSuccess: at(9 * ms), Streak: []circuit.Run{{At: at(5 * ms), N: 3}}}
	for success, want := range map[time.Duration]bool{4 * ms: true, 5 * ms: false, 6 * ms: false} {
		other := circuit.Snapshot{Node: "b", LastSuccess: at(success)}
		for _, snapshots := range [][]circuit.Snapshot{{failing, other}, {other, failing}} {
			_, trips := (&circuit.Fleet{Snapshots: snapshots, CalledAt: at(10 * ms)}).Judge(c, c.Trip.Rules())
			equal(t, "trips with another's success at "+success.String(), trips, want)
		}
	}
}

// interleaving is random calls by a few processes, in one true order.
type interleaving struct {
	config    *circuit.Config
	processes []*process
	now       circuit.Instant
	// streak is the fleet's failures since its last success.
	streak []circuit.Instant
}

func newInterleaving(t *rapid.T, window time.Duration, minimumNodes int) *interleaving {
	trip := circuit.Trip{ConsecutiveFailures: rapid.IntRange(2, 6).Draw(t, "threshold")}
	f := &interleaving{config: resolve(t, circuit.Config{Window: window, Trip: trip, MinimumNodes: minimumNodes}), now: at(0)}
	for _, node := range rapid.SliceOfN(anyPod, 2, 5).Draw(t, "nodes") {
		f.processes = append(f.processes, &process{node: node})
	}
	return f
}

// play makes the calls, and runs check after each.
func (f *interleaving) play(t *rapid.T, pauses []time.Duration, check func()) {
	for range rapid.IntRange(10, 30).Draw(t, "calls") {
		p := f.processes[rapid.IntRange(0, len(f.processes)-1).Draw(t, "process")]
		if p.isolatedAt != 0 {
			continue
		}
		f.now = f.now.Add(rapid.SampledFrom(pauses).Draw(t, "pause"))
		failed := rapid.IntRange(0, 2).Draw(t, "luck") > 0
		p.call(f.config, failed, f.now)
		if f.streak = append(f.streak, f.now); !failed {
			f.streak = nil
		}
		check()
	}
}

// fleet is a roll call now. Each process knows Redis's time only within its
// doubt, and of the one that is gone only the last success is left.
func (f *interleaving) fleet(doubts []time.Duration, gone int) *circuit.Fleet {
	fleet := &circuit.Fleet{CalledAt: f.now}
	for i, p := range f.processes {
		a := p.snapshot(f.config, f.now)
		for j := range a.Streak {
			a.Streak[j].At = a.Streak[j].At.Add(-doubts[i])
		}
		a.Uncertainty = doubts[i]
		if a.LastSuccess != 0 {
			a.LastSuccess = a.LastSuccess.Add(doubts[i])
		}
		if i == gone {
			fleet.DroppedSuccess = a.LastSuccess
		} else {
			fleet.Snapshots = append(fleet.Snapshots, a)
		}
	}
	return fleet
}

func TestFleetNeverTripsOnAStreakThatDidNotHappen(t *testing.T) {
	trips := 0
	rapid.Check(t, func(t *rapid.T) {
		f := newInterleaving(t, seconds(t, "window", 0, 2), rapid.IntRange(1, 2).Draw(t, "minimumNodes"))
		n := len(f.processes)
		doubts := rapid.SliceOfN(rapid.SampledFrom([]time.Duration{0, sec, 0, 10 * ms}), n, n).Draw(t, "doubts")
		gone := n - rapid.IntRange(0, n).Draw(t, "gone")
		f.play(t, []time.Duration{0, ms, 5 * ms, 400 * ms}, func() {
			cause, tripped := f.fleet(doubts, gone).Judge(f.config, f.config.Trip.Rules())
			if !tripped {
				return
			}
			trips++
			var truth int64
			for _, failure := range f.streak {
				if f.config.Window == 0 || f.now.Sub(failure) < f.config.Window {
					truth++
				}
			}
			if cause.ConsecutiveFailures > truth || truth < int64(f.config.Trip.ConsecutiveFailures) {
				t.Fatalf("it tripped on %d failures in a row, and there were %d", cause.ConsecutiveFailures, truth)
			}
		})
	})
	if trips == 0 {
		t.Error("no fleet tripped, so nothing was checked")
	}
}

func TestFleetWithExactClocksMissesNoStreak(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newInterleaving(t, 0, 1)
		judged := f.config
		f.config = resolve(t, circuit.Config{Trip: circuit.Trip{ConsecutiveFailures: 1000}}) // none trips by itself
		exact := make([]time.Duration, len(f.processes))
		f.play(t, []time.Duration{ms}, func() {
			_, tripped := f.fleet(exact, -1).Judge(judged, judged.Trip.Rules())
			equal(t, "trips", tripped, len(f.streak) >= judged.Trip.ConsecutiveFailures)
		})
	})
}
