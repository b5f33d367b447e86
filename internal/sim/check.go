package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

const (
	// Faults come between these times. Then all is well, and every pod must be Green by the end.
	faultsFrom, faultsUntil = 12 * time.Second, 45 * time.Second
	recoveredBy             = 85 * time.Second
)

// scenario is a random fleet, its traffic and its faults.
type scenario struct {
	*watcher
	dice             *rand.Rand
	nodes, workloads int
	// latency and deadline are those of calls, and slowest and fastest bound the pods' rates.
	latency, deadline time.Duration
	slowest, fastest  float64
	farthest          time.Duration

	// These say which calls fail.
	noise                float64
	outage, hung         bool
	badNode, badWorkload string
	badPods              map[*Pod]bool
}

// Check plays one seed's fleet and faults, and returns an error if a guarantee
// breaks. trace may be nil.
func Check(seed uint64, trace func(line string)) error { return check(seed, nil, trace) }

// CheckKey is Check with every call made through one key of the breaker.
func CheckKey(seed uint64, trace func(line string)) error {
	return check(seed, &protocol.KeyQuery{Name: "host"}, trace)
}

func check(seed uint64, key *protocol.KeyQuery, trace func(line string)) error {
	dice := rand.New(rand.NewPCG(seed, 5))
	world := NewWorld(new(Clock), drawConfig(dice), seed)
	world.Trace, world.key = trace, key
	s := &scenario{watcher: newWatcher(world), dice: dice, badPods: map[*Pod]bool{}}
	pods := int(logUniform(dice, 1, 40))
	if dice.IntN(40) == 0 {
		pods = 100 + dice.IntN(300)
	}
	s.nodes, s.workloads = 1+dice.IntN(pods), 1+dice.IntN(3)*dice.IntN(2)
	s.latency, s.farthest = between(dice, time.Millisecond, 300*time.Millisecond), between(dice, 200*time.Microsecond, 90*time.Millisecond)
	s.deadline = scale(s.latency, logUniform(dice, 3, 100))
	s.fastest = logUniform(dice, 2, 200)
	s.slowest = max(0.1, s.fastest/logUniform(dice, 1, 2000))
	if pods > 20 {
		s.fastest = min(s.fastest, 30)
	}
	s.tracef("%d pods on %d nodes in %d workloads, up to %v from Redis; calls take %v; %+v", pods, s.nodes, s.workloads, s.farthest, s.latency, s.spec().Config)
	for range pods {
		s.addPod(fmt.Sprint("node-", dice.IntN(s.nodes)), fmt.Sprint("app-", dice.IntN(s.workloads)), logUniform(dice, s.slowest, s.fastest))
	}
	s.planFaults()
	s.At(faultsUntil, s.mend)
	s.Run(faultsUntil)
	for s.err == nil && s.Now() < recoveredBy && (s.Now() < faultsUntil+5*time.Second || s.notGreen() != nil) {
		s.Run(s.Now() + time.Second)
	}
	if p := s.notGreen(); p != nil {
		s.failf(2, "%s is still %v, long after the last fault: %+v", p.Client, p.Color(), p.metadata())
	}
	return s.err
}

func drawConfig(dice *rand.Rand) (c circuit.Config) {
	switch dice.IntN(6) {
	case 0, 1, 2:
		c.Trip.ConsecutiveFailures = 2 + dice.IntN(7)
	case 3:
		c.Trip.FailureRate = circuit.FailureRate{Percent: 30 + dice.IntN(50), MinimumCalls: 3 + dice.IntN(30)}
		c.Window = time.Duration(15+dice.IntN(45)) * time.Second
	}
	if c.MinimumNodes = 2; dice.IntN(5) == 0 {
		c.MinimumNodes = 1 + dice.IntN(3)
	}
	r := &c.Recovery
	if dice.IntN(3) > 0 && (!c.Automatic() || dice.IntN(3) == 0) {
		r.CoolOff = between(dice, circuit.MinWait, 3*time.Second)
		r.MaxCoolOff = r.CoolOff << dice.IntN(2)
	}
	if dice.IntN(4) == 0 {
		r.Successes, r.AllowedFailures, r.ConcurrentProbes = 1+dice.IntN(4), dice.IntN(3), 1+dice.IntN(4)
	}
	if dice.IntN(8) == 0 {
		r.RampUp = between(dice, time.Second, 5*time.Second)
	}
	r.ProbeTimeout = between(dice, time.Second, 5*time.Second)
	return c
}

func (s *scenario) addPod(node, workload string, rate float64) *Pod {
	p := s.AddPod(node, workload, between(s.dice, min(100*time.Microsecond, s.farthest), s.farthest))
	var next func()
	next = func() {
		if !p.alive {
			return
		}
		if s.Now() >= faultsUntil { // so that a pod that has tripped by itself gets its probe
			rate = max(min(rate, 20), 2)
		}
		s.After(min(gap(s.dice, rate), max(faultsUntil-s.Now(), 3*time.Second)), next)
		if p.opened {
			s.call(p)
		}
	}
	s.After(gap(s.dice, rate)%faultsUntil, next)
	return p
}

func (s *scenario) call(p *Pod) {
	arrived, probing := s.Now(), p.gate.Probing
	call := &Call{Deadline: arrived + s.deadline}
	call.Decided = func(runs bool) {
		if s.decided(p, arrived, probing, runs); !runs {
			return
		}
		var ending protocol.Ending
		end := s.Now() + scale(s.latency, 0.5+s.dice.Float64())
		switch {
		case s.hung || end > call.Deadline:
			end, ending = call.Deadline, protocol.Ending{Outcome: circuit.Failure, Timeout: true}
			s.failing(p)
		case s.outage || s.badPods[p] || p.Node == s.badNode || p.Workload == s.badWorkload || s.dice.Float64() < s.noise:
			ending.Outcome = circuit.Failure
		case s.dice.IntN(50) == 0:
			ending.Outcome = circuit.Ignored
		}
		s.At(min(end, max(s.Now(), faultsUntil)+time.Second), func() {
			if call.End(ending); ending.Outcome != circuit.Ignored {
				s.counted(p)
			}
		})
	}
	p.Admit(call)
}

// notGreen returns a live pod that is not Green, or not sharing.
func (s *scenario) notGreen() *Pod {
	for _, p := range s.Pods {
		if p.alive && p.opened && (p.Color() != circuit.Green || !p.metadata().Shared || s.state().Tripped()) {
			return p
		}
	}
	return nil
}

// mend ends every fault.
func (s *scenario) mend() {
	s.noise, s.outage, s.hung, s.badNode, s.badWorkload, s.badPods = 0, false, false, "", "", map[*Pod]bool{}
	if s.spec().Lock != nil {
		s.lock(nil)
	}
}
