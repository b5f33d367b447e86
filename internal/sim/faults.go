package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// fault begins when it is called, and returns what ends it, or nil.
type fault struct {
	name  string
	begin func(*scenario) (end func())
}

// callFaults make calls fail, or have people act. Every guarantee holds through them.
var callFaults = []fault{
	{"noise", func(s *scenario) func() {
		s.noise = logUniform(s.dice, 0.01, 0.4)
		return func() { s.noise = 0 }
	}},
	{"an outage", (*scenario).beginOutage},
	{"a hang", func(s *scenario) func() {
		s.hung = true
		return func() { s.hung = false }
	}},
	{"a busy bad node, and resets", func(s *scenario) func() {
		s.badNode = "broken"
		s.addPod(s.badNode, "app-0", s.fastest)
		for range 3 {
			s.After(between(s.dice, time.Second, 10*time.Second), s.reset)
		}
		return nil
	}},
	{"a bad node", func(s *scenario) func() {
		s.badNode = s.anyPod().Node
		return func() { s.badNode = "" }
	}},
	{"a bad workload", func(s *scenario) func() {
		s.badWorkload = s.anyPod().Workload
		return func() { s.badWorkload = "" }
	}},
	{"a bad pod on every node but a quiet one, and then an outage", func(s *scenario) func() {
		quiet := s.addPod("quiet", "app-0", 0.01)
		s.After(2*time.Second, func() { s.call(quiet) })
		for node := range min(s.nodes, 10) {
			s.After(time.Duration(node)*time.Second/4, func() { s.badPods[s.addPod(fmt.Sprint("node-", node), "canary", 20)] = true })
		}
		s.After(7*time.Second, func() { s.outage = s.Now() < faultsUntil })
		return nil
	}},
	{"a rollout", func(s *scenario) func() { return s.rollOut(false) }},
	{"a bad rollout", func(s *scenario) func() { return s.rollOut(true) }},
	{"a reset", func(s *scenario) func() {
		s.reset()
		return nil
	}},
	{"a lock", func(s *scenario) func() {
		s.lock(&circuit.Lock{Color: []circuit.Color{circuit.Red, circuit.Green}[s.dice.IntN(2)]})
		return func() { s.lock(nil) }
	}},
	{"a short pause", func(s *scenario) func() {
		s.anyPod().Pause(between(s.dice, 10*time.Millisecond, 100*time.Millisecond))
		return nil
	}},
}

// storms keep pods from being heard, or have Redis lose data.
var storms = []fault{
	{"a long pause", func(s *scenario) func() {
		s.unreliablePod().Pause(between(s.dice, 300*time.Millisecond, 5*time.Second))
		return nil
	}},
	{"a killed pod", func(s *scenario) func() {
		p := s.unreliablePod()
		p.Kill()
		s.addPod(p.Node, p.Workload, s.fastest)
		return nil
	}},
	{"lossy links", func(s *scenario) func() {
		loss := logUniform(s.dice, 0.02, 0.5)
		return s.onLinks(func(p *Pod, on bool) {
			if p.loss = 0; on {
				p.loss = loss
			}
		})
	}},
	{"cut links", func(s *scenario) func() { return s.onLinks(func(p *Pod, on bool) { p.cut = on }) }},
	{"a restart of Redis", func(s *scenario) func() {
		s.redisDown = true
		s.distrustAll()
		return func() {
			s.redisDown = false
			s.restore(new(Redis))
		}
	}},
	{"an emptied Redis", func(s *scenario) func() {
		s.restore(new(Redis))
		return nil
	}},
	{"a failover to an old replica", func(s *scenario) func() {
		replica := s.redis.Clone()
		return func() { s.restore(replica) }
	}},
	{"a step of Redis's clock", func(s *scenario) func() {
		s.StepRedisClock(scale(between(s.dice, time.Second, time.Hour), float64(s.dice.IntN(2)*2-1)))
		s.distrustAll()
		return nil
	}},
}

func (s *scenario) planFaults() {
	kinds := callFaults
	if s.dice.IntN(3) == 0 {
		kinds = slices.Concat(callFaults, storms, storms)
	}
	for range s.dice.IntN(3) * (1 + s.dice.IntN(3)) {
		s.plan(kinds)
	}
	if s.dice.IntN(10) > 0 {
		s.plan(callFaults)
	}
}

func (s *scenario) plan(kinds []fault) {
	i := s.dice.IntN(len(kinds))
	at := faultsFrom + scale(faultsUntil-faultsFrom-10*time.Second, s.dice.Float64())
	length := min(between(s.dice, 300*time.Millisecond, 30*time.Second), faultsUntil-at-1)
	s.At(at, func() {
		s.tracef("%s for %v", kinds[i].name, length)
		s.stormy = s.stormy || i >= len(callFaults)
		s.mayReject = s.mayReject || i < len(callFaults) && !slices.Contains([]string{"a rollout", "a reset"}, kinds[i].name) || kinds[i].name == "a long pause"
		if end := kinds[i].begin(s); end != nil {
			s.After(length, end)
		}
	})
}

func (s *scenario) beginOutage() func() {
	s.outage = true
	return func() { s.outage = false }
}

func (s *scenario) anyPod() *Pod {
	live := slices.DeleteFunc(slices.Clone(s.Pods), func(p *Pod) bool { return !p.alive })
	return live[s.dice.IntN(len(live))]
}

func (s *scenario) unreliablePod() *Pod {
	p := s.anyPod()
	s.distrust(p)
	return p
}

// distrust stops counting on a pod to answer roll calls. Its last successes may
// never be reported either, so no streak that has begun is known to be broken.
func (s *scenario) distrust(p *Pod) {
	s.of(p).unreliable = true
	s.streak += circuit.MaxCount * min(1, len(s.failed))
	s.longest = max(s.longest, s.streak)
}

func (s *scenario) distrustAll() {
	for _, p := range s.Pods {
		s.distrust(p)
	}
}

func (s *scenario) onLinks(set func(p *Pod, on bool)) func() {
	var victims []*Pod
	for range 1 + s.dice.IntN(len(s.Pods)) {
		victims = append(victims, s.unreliablePod())
	}
	apply := func(on bool) {
		for _, p := range victims {
			if set(p, on); !on {
				p.resubscribe()
			}
		}
		s.countSubscribers()
	}
	apply(true)
	return func() { apply(false) }
}

// restore gives Redis other data, and has every subscription made again.
func (s *scenario) restore(data *Redis) {
	s.redis, s.forked = data, true
	s.countSubscribers()
	s.After(between(s.dice, 10*time.Millisecond, 3*time.Second), s.reconcile)
	for _, p := range s.Pods {
		s.After(between(s.dice, 100*time.Millisecond, time.Second), p.resubscribe)
	}
}

// rollOut replaces one workload's pods, one at a time and each on its own node.
func (s *scenario) rollOut(bad bool) func() {
	workload, step := s.anyPod().Workload, between(s.dice, 20*time.Millisecond, 500*time.Millisecond)
	old := slices.DeleteFunc(slices.Clone(s.Pods), func(p *Pod) bool { return !p.alive || p.Workload != workload })
	for i, p := range old {
		s.After(time.Duration(i%16)*step, func() {
			if p.alive && p.opened {
				s.badPods[s.addPod(p.Node, workload, logUniform(s.dice, s.slowest, s.fastest))] = bad
				s.After(step, p.Close)
			}
		})
	}
	return nil
}

func (s *scenario) lock(lock *circuit.Lock) {
	s.edit(circuit.Spec{Config: s.spec().Config, Lock: lock})
	for _, p := range s.failed { // a Green lock clears the counts
		s.of(p).streak = 0
	}
}
