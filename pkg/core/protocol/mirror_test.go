package protocol

import (
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

func red(epoch, version uint64, token string, waitEnds circuit.Instant) Stored {
	last := circuit.Transition{Epoch: epoch, Kind: circuit.Tripped, CoolOff: time.Minute}
	return Stored{Token: token, State: &circuit.State{Version: version, Trips: 1, Last: last, WaitEnds: waitEnds}}
}

func TestWhichStateAMirrorKeeps(t *testing.T) {
	for name, tc := range map[string]struct {
		reply    Stored
		asked    string
		epoch    uint64
		waitEnds circuit.Instant
		behind   bool
	}{
		"a deadline is timed from its first sight": {red(7, 3, "b", 999), "a", 7, 100, false},
		"a new epoch has a deadline of its own":    {red(8, 3, "b", 999), "a", 8, 999, false},
		"Redis has gone back":                      {red(6, 1, "b", 999), "a", 7, 100, true},
		"Redis has lost the state":                 {Stored{}, "a", 7, 100, true},
		"a push has overtaken the reply":           {red(6, 1, "b", 999), "older", 7, 100, false},
	} {
		var m Mirror
		m.ApplyPush(red(7, 2, "a", 100))
		m.ApplyReply(tc.reply, tc.asked)
		if got := &m.State; got.Last.Epoch != tc.epoch || got.WaitEnds != tc.waitEnds || m.Behind != tc.behind {
			t.Errorf("%s: epoch %d until %d, behind: %v", name, got.Last.Epoch, got.WaitEnds, m.Behind)
		}
	}
}
