package circuit

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// courtesy is the longest that the node whose probe failed last lets other
	// nodes go first.
	courtesy = time.Second
	// Automatic recovery waits MinWait before each of its first quickProbes probes.
	// After that the wait is that part of the outage's age, up to maxAutomaticWait.
	quickProbes      = 40
	maxAutomaticWait = 2 * time.Second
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
	ID uint64
	// Until is when the slot is free again, on this process's stopwatch.
	Until Instant
}

// Probes is the probes of one Yellow: those under way, and the results so far.
type Probes struct {
	Leases              []Lease
	Successes, Failures int
}

// Find returns a lease, whether or not it has run out.
func (p *Probes) Find(id uint64) (Lease, bool) {
	if i := slices.IndexFunc(p.Leases, func(l Lease) bool { return l.ID == id }); i >= 0 {
		return p.Leases[i], true
	}
	return Lease{}, false
}

// Expired returns the leases that have run out.
func (p *Probes) Expired(now Instant) (ids []uint64) {
	for _, lease := range p.Leases {
		if lease.Until <= now {
			ids = append(ids, lease.ID)
		}
	}
	return ids
}

// NextExpiry returns when a lease next runs out, or Never.
func (p *Probes) NextExpiry(now Instant) Instant {
	next := Never
	for _, lease := range p.Leases {
		if lease.Until > now {
			next = min(next, lease.Until)
		}
	}
	return next
}

// Release frees the slots of the given leases.
func (p *Probes) Release(ids ...uint64) {
	p.Leases = slices.DeleteFunc(slices.Clone(p.Leases), func(l Lease) bool { return slices.Contains(ids, l.ID) })
}

// Counts reports whether a probe's result is evidence. A success always is. A
// failure is not once its slot has been taken away, since a newer probe speaks
// for the dependency by then.
func (p *Probes) Counts(id uint64, outcome Outcome) bool {
	_, leased := p.Find(id)
	return outcome == Success || outcome == Failure && leased
}

// Add counts a result.
func (p *Probes) Add(outcome Outcome) {
	switch outcome {
	case Success:
		p.Successes++
	case Failure:
		p.Failures++
	}
}

// ProbeResult is how a probe ended.
type ProbeResult struct {
	Outcome      Outcome
	Author, Node string
	// LastFailure and RetryAfter describe a failure.
	LastFailure string
	RetryAfter  time.Duration
	// Latency is how long the call took.
	Latency time.Duration
	// Offered estimates the calls a second that wait to be let back in.
	Offered float64
}

// ProbeTimeout returns how long a probe keeps its slot.
func (s *State) ProbeTimeout(c *Config) time.Duration {
	if c.Recovery.Automatic() {
		return min(c.Recovery.ProbeTimeout, s.Control.probeTimeout())
	}
	return c.Recovery.ProbeTimeout
}

// Probing reports whether the cool-off is over, and probes decide what comes next.
func (s *State) Probing(now Instant) bool { return s.Tripped() && now >= s.WaitEnds }

// Yields reports whether a node should leave the free slots to other nodes.
func (s *State) Yields(c *Config, node string, now Instant) bool {
	wait := courtesy
	if c.Recovery.Automatic() {
		wait = min(wait, s.Last.CoolOff)
	}
	return node == s.FailedNode && now < s.WaitEnds.Add(wait)
}

// Acquire gives a probe a slot of a state that is not shared, if one is free.
func (s State) Acquire(c *Config, id uint64, now Instant) (State, bool) {
	expired := s.Probes.Expired(now)
	if !s.Probing(now) || len(s.Probes.Leases)-len(expired) >= c.Recovery.ConcurrentProbes {
		return s, false
	}
	s.Probes.Release(expired...)
	s.Probes.Leases = append(s.Probes.Leases, Lease{id, now.Add(s.ProbeTimeout(c))})
	return s, true
}

// Finish frees a probe's slot, counts its result and concludes from it. The probe
// must have begun in this epoch.
func (s State) Finish(c *Config, id uint64, result ProbeResult, now Moment) State {
	counts := s.Probes.Counts(id, result.Outcome)
	if s.Probes.Release(id); counts {
		s.Probes.Add(result.Outcome)
		s, _ = s.Conclude(c, result, now)
	}
	return s
}

// Conclude ends a Yellow if its probes, the latest included, are enough. It goes
// by the latest outcome because an edit may have lowered a threshold, and a bad
// probe must never be what turns the breaker Green.
func (s State) Conclude(c *Config, latest ProbeResult, now Moment) (State, bool) {
	r := &c.Recovery
	recovered := latest.Outcome == Success && s.Probes.Successes >= r.Successes
	failed := latest.Outcome == Failure && s.Probes.Failures > r.AllowedFailures
	if !s.Tripped() || !recovered && !failed {
		return s, false
	}
	cause := Cause{
		Rule:        s.LastTrip.Cause.Rule,
		Counts:      Counts{Successes: int64(s.Probes.Successes), Failures: int64(s.Probes.Failures)},
		LastFailure: latest.LastFailure,
		RetryAfter:  latest.RetryAfter,
	}
	s.RecoveryStartedAt = s.Last.Time.Add(s.Last.CoolOff)
	if failed {
		failures, age := s.FailedRecoveries+1, time.Duration(0)
		wait := r.coolOff(failures, latest.RetryAfter)
		if r.Automatic() && latest.RetryAfter == 0 {
			wait = min(max(wait, s.Control.probeGap()), r.LongestCoolOff())
		}
		if c.Keyed {
			wait, age = s.keyCoolOff(c, wait, latest, now.Mono)
		}
		s = s.transition(RecoveryFailed, cause, latest.Author, wait, now)
		s.FailedRecoveries, s.OutageAge, s.FailedNode = failures, age, latest.Node
		return s, true
	}
	s.RecoveredAt = now.Wall
	next := s.transition(Recovered, cause, latest.Author, 0, now)
	next.Last.RampUp, next.WaitEnds = r.RampUp, now.Mono.Add(r.RampUp)
	if next = next.RampUp(c, &s, latest); r.Automatic() && s.falselyHung(latest, now.Mono) {
		control := *next.Control
		control.Silence = min(2*max(s.Control.hangLimit(), latest.Latency.Seconds()), maxSilence)
		next.Control = &control
	}
	return next, true
}

// RampUp begins the automatic ramp-up of a state that has just recovered from another.
// A key has one only if it is busy.
func (s State) RampUp(c *Config, from *State, probe ProbeResult) State {
	busy := probe.Offered >= busyKeyRate || s.Control != nil && s.Control.Offered >= busyKeyRate && s.Control.Samples >= lookCalls
	if c.Recovery.Automatic() && (busy || !c.Keyed) {
		s.Control = s.Control.rampUp(from, probe)
	}
	return s
}

// LongestCoolOff returns the most that a Red can last, even at the dependency's asking.
func (r *Recovery) LongestCoolOff() time.Duration {
	return cmp.Or(r.MaxCoolOff, max(r.CoolOff, DefaultMaxRetryAfter))
}

// coolOff returns the length of a Red after so many failed recoveries. If the
// dependency asked for a wait, that is the one.
func (r *Recovery) coolOff(failures int, asked time.Duration) time.Duration {
	switch {
	case asked > 0:
		return max(MinWait, min(asked, r.LongestCoolOff()))
	case r.Automatic():
		growth := math.Pow(1+1.0/quickProbes, float64(min(max(0, failures-quickProbes), 1000)))
		wait := time.Duration(min(float64(MinWait)*growth, float64(maxAutomaticWait)))
		return min(wait, cmp.Or(r.MaxCoolOff, wait)).Round(time.Millisecond)
	}
	wait, most := r.CoolOff, max(r.CoolOff, r.MaxCoolOff)
	for ; failures > 0 && wait < most; failures-- {
		wait *= 2
	}
	return min(wait, most)
}
