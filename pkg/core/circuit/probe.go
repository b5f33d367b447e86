package circuit

import (
	"slices"
	"time"
)

const (
	// courtesy is how long into a Yellow the node whose probe failed last lets
	// other nodes go first.
	courtesy = time.Second
	// MaxCounted is how many finished probes a State remembers.
	MaxCounted = 128
)

// Outcome is how a call ended.
type Outcome uint8

// The outcomes of a call.
const (
	Success Outcome = iota
	Failure
	Ignored // says nothing about the dependency, and is not counted
)

// Lease is one of Yellow's probe slots, taken.
type Lease struct {
	ID     uint64
	Holder string
	// Until is when the slot is free again, on this process's stopwatch.
	Until Instant
}

// Probe is a call that asks for a lease, or ran on one.
type Probe struct {
	ID, Epoch    uint64
	Holder, Node string
	Outcome      Outcome
	// LastFailure is the class of a failed probe's error.
	LastFailure string
}

// FreeSlots returns how many more probes may start.
func (s *State) FreeSlots(c *Config, now Instant) int {
	if s.Color(now) != Yellow {
		return 0
	}
	free := c.Recovery.ConcurrentProbes
	for _, lease := range s.Leases {
		if lease.Until > now {
			free--
		}
	}
	return max(0, free)
}

// Yields reports whether a node should leave the free slots to other nodes.
func (s *State) Yields(node string, now Instant) bool {
	return node == s.FailedNode && now < s.RetryAt.Add(courtesy)
}

// Leased reports whether the state lists the probe's lease, expired or not.
func (s *State) Leased(id uint64) bool { return s.leaseIndex(id) >= 0 }

func (s *State) leaseIndex(id uint64) int {
	return slices.IndexFunc(s.Leases, func(l Lease) bool { return l.ID == id })
}

// Acquire gives the probe a slot, if one is free.
func (s State) Acquire(c *Config, p Probe, now Instant) (State, bool) {
	if p.Epoch != s.Last.Epoch || s.Leased(p.ID) || s.FreeSlots(c, now) == 0 {
		return s, false
	}
	s, _ = s.Expire(now)
	s.Leases = append(slices.Clip(s.Leases), Lease{p.ID, p.Holder, now.Add(c.Recovery.ProbeTimeout)})
	s.Version++
	return s, true
}

// Expire drops the leases that have run out.
func (s State) Expire(now Instant) (State, bool) {
	return s.Release(func(l Lease) bool { return l.Until <= now })
}

// Release drops the leases that match, and reports whether there were any.
func (s State) Release(match func(Lease) bool) (State, bool) {
	if !slices.ContainsFunc(s.Leases, match) {
		return s, false
	}
	s.Leases = slices.DeleteFunc(slices.Clone(s.Leases), match)
	s.Version++
	return s, true
}

// Finish frees the probe's slot and counts its result, even if its lease ran
// out. It reports false if that changes nothing: the result is already in, or
// a transition has come between.
func (s State) Finish(c *Config, p Probe, now Moment) (State, bool) {
	if p.Epoch != s.Last.Epoch || !s.Tripped() || slices.Contains(s.Counted, p.ID) {
		return s, false
	}
	s, released := s.Release(func(l Lease) bool { return l.ID == p.ID })
	switch p.Outcome {
	case Ignored:
		return s, released
	case Success:
		s.ProbeSuccesses++
	case Failure:
		s.ProbeFailures++
	}
	s.Counted = append(slices.Clip(s.Counted[max(0, len(s.Counted)+1-MaxCounted):]), p.ID)
	s.Version++

	var m Metadata
	s.Describe(&m, Never)
	kind, decided := c.Recovery.verdict(&m, p.Outcome)
	if !decided {
		return s, true
	}
	cause := Cause{
		Rule:        s.LastTrip.Cause.Rule,
		Counts:      Counts{Successes: int64(m.ProbeSuccesses), Failures: int64(m.ProbeFailures)},
		LastFailure: p.LastFailure,
	}
	s.RecoveryStartedAt = m.RecoveryStartedAt
	if kind == Recovered {
		s.RecoveredAt = now.Wall
		return s.transition(kind, cause, p.Holder, 0, now), true
	}
	setbacks := s.Setbacks + 1
	s = s.transition(kind, cause, p.Holder, c.Recovery.coolOffAfter(setbacks), now)
	s.Setbacks, s.FailedNode = setbacks, p.Node
	return s, true
}

// verdict is the recovery rule. It looks at the latest outcome because an edit
// may have lowered a threshold, and a bad probe must never be what turns Green.
func (r *Recovery) verdict(m *Metadata, latest Outcome) (Kind, bool) {
	if latest == Success {
		return Recovered, m.ProbeSuccesses >= r.Successes
	}
	return RecoveryFailed, m.ProbeFailures > r.AllowedFailures
}

func (r *Recovery) coolOffAfter(setbacks int) time.Duration {
	coolOff := r.CoolOff
	for ; setbacks > 0 && coolOff < r.MaxCoolOff; setbacks-- {
		coolOff *= 2
	}
	return min(coolOff, r.MaxCoolOff)
}
