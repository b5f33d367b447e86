package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// keyStory is three pods and one host, for stories that take hours.
type keyStory struct {
	*World
	t    *testing.T
	dead bool
}

// tripHost begins a story in which the fleet has tripped the host.
func tripHost(t *testing.T, coolOff time.Duration) *keyStory {
	config := circuit.Config{Trip: circuit.Trip{ConsecutiveFailures: 5}, Recovery: circuit.Recovery{CoolOff: coolOff}}
	s := &keyStory{World: NewWorld(new(Clock), config, 1), t: t, dead: true}
	s.key = &protocol.KeyQuery{Name: "host"}
	for i := range 3 {
		s.AddPod(fmt.Sprint("node-", i), "app", time.Millisecond)
	}
	s.wait(2 * time.Second)
	for i := range 6 {
		s.call(s.Pods[i%3], 10*time.Millisecond)
	}
	s.wait(2 * time.Second)
	s.wantTripped("at first", true)
	return s
}

func (s *keyStory) wait(d time.Duration) { s.Run(s.Now() + d) }

// call starts a call that takes so long.
func (s *keyStory) call(p *Pod, latency time.Duration) {
	call, ending := new(Call), protocol.Ending{}
	if s.dead {
		ending.Outcome = circuit.Failure
	}
	call.Decided = func(runs bool) {
		if runs {
			s.After(latency, func() { call.End(ending) })
		}
	}
	p.Admit(call)
}

func (s *keyStory) wantTripped(when string, want bool) {
	s.t.Helper()
	if got := s.state().Tripped(); got != want {
		s.t.Fatalf("%s, at %v, the host is tripped in Redis: %v", when, s.Now(), got)
	}
}

func TestAKeyWithQuickProbesStaysListedForDays(t *testing.T) {
	s := tripHost(t, time.Second)
	s.every(time.Minute, func() { s.call(s.Pods[0], time.Millisecond) })
	var listed protocol.FailingKeys
	for range 50 {
		now := circuit.Instant(time.Hour + s.Now())
		reply := s.serve(&protocol.Request{Query: protocol.Query{UID: uid, Keys: listed.Cursor()}}, now).Heard(now)
		if listed.Apply(&reply.View, &s.spec().Config); listed.Len() != 1 {
			t.Fatalf("at %v the operator has %d failing keys", s.Now(), listed.Len())
		}
		s.wait(time.Hour)
	}
}

// absences are the ways in which a pod can miss hours of news.
var absences = map[string]func(p *Pod, d time.Duration){
	"cut off": cutOff,
	"paused": func(p *Pod, d time.Duration) { // so it never finds that Redis does not answer
		cutOff(p, d-time.Second)
		p.Pause(d)
	},
}

func cutOff(p *Pod, d time.Duration) {
	p.cut = true
	p.world.After(d, func() { p.cut = false })
}

func TestAPodThatWasAwayForHoursBringsBackNoTripThatHasEnded(t *testing.T) {
	for how, leave := range absences {
		for _, coolOff := range []time.Duration{time.Minute, 12 * time.Hour} {
			for _, returns := range []time.Duration{0, time.Minute} {
				t.Run(fmt.Sprint(how, " with a cool-off of ", coolOff, " and a call after ", returns), func(t *testing.T) {
					s := tripHost(t, coolOff)
					away := s.Pods[0]
					leave(away, 3*time.Hour)
					s.dead = false
					if s.After(2*time.Minute, func() { s.call(s.Pods[1], time.Millisecond) }); coolOff > time.Hour {
						s.After(time.Minute, s.resetKey)
					}
					s.wait(3*time.Hour + returns)
					s.wantTripped("before the pod calls", false)
					for range 100 { // its first call is a slow probe, and the next are rejected
						s.call(away, 20*time.Second)
						s.wait(time.Second / 2)
						s.wantTripped("once it calls", false)
					}
					if away.Color() != circuit.Green {
						t.Errorf("the pod is still %v", away.Color())
					}
				})
			}
		}
	}
}

func TestAPodThatWasAwayForHoursObeysATripThatStands(t *testing.T) {
	for how, leave := range absences {
		t.Run(how, func(t *testing.T) {
			s := tripHost(t, 12*time.Hour)
			away := s.Pods[0]
			leave(away, 3*time.Hour)
			s.wait(3*time.Hour + time.Minute)
			if away.metadata(); away.Color() != circuit.Red || !away.gate.Shared {
				t.Errorf("the pod's gate is %+v", away.gate)
			}
		})
	}
}

func TestADeadKeyStaysTrippedThroughHoursWithoutRedisAndALossOfData(t *testing.T) {
	s := tripHost(t, time.Minute)
	s.redisDown = true
	s.wait(3 * time.Hour)
	s.redis, s.redisDown = new(Redis), false
	s.countSubscribers()
	for range 120 {
		for _, p := range s.Pods {
			if s.call(p, time.Millisecond); p.Color() == circuit.Green {
				t.Fatalf("at %v the host is Green on %s", s.Now(), p.Client)
			}
		}
		s.wait(time.Second)
	}
	s.wantTripped("two minutes later", true)
}

func TestAPodCeasesToNameAKeyOnceItHasRecoveredThere(t *testing.T) {
	s := tripHost(t, 5*time.Second)
	bad, named := s.Pods[0], func() int { return len(s.redis.pods[s.Pods[0].Client].IsolatedKeys) }
	s.resetKey()
	s.wait(time.Second)
	s.dead = false
	s.call(s.Pods[1], time.Millisecond)
	s.wait(2 * time.Second)
	s.dead = true
	for range 45 {
		s.call(bad, time.Millisecond)
		s.wait(100 * time.Millisecond)
	}
	if s.wantTripped("with one bad pod", false); named() != 1 {
		t.Fatalf("the pod names %d keys while it rejects calls", named())
	}
	s.dead = false
	s.wait(time.Second)
	s.call(bad, time.Millisecond)
	if s.wait(2 * time.Second); bad.Color() != circuit.Green || named() != 0 {
		t.Errorf("after a good probe the key is %v, and the pod names %d", bad.Color(), named())
	}
}
