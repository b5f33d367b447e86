package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

const (
	// Hosts die at hostsDieAt. Faults of Redis and the network come between then and
	// stormsUntil, and the hosts come back at hostsBackAt.
	hostsDieAt, stormsUntil, hostsBackAt = 10 * time.Second, 40 * time.Second, 70 * time.Second
	hostsGreenBy                         = 150 * time.Second
	// fleetKeyScripts is the most scripts a second that a breaker's keys may cost.
	fleetKeyScripts = 2600
)

// hostScenario is a fleet that calls many hosts, each through its key.
type hostScenario struct {
	*scenario
	hosts int
	dead  func(host int) bool
	// calls counts those that have reached each host since it died.
	calls []int
}

// CheckKeys plays one seed's fleet, with dead hosts among healthy ones, and perhaps a
// bad node or faults of Redis. It returns an error if keys affect each other or their
// parent, or a dead host is not found, lost or never let back in. CheckKey holds a single
// key to all the guarantees.
func CheckKeys(seed uint64, trace func(line string)) error {
	dice := rand.New(rand.NewPCG(seed, 6))
	config := circuit.Config{Trip: circuit.Trip{ConsecutiveFailures: 5 * dice.IntN(2)}, Recovery: circuit.Recovery{MaxCoolOff: 10 * time.Second}}
	if dice.IntN(2) == 0 {
		config.Recovery.CoolOff = between(dice, time.Second, 10*time.Second)
	}
	world := NewWorld(new(Clock), config, seed)
	world.Trace = trace
	s := &hostScenario{scenario: &scenario{watcher: &watcher{World: world, pods: map[*Pod]*history{}}, dice: dice}, hosts: int(logUniform(dice, 20, 200))}
	s.calls, s.dead = make([]int, s.hosts), func(int) bool { return false }
	pods, deadEvery, rate := 3+dice.IntN(20), []int{1, 5, 20}[dice.IntN(3)], logUniform(dice, 1, 4)
	for i := range pods {
		s.addSender(fmt.Sprint("node-", i), rate*float64(s.hosts)/float64(pods))
	}
	s.tracef("%d pods call each of %d hosts %.1f times a second, and one in %d dies; %+v", pods, s.hosts, rate, deadEvery, s.spec().Config)
	s.At(hostsDieAt, func() { s.dead = func(host int) bool { return host%deadEvery == 0 } })
	switch dice.IntN(3) {
	case 0:
		if deadEvery > 1 { // it alone calls some hosts, and so is all that is known of them
			s.addSender("broken", 200)
		}
	case 1:
		for range 1 + dice.IntN(3) {
			storm, at := storms[2+dice.IntN(len(storms)-2)], between(dice, hostsDieAt, stormsUntil-5*time.Second)
			s.At(at, func() {
				if s.tracef("%s", storm.name); s.Now() < stormsUntil {
					if end := storm.begin(s.scenario); end != nil {
						s.After(between(dice, 300*time.Millisecond, 5*time.Second), end)
					}
				}
			})
		}
	}
	s.watchLoad()
	s.Run(hostsBackAt)
	s.checkHosts(pods)
	s.checkIsolatedKeys()
	s.dead = func(int) bool { return false }
	for s.err == nil && s.Now() < hostsGreenBy && s.failingKey() != "" {
		s.Run(s.Now() + time.Second)
	}
	if key := s.failingKey(); key != "" {
		s.failf(2, "%s, long after the hosts came back", key)
	}
	return s.err
}

func (s *hostScenario) addSender(node string, rate float64) {
	p, broken := s.AddPod(node, "app", between(s.dice, 100*time.Microsecond, 20*time.Millisecond)), node == "broken"
	var next func()
	next = func() {
		if s.After(gap(s.dice, rate), next); !p.opened {
			return
		}
		host := s.dice.IntN(s.hosts)
		failing := broken && s.Now() > hostsDieAt && s.Now() < hostsBackAt
		if broken {
			host += s.hosts * s.dice.IntN(2)
		}
		call := new(Call)
		call.Decided = func(runs bool) {
			dead := host < s.hosts && s.dead(host)
			switch {
			case !runs && !broken && s.calls[host] == 0:
				s.failf(5, "%s rejected a call to host %d, which has never failed for it", p.Client, host)
			case runs && dead:
				s.calls[host]++
				fallthrough
			case runs && failing:
				s.After(10*time.Millisecond, func() { call.End(protocol.Ending{Outcome: circuit.Failure}) })
			case runs:
				s.After(10*time.Millisecond, func() { call.End(protocol.Ending{}) })
			}
		}
		p.For(fmt.Sprint(host)).Admit(call)
	}
	s.After(time.Second, next)
}

// watchLoad checks that the parent stays Green, and that Redis's load has its bound.
func (s *hostScenario) watchLoad() {
	scripts := 0
	s.every(10*time.Second, func() {
		if n := s.Scripts - scripts; n > 10*fleetKeyScripts {
			s.failf(10, "the fleet ran %d scripts in ten seconds", n)
		}
		if scripts = s.Scripts; slices.ContainsFunc(s.Pods, func(p *Pod) bool { return p.Color() != circuit.Green }) {
			s.failf(5, "the keys' parent is not Green")
		}
	})
}

// checkHosts checks that Redis and the first so many pods have just the dead hosts as tripped.
func (s *hostScenario) checkHosts(pods int) {
	for host := range 2 * s.hosts {
		name, dead := fmt.Sprint(host), host < s.hosts && s.dead(host)
		if tripped := s.redis.key(name).State().Tripped(); tripped != dead {
			s.failf(3, "host %d is dead: %v, but tripped in Redis: %v", host, dead, tripped)
		}
		for _, p := range s.Pods[:pods] {
			if m := p.For(name).metadata(); (m.Color != circuit.Green) != dead || m.Isolated {
				s.failf(3, "host %d is dead: %v, but %s has %+v", host, dead, p.Client, m)
			}
		}
	}
}

// checkIsolatedKeys checks that the broken pod, and no other, names keys to the operator.
func (s *hostScenario) checkIsolatedKeys() {
	for _, p := range s.Pods {
		if named := s.redis.pods[p.Client].IsolatedKeys; (len(named) > 0) != (p.Node == "broken") || len(named) > protocol.MaxIsolatedKeys {
			s.failf(14, "%s on %s names these keys as isolated: %+v", p.Client, p.Node, named)
		}
	}
}

// failingKey describes a key that is not Green in some pod, if there is one.
func (s *hostScenario) failingKey() string {
	for _, p := range s.Pods {
		for _, key := range p.keys {
			if key.Color() != circuit.Green {
				return fmt.Sprintf("host %s is %v on %s", key.name, key.Color(), p.Client)
			}
		}
	}
	return ""
}
