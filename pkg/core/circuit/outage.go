package circuit

import (
	"math"
	"time"
)

const (
	// A dependency is dead once at least minDeadRun calls have failed over at least
	// minDeadTime with no success, and such a run has a chance under deadChance.
	minDeadRun  = 5
	minDeadTime = 200 * time.Millisecond
	deadChance  = 1e-6
	// It is hung once minHungCalls have started over the hang limit with no answer.
	minHungCalls = 8
	// maxSilence is the most that false trips raise the hang limit to, in seconds.
	maxSilence = 60.0
	// recentCalls is about how many calls the failure rate before a run is taken over.
	recentCalls = 40
)

// Outage is the evidence that a dependency has stopped serving altogether.
type Outage struct {
	// Failures is the run since the last success. It has gone on for Failing seconds,
	// up to the last failure, and Quiet seconds since.
	Failures float64 `json:"failures,omitempty"`
	Failing  float64 `json:"failing,omitempty"`
	Quiet    float64 `json:"quiet,omitempty"`
	// Unanswered calls have started since one last ended, over Waiting seconds.
	Unanswered float64 `json:"unanswered,omitempty"`
	Waiting    float64 `json:"waiting,omitempty"`
	// Calls and Failed are the last calls before the run.
	Calls  float64 `json:"calls,omitempty"`
	Failed float64 `json:"failed,omitempty"`
}

// watchForOutage returns Dead or Hung if the evidence is now enough.
func (c *Control) watchForOutage(p *Period, s Setting) Concern {
	o, pace := &c.Outage, s.Pace.Seconds()
	// What began in this period is taken to have lasted for it, unless it ends a quiet spell.
	lasted := min(p.Seconds, pace)
	if p.Seconds > 2*pace {
		lasted = 0
	}
	switch {
	case p.Successes > 0:
		kept := recentCalls / (recentCalls + p.counted())
		*o = Outage{Calls: (o.Calls + o.Failures + p.counted()) * kept, Failed: (o.Failed + o.Failures + p.Failures) * kept}
		if p.failureRate() > 0.5 && p.Failures >= lookCalls { // a run may have begun in it
			o.Failing = lasted * p.failureRate()
		}
	case p.Failures > 0 && o.Failures == 0:
		// They may all have come at one instant, as after a pause of the process.
		o.Failures, o.Failing = p.Failures, o.Failing+min(lasted, minDeadTime.Seconds()*0.75)
	case p.Failures > 0:
		o.Failures, o.Failing, o.Quiet = o.Failures+p.Failures, o.Failing+o.Quiet+p.Seconds, 0
	case o.Failures > 0:
		o.Quiet += p.Seconds
	}
	before := o.Unanswered
	switch o.Unanswered = p.unanswered(before); {
	case o.Unanswered == 0:
		o.Waiting = 0
	case before == 0:
		o.Waiting = lasted
	default:
		// A long gap between readings may be a pause, with the answers about to be read.
		o.Waiting += min(p.Seconds, max(2*pace, c.hangLimit()/3))
	}

	deadTime, hangTime := minDeadTime.Seconds(), c.hangLimit()
	if c.Limit.Active() { // a limit that was too high gets the time to be cut
		deadTime += 2 * pace
	}
	if s.Fleet != nil {
		deadTime, hangTime = 2*deadTime+2*pace, 1.5*hangTime+4*pace
	}
	if o.Failures >= 2 && o.Quiet < c.timeUnit() || o.Unanswered >= 3 && o.Waiting > 3*c.Latency && p.Started > 0 {
		c.alert()
	}
	failureRate := max(min(0.8, c.FailureRate), likelyFailureRate(o.Failed, o.Calls))
	switch {
	case o.Failures >= minDeadRun && o.Failing >= deadTime && math.Pow(failureRate, o.Failures) < deadChance:
		return Dead
	case o.Unanswered >= minHungCalls && o.Waiting >= hangTime:
		return Hung
	}
	return ""
}

// falselyHung reports whether a good probe shows that the calls that tripped the state
// for Hung were only long ones. It is so if the probe was as long, or if the dependency
// answered soon after the trip, or as soon as it was asked.
func (s *State) falselyHung(probe ProbeResult, now Instant) bool {
	if s.Control == nil || s.LastTrip.Cause.Rule != string(Hung) {
		return false
	}
	limit, probing := s.Control.hangLimit(), now.Sub(s.WaitEnds).Seconds()
	return probe.Latency.Seconds() > limit || s.FailedRecoveries == 0 && (probing < limit || probe.Offered*probing < minHungCalls)
}
