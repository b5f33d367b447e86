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
