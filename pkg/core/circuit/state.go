package circuit

import (
	"cmp"
	"slices"
	"time"
)

// Kind is what a transition did.
type Kind string

// The kinds of transition. Red to Yellow is not among them: it is only time passing.
const (
	Created        Kind = "Created"
	Tripped        Kind = "Tripped"
	RecoveryFailed Kind = "RecoveryFailed"
	Recovered      Kind = "Recovered"
	Reset          Kind = "Reset"
)

// Probed reports whether probes caused the transition, which so ended a Yellow.
func (k Kind) Probed() bool { return k == Recovered || k == RecoveryFailed }

// Transition is one step of the state machine.
type Transition struct {
	// Epoch names the stretch of time that this transition began. A call's
	// result counts only in the epoch in which the call started.
	Epoch  uint64    `json:"epoch"`
	Kind   Kind      `json:"kind"`
	Time   time.Time `json:"time,omitzero"`
	Author string    `json:"author,omitempty"`
	// Cause holds the pooled counts of a trip, or the probes of a recovery.
	Cause Cause `json:"cause,omitzero"`
	// CoolOff is the length of the Red that it began, or zero if it ended in Green.
	CoolOff time.Duration `json:"coolOff,omitempty"`
}

// State is a breaker's state. It is a value: every step returns a new State and
// leaves the old one whole. The zero State is Green.
type State struct {
	// Version grows with every change.
	Version  uint64     `json:"version"`
	Trips    int64      `json:"trips,omitempty"`
	Last     Transition `json:"last"`
	LastTrip Transition `json:"lastTrip,omitzero"`
	// RetryAt is when Red turns Yellow, on this process's stopwatch.
	RetryAt Instant `json:"-"`
	// Setbacks is the number of failed recoveries since the trip.
	Setbacks int `json:"setbacks,omitempty"`

	Leases         []Lease `json:"-"`
	ProbeSuccesses int     `json:"probeSuccesses,omitempty"`
	ProbeFailures  int     `json:"probeFailures,omitempty"`
	// Counted is the newest probes whose results are in, so that sending one
	// again changes nothing.
	Counted []uint64 `json:"counted,omitempty"`
	// FailedNode is the node whose probe caused this Red.
	FailedNode string `json:"failedNode,omitempty"`

	// ResetID identifies the last reset that a person asked for.
	ResetID           string    `json:"resetID,omitempty"`
	RecoveryStartedAt time.Time `json:"recoveryStartedAt,omitzero"`
	RecoveredAt       time.Time `json:"recoveredAt,omitzero"`
}

// Tripped reports whether the state is Red or Yellow.
func (s *State) Tripped() bool { return s.Last.CoolOff > 0 }

// Color returns the state's color. A lock may lie on top of it; see Hold.Over.
func (s *State) Color(now Instant) Color {
	switch {
	case !s.Tripped():
		return Green
	case now < s.RetryAt:
		return Red
	}
	return Yellow
}

// NextChange returns when time alone next changes the state, or Never.
func (s *State) NextChange(now Instant) Instant {
	next := Never
	if s.Color(now) == Red {
		next = s.RetryAt
	}
	for _, lease := range s.Leases {
		if lease.Until > now {
			next = min(next, lease.Until)
		}
	}
	return next
}

// Trip turns Green into Red. It reports false if the state is not Green.
func (s State) Trip(c *Config, cause Cause, author string, now Moment) (State, bool) {
	if s.Tripped() {
		return s, false
	}
	s = s.transition(Tripped, cause, author, c.Recovery.CoolOff, now)
	s.Trips++
	s.LastTrip = s.Last
	return s, true
}

// Reset turns any color into Green, once for each id.
func (s State) Reset(id, author string, now Moment) (State, bool) {
	if id == s.ResetID {
		return s, false
	}
	s = s.transition(Reset, Cause{}, author, 0, now)
	s.ResetID = id
	return s, true
}

// transition begins a new epoch, with nothing left of the old one's probes.
func (s State) transition(kind Kind, cause Cause, author string, coolOff time.Duration, now Moment) State {
	return State{
		Version:           s.Version + 1,
		Trips:             s.Trips,
		Last:              Transition{s.Last.Epoch + 1, kind, now.Wall, author, cause, coolOff},
		LastTrip:          s.LastTrip,
		RetryAt:           now.Watch.Add(coolOff),
		ResetID:           s.ResetID,
		RecoveryStartedAt: s.RecoveryStartedAt,
		RecoveredAt:       s.RecoveredAt,
	}
}

// Compare orders two copies of a shared state by how far they have come. The
// version alone would not do: after Redis has lost data, two histories reuse
// the same numbers. A Green outranks a Red only if it has seen that trip.
func (s *State) Compare(other *State) int {
	recovered := func(s *State) int {
		if s.Tripped() {
			return 0
		}
		return 1
	}
	return cmp.Or(
		cmp.Compare(s.Trips, other.Trips),
		cmp.Compare(recovered(s), recovered(other)),
		cmp.Compare(s.Version, other.Version))
}

// Outlast is for two histories that have forked, so that their trip counts say
// nothing of each other. If s is a Red that green would outrank, but its trip is
// later than any that green has seen, it returns s ranked above green.
func (s State) Outlast(green *State) (State, bool) {
	// A state that was recalled from status has its times in whole seconds.
	unseen := s.LastTrip.Time.Truncate(time.Second).After(green.LastTrip.Time)
	if !unseen || !s.Tripped() || green.Tripped() || s.Compare(green) > 0 {
		return s, false
	}
	s.Trips = green.Trips + 1
	return s, true
}

// KeepDeadlines returns s with the deadlines that this process was already
// timing in known. Only the first sight of a deadline involves Redis's clock.
func (s State) KeepDeadlines(known *State) State {
	if s.Last.Epoch != known.Last.Epoch || s.Tripped() != known.Tripped() {
		return s
	}
	s.RetryAt = known.RetryAt
	s.Leases = slices.Clone(s.Leases)
	for i, lease := range s.Leases {
		if j := known.leaseIndex(lease.ID); j >= 0 {
			s.Leases[i] = known.Leases[j]
		}
	}
	return s
}

// Describe fills in the part of m that comes from the state.
func (s *State) Describe(m *Metadata, now Instant) {
	m.Trips, m.ProbeSuccesses, m.ProbeFailures = s.Trips, s.ProbeSuccesses, s.ProbeFailures
	m.BreachedAt, m.RecoveryStartedAt, m.RecoveredAt = s.LastTrip.Time, s.RecoveryStartedAt, s.RecoveredAt
	if s.Tripped() {
		m.RecoveryScheduledAfter = s.Last.Time.Add(s.Last.CoolOff)
	}
	if s.Color(now) == Yellow {
		m.RecoveryStartedAt = m.RecoveryScheduledAfter
	}
}
