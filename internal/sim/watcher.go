package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

const (
	// tripWithin is how long a fleet may take to trip once it has every reason to.
	tripWithin = 4 * time.Second
	// keyAsksAgain is that for a key, where the reason may be that healthy pods have gone.
	keyAsksAgain = 10*time.Second + tripWithin
	// reportedAfter is how long a call may take to reach Redis.
	reportedAfter = 3 * time.Second
)

// watcher knows what really happened, and checks the guarantees against it. The
// numbers in its errors are those of docs/architecture.md.
type watcher struct {
	*World
	err error
	// stormy is whether pods or Redis have been cut off, paused for long, or lost data.
	// What depends on hearing every pod is then no longer checked.
	stormy bool
	// forked is whether Redis has lost data, so that epochs and leases may repeat.
	forked bool

	pods map[*Pod]*history
	// streak is the failures since the last success of a pod that answers roll calls,
	// and longest the longest such streak in this epoch.
	streak, longest int
	// failed is the pods that have had a failure in this epoch.
	failed []*Pod
	// goodProbes counts those since the last shared trip, and anyGoodProbe those ever.
	goodProbes, anyGoodProbe int
	probes                   []*runningProbe
	// authors counts the pods that claim each kind of shared transition, and writes the transitions.
	authors, writes map[protocol.Reason]int
	// overdue is since when the fleet has had every reason to trip, or zero.
	overdue time.Duration
	// mayReject is whether anything has happened that is a reason to reject a call.
	mayReject bool
}

// history is one pod's calls.
type history struct {
	hasCalled bool
	// calls has the time of at most one counted call in each second.
	calls []time.Duration
	// streak is its failures since anyone's last success, and ownStreak since its own.
	streak, ownStreak int
	// isolated is whether it tripped by itself before the fleet had reason to.
	isolated   bool
	generation uint64
	unreliable bool
	// awaitsShowing is whether a rejection of its key is about to be looked for in Redis.
	awaitsShowing bool
	// scripts is the pod's count of them, each second.
	scripts []int
}

type runningProbe struct {
	pod   *Pod
	epoch uint64
	until time.Duration
}

func newWatcher(w *World) *watcher {
	c := &watcher{World: w, pods: map[*Pod]*history{}, authors: map[protocol.Reason]int{}, writes: map[protocol.Reason]int{}}
	w.watcher = c
	w.every(time.Second, c.checkLoad)
	w.every(time.Second/4, c.checkProgress)
	return c
}

func (c *watcher) failf(guarantee int, format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("guarantee %d broke at %v: %s", guarantee, c.Now(), fmt.Sprintf(format, args...))
		c.tracef("%v", c.err)
	}
}

func (c *watcher) of(p *Pod) *history {
	if c.pods[p] == nil {
		c.pods[p] = new(history)
	}
	return c.pods[p]
}

// decided is told of each call that has been let through or rejected.
func (c *watcher) decided(p *Pod, arrived time.Duration, probing, runs bool) {
	if c.of(p).hasCalled = true; !runs {
		c.counted(p)
		c.checkKeyIsShown(p)
	}
	if waited := c.Now() - max(arrived, p.pausedUntil); waited > 0 && !probing && p.pausedUntil < arrived || waited > 200*time.Millisecond {
		c.failf(1, "a call on %s waited %v", p.Client, waited)
	}
	if !runs && !c.mayReject {
		c.failf(13, "%s rejected a call, though nothing was wrong", p.Client)
	}
}

// checkKeyIsShown follows a rejection. If the pod goes on rejecting its key's calls and the
// fleet has not tripped the key, the pod must soon name it to the operator.
func (c *watcher) checkKeyIsShown(p *Pod) {
	h, generation := c.of(p), p.generation
	unexplained := func() bool { return p.gate.Share < 1 && p.gate.Lock == nil && !c.state().Tripped() }
	if c.key == nil || h.awaitsShowing || !unexplained() {
		return
	}
	h.awaitsShowing = true
	c.After(reportedAfter, func() {
		h.awaitsShowing = false
		if !c.stormy && p.alive && p.opened && p.generation == generation && unexplained() && len(c.redis.pods[p.Client].IsolatedKeys) == 0 {
			c.failf(14, "%s rejects its key's calls as %s, and has not said so", p.Client, p.gate.Rule)
		}
	})
}

// counted is told of each call that has been rejected, or has ended and is not ignored.
func (c *watcher) counted(p *Pod) {
	if h := c.of(p); len(h.calls) == 0 || c.Now()-h.calls[len(h.calls)-1] >= time.Second {
		h.calls = append(h.calls, c.Now())
	}
}

// ended is told of each result that its pod counts.
func (c *watcher) ended(p *Pod, outcome circuit.Outcome) {
	h := c.of(p)
	if h.generation != p.generation {
		h.generation, h.ownStreak = p.generation, 0
	}
	switch outcome {
	case circuit.Failure:
		c.streak, h.streak, h.ownStreak = c.streak+1, h.streak+1, h.ownStreak+1
		c.longest = max(c.longest, c.streak)
		c.failing(p)
		if most := c.spec().Trip.ConsecutiveFailures; most > 0 && h.ownStreak > most && p.gate.Lock == nil {
			c.failf(2, "%s has had %d failures in a row, and still lets calls run", p.Client, h.ownStreak)
		}
	case circuit.Success:
		h.ownStreak = 0
		c.succeeded(p)
	}
}

// failing is told of a pod with a call that has failed or hangs.
func (c *watcher) failing(p *Pod) {
	if !slices.Contains(c.failed, p) {
		c.failed = append(c.failed, p)
	}
}

func (c *watcher) succeeded(p *Pod) {
	if c.streak > 0 && !c.of(p).unreliable && !p.closing {
		c.streak = 0
		for _, failed := range c.failed {
			c.of(failed).streak = 0
		}
	}
}

// probeStarted is told of each probe, and returns what to tell its outcome to.
func (c *watcher) probeStarted(p *Pod, leased bool) func(circuit.Outcome) {
	if c == nil {
		return func(circuit.Outcome) {}
	}
	state, config := c.state(), &c.spec().Config
	probe := &runningProbe{p, state.Last.Epoch, c.Now() + state.ProbeTimeout(config)/2 - 3*p.Distance}
	if leased && p.gate.Shared && !c.forked && p.metadata().RecoveryScheduledAfter.Equal(state.Last.Time.Add(state.Last.CoolOff)) {
		c.probes = slices.DeleteFunc(append(c.probes, probe), func(r *runningProbe) bool { return r.epoch != probe.epoch || r.until <= c.Now() || !r.pod.opened })
		if len(c.probes) > config.Recovery.ConcurrentProbes && !c.of(p).unreliable {
			c.failf(7, "%d probes are running", len(c.probes))
		}
	}
	own := !p.gate.Shared
	return func(outcome circuit.Outcome) {
		if probe.until = 0; outcome == circuit.Success {
			c.goodProbes++
			c.anyGoodProbe++
		}
		if own {
			c.ended(p, outcome)
			c.of(p).ownStreak = 0
		}
	}
}

// told is told of each change of color that a pod announces.
func (c *watcher) told(p *Pod, t protocol.Transition) {
	if t.Reason == protocol.Reason(circuit.Recovered) && c.anyGoodProbe == 0 {
		c.failf(6, "%s has recovered with no good probe", p.Client)
	}
	if t.From == circuit.Red && t.To == circuit.Green && t.Reason == protocol.Reason(circuit.Recovered) && !c.stormy {
		c.failf(6, "%s skipped Yellow", p.Client)
	}
	if t.Shared && t.Author {
		if c.authors[t.Reason]++; c.authors[t.Reason] > c.writes[t.Reason] {
			c.failf(8, "%s claims to be the author of a transition (%s) that it is not", p.Client, t.Reason)
		}
	}
}

// swapped is told of each write of the shared state.
func (c *watcher) swapped(before, after *circuit.State, r *protocol.Request) {
	if after.Last.Epoch == r.Epoch { // a step of the controller, or a state put back
		return
	}
	c.writes[protocol.Reason(after.Last.Kind)]++
	switch after.Last.Kind {
	case circuit.Tripped:
		c.checkTrip(after.Last.Cause)
		c.goodProbes = 0
	case circuit.Recovered:
		if need := c.spec().Recovery.Successes; c.goodProbes < need && !c.forked || !before.Tripped() && !c.forked {
			c.failf(6, "the fleet recovered after %d good probes, and needs %d", c.goodProbes, need)
		}
	}
	if !c.stormy { // else a pod that was cut off may bring its old calls along
		for _, p := range c.failed {
			c.of(p).streak = 0
		}
		c.streak, c.longest, c.failed = 0, 0, nil
	}
}

// calling returns the live pods with a call that is surely known to Redis, and in the window.
func (c *watcher) calling() (pods []*Pod) {
	for _, p := range c.Pods {
		known := func(at time.Duration) bool {
			return at < c.Now()-reportedAfter && at > c.Now()-c.spec().Span()+time.Second
		}
		if p.alive && p.opened && slices.ContainsFunc(c.of(p).calls, known) {
			pods = append(pods, p)
		}
	}
	return pods
}

func nodeOf(p *Pod) string     { return p.Node }
func workloadOf(p *Pod) string { return p.Workload }

// distinct counts the nodes or the workloads of some pods.
func distinct(pods []*Pod, name func(*Pod) string) int {
	names := map[string]bool{}
	for _, p := range pods {
		names[name(p)] = true
	}
	return len(names)
}

func (c *watcher) checkTrip(cause circuit.Cause) {
	calling := c.calling()
	served := slices.ContainsFunc(calling, func(p *Pod) bool { return !c.of(p).unreliable && !slices.Contains(c.failed, p) })
	if most := c.spec().Trip.ConsecutiveFailures; cause.Rule == circuit.RuleConsecutiveFailures && served && !c.forked && c.longest < most {
		c.failf(4, "the fleet tripped on %d failures in a row, and there were %d", cause.ConsecutiveFailures, c.longest)
	}
	for _, name := range []func(*Pod) string{nodeOf, workloadOf} {
		if !c.stormy && c.spec().MinimumNodes > 1 && distinct(c.failed, name) == 1 && distinct(append(calling, c.failed...), name) > 1 {
			c.failf(5, "the fleet tripped, though only %s was failing", name(c.failed[0]))
		}
	}
}

// checkProgress fails if the fleet stays Green long after it should have tripped.
func (c *watcher) checkProgress() {
	guarantee, why := c.reasonToTrip()
	for _, p := range c.Pods {
		h := c.of(p)
		h.isolated = p.gate.Share == 0 && (h.isolated || why == "")
	}
	switch {
	case why == "" || c.stormy || c.state().Tripped() || c.spec().Lock != nil:
		c.overdue = 0
	case c.overdue == 0:
		c.overdue = c.Now()
	case c.key != nil && guarantee == 14 && c.Now()-c.overdue < keyAsksAgain:
	case c.Now()-c.overdue > tripWithin:
		c.failf(guarantee, "the fleet has not tripped, though %s", why)
	}
}

func (c *watcher) reasonToTrip() (guarantee int, why string) {
	tripped := func(p *Pod) bool { return p.gate.Share == 0 }
	everyCaller := slices.DeleteFunc(slices.Clone(c.Pods), func(p *Pod) bool { return !c.of(p).hasCalled })
	live := slices.DeleteFunc(slices.Clone(everyCaller), func(p *Pod) bool { return !p.alive })
	spread := func(pods []*Pod) bool {
		return distinct(pods, nodeOf) >= min(c.spec().MinimumNodes, distinct(everyCaller, nodeOf)) &&
			distinct(pods, workloadOf) >= min(2, distinct(everyCaller, workloadOf))
	}
	if len(live) > 0 && !slices.ContainsFunc(live, func(p *Pod) bool { return !tripped(p) }) && spread(live) {
		return 14, "every pod has tripped by itself"
	}
	// The streak must be enough without any one node, which may be a bad one.
	failing := slices.DeleteFunc(live, func(p *Pod) bool { return c.of(p).isolated || c.of(p).streak == 0 })
	total, byNode, worst := 0, map[string]int{}, 0
	for _, p := range failing {
		total, byNode[p.Node] = total+c.of(p).streak, byNode[p.Node]+c.of(p).streak
		worst = max(worst, byNode[p.Node])
	}
	// A failure or two may be too close to the last success for their order to be known.
	if need := c.spec().Trip.ConsecutiveFailures; need > 0 && total-worst >= need+3 && spread(failing) {
		return 3, fmt.Sprintf("%d calls in a row have failed, on %d nodes", total, len(byNode))
	}
	return 0, ""
}

// checkLoad holds each pod to 12 scripts a second, over ten seconds.
func (c *watcher) checkLoad() {
	for _, p := range c.Pods {
		h := c.of(p)
		if h.scripts = append(h.scripts, p.Scripts); len(h.scripts) > 10 {
			if sent := p.Scripts - h.scripts[len(h.scripts)-11]; sent > 12*10 {
				c.failf(10, "%s ran %d scripts in ten seconds", p.Client, sent)
			}
		}
	}
}
