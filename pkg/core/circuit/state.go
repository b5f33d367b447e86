package circuit

import (
	"cmp"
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
	// RampUp is the least time over which a recovery lets calls back in.
	RampUp time.Duration `json:"rampUp,omitempty"`
}

// State is a breaker's state. It is a value: every step returns a new State and
// leaves the old one whole. The zero State is Green.
type State struct {
	// Version grows with every change.
	Version  uint64     `json:"version"`
	Trips    int64      `json:"trips,omitempty"`
	Last     Transition `json:"last"`
	LastTrip Transition `json:"lastTrip,omitzero"`
	// WaitEnds is when Last's cool-off or ramp-up ends, on this process's stopwatch.
	WaitEnds Instant `json:"-"`
	// FailedRecoveries counts those since the trip. Its stored name is format 1's.
	FailedRecoveries int `json:"setbacks,omitempty"`
	// OutageAge is, for a key, how long it had been tripped at its last failed recovery.
	OutageAge time.Duration `json:"outageAge,omitempty"`
	// Probes is those of this Yellow. Redis keeps them beside the state, so that a
	// lease costs no swap and no push.
	Probes Probes `json:"-"`
	// Control is the automatic controller, or nil. It is replaced, never changed.
	Control *Control `json:"control,omitempty"`
	// FailedNode is the node whose probe caused this Red.
	FailedNode string `json:"failedNode,omitempty"`

	// ResetID identifies the last reset that a person asked for.
	ResetID           string    `json:"resetID,omitempty"`
	RecoveryStartedAt time.Time `json:"recoveryStartedAt,omitzero"`
	RecoveredAt       time.Time `json:"recoveredAt,omitzero"`
}

// rampSteps is the number of steps in which Recovery.RampUp raises the share.
const rampSteps = 20

// Tripped reports whether the state lets no call run but probes.
func (s *State) Tripped() bool { return s.Last.CoolOff > 0 }

// Share returns the part of all calls that may run, from 0 to 1, leaving probes aside.
func (s *State) Share(now Instant) float64 {
	if s.Tripped() {
		return 0
	}
	return min(s.Control.share(), float64(rampSteps+1-s.rampStepsLeft(now))/(rampSteps+1))
}

func (s *State) rampStepsLeft(now Instant) int64 {
	if s.Last.RampUp == 0 || now >= s.WaitEnds {
		return 0
	}
	return min(rampSteps, int64((s.WaitEnds.Sub(now)-1)/max(1, s.Last.RampUp/rampSteps))+1)
}

// Color returns the state's color. A lock may lie on top of it; see TimedLock.Over.
func (s *State) Color(now Instant) Color {
	switch {
	case s.Tripped() && now < s.WaitEnds:
		return Red
	case s.Share(now) < 1:
		return Yellow
	}
	return Green
}

// NextChange returns when time alone next changes the color or the share, or Never.
func (s *State) NextChange(now Instant) Instant {
	if s.Color(now) == Red {
		return s.WaitEnds
	}
	if steps := s.rampStepsLeft(now); steps > 0 {
		return s.WaitEnds.Add(-time.Duration(steps-1) * (s.Last.RampUp / rampSteps))
	}
	return Never
}

// WaitLeft returns the rest of the cool-off or the ramp-up. Deadlines are stored
// as time left, so that no wall clock plays a part in them.
func (s *State) WaitLeft(now Instant) time.Duration { return max(0, s.WaitEnds.Sub(now)) }

// SetWaitLeft puts a stored deadline on this process's stopwatch. By Redis's clock
// it was written age ago. That clock may have stepped in between, so no wait comes
// out longer than it was written.
func (s *State) SetWaitLeft(left, age time.Duration, now Instant) {
	left = min(left, s.Last.CoolOff+s.Last.RampUp)
	s.WaitEnds = now.Add(max(-MaxDuration, left-max(0, age)))
}

// Cleared returns a Green state that keeps only what the controller has learned.
func (s *State) Cleared() State { return State{Control: s.Control.interrupt(Reset)} }

// TakeOver returns a pod's own state after it has lost the fleet, whose state it
// carries on from.
func (s State) TakeOver(fleet *State) State {
	switch {
	case s.Tripped():
	case fleet.Tripped():
		own := s.Control
		s, s.Control, s.Probes = *fleet, own.interrupt(Reset), Probes{}
	case fleet.Control.share() < s.Control.share() && s.Control != nil:
		next, limit := *s.Control, fleet.Control.Limit
		next.Limit = Limit{Reason: limit.Reason, Rate: limit.Share * next.Offered, Share: limit.Share, Seen: limit.Seen, Level: limit.Share * next.Offered, Growth: limit.Growth}
		s.Control = &next
	}
	return s
}

// Trip turns the state Red. It reports false if it has tripped already.
func (s State) Trip(c *Config, cause Cause, author string, now Moment) (State, bool) {
	if s.Tripped() {
		return s, false
	}
	// One tenant's refusals among successes must not set the cool-off for the rest.
	if cause.ConsecutiveFailures < min(cause.Calls(), minDeadRun) && cause.Rule != RuleConsecutiveFailures {
		cause.RetryAfter = 0
	}
	s = s.transition(Tripped, cause, author, c.Recovery.coolOff(0, cause.RetryAfter), now)
	s.Trips++
	s.LastTrip = s.Last
	return s, true
}

// WithControl returns the state with the controller's next step in it.
func (s State) WithControl(next Control) State {
	s.Control = &next
	s.Version++
	return s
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
		Last:              Transition{Epoch: s.Last.Epoch + 1, Kind: kind, Time: now.Wall, Author: author, Cause: cause, CoolOff: coolOff},
		LastTrip:          s.LastTrip,
		WaitEnds:          now.Mono.Add(coolOff),
		Control:           s.Control.interrupt(kind),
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

// Describe fills in the part of m that comes from the state.
func (s *State) Describe(m *Metadata, now Instant) {
	m.Trips, m.ProbeSuccesses, m.ProbeFailures = s.Trips, s.Probes.Successes, s.Probes.Failures
	m.BreachedAt, m.RecoveryStartedAt, m.RecoveredAt = s.LastTrip.Time, s.RecoveryStartedAt, s.RecoveredAt
	if s.Tripped() {
		m.RecoveryScheduledAfter = s.Last.Time.Add(s.Last.CoolOff)
	}
	if s.Tripped() && s.Color(now) == Yellow {
		m.RecoveryStartedAt = m.RecoveryScheduledAfter
	}
}
