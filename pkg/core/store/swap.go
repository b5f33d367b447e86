package store

import (
	"context"
	"crypto/rand"
	"strconv"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// NewID returns a random identifier for a client or a write.
func NewID() string { return rand.Text()[:12] }

// Mirror is one process's copy of a shared state. It never goes back: when
// Redis does, the Mirror keeps what it knew, to be written there again.
type Mirror struct {
	State circuit.State
	// Token names the write that Redis was last seen to hold.
	Token string
	// Behind is whether that write is older than State, or missing.
	Behind bool
}

// Hear takes in a reply to a request that was made when the Mirror's token was
// asked. It reports whether the state changed.
func (m *Mirror) Hear(stored Stored, asked string) bool {
	switch {
	case m.Token != asked:
		// Something newer has come in since, so an older state proves nothing.
		return m.Overhear(stored)
	case stored.Token == m.Token && stored.Token != "":
		return false
	case stored.State == nil:
		m.Token, m.Behind = stored.Token, true
		return false
	case stored.State.Compare(&m.State) >= 0:
		return m.adopt(stored)
	}
	red, unseen := stored.State.Outlast(&m.State)
	if m.Token, m.Behind = stored.Token, true; unseen {
		m.State = red
	}
	return unseen
}

// Overhear takes in a state that may have been overtaken on its way. It reports
// whether the state changed.
func (m *Mirror) Overhear(stored Stored) bool {
	return stored.State != nil && stored.State.Compare(&m.State) > 0 && m.adopt(stored)
}

// adopt takes a state that ranks no lower, unless it is a Green that never saw our Red.
func (m *Mirror) adopt(stored Stored) bool {
	if red, unseen := m.State.Outlast(stored.State); unseen {
		*m = Mirror{State: red, Token: stored.Token, Behind: true}
		return false
	}
	*m = Mirror{State: stored.State.KeepDeadlines(&m.State), Token: stored.Token}
	return true
}

// Restored returns the state to write when Redis is behind.
func (m *Mirror) Restored() circuit.State {
	state := m.State
	state.Version++
	return state
}

// Swap is a change of a breaker's state.
type Swap struct {
	Name Name
	UID  string
	// From is the copy that To was computed from.
	From Mirror
	To   circuit.State
	// Term fences an operator's swap. It is zero for a pod's.
	Term int64
}

// Swap stores and publishes the new state, unless another writer came first.
// Either way it returns the state that stands, for Mirror.Hear.
func (s *Store) Swap(ctx context.Context, swap Swap) (Stored, error) {
	state, err := encodeState(&swap.To, s.watch.Now())
	if err != nil {
		return Stored{}, err
	}
	var transition string
	if swap.To.Last.Epoch != swap.From.State.Last.Epoch {
		if transition, err = marshal(swap.To.Last); err != nil {
			return Stored{}, err
		}
	}
	r, err := s.run(ctx, swapScript, s.keys(swap.Name),
		swap.UID, swap.From.Token, NewID(), strconv.FormatUint(swap.To.Last.Epoch, 10), state, transition, swap.Term)
	if err != nil {
		return Stored{}, err
	}
	now, token, writtenAt, body := r.time(), r.string(), r.time(), r.string()
	if r.err != nil {
		return Stored{}, r.err
	}
	return decodeStored(token, "", body, now.Sub(writtenAt), r.received)
}
