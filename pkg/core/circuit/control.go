package circuit

import (
	"math"
	"time"
)

// Concern is something that Control has seen and wants to act on.
type Concern string

// The concerns. The first three trip the breaker, and are the names of its
// automatic rules. The other two start shedding.
const (
	Dead          Concern = "Dead"          // calls fail, and none succeeds
	Hung          Concern = "Hung"          // calls start, and none ends
	MostlyFailing Concern = "MostlyFailing" // four calls in five fail
	Overloaded    Concern = "Overloaded"    // calls queue up faster than they are served
	Failing       Concern = "Failing"       // more calls fail than usual, as under a quota
)

// Trips reports whether acting on the concern turns the breaker Red.
func (c Concern) Trips() bool { return c == Dead || c == Hung || c == MostlyFailing }

// Control is the automatic controller. It reads running totals of traffic, the
// fleet's or one pod's, and decides when to trip and what share of calls to admit.
//
// It is a value with no clock, and is stored with the state. So any pod can take
// the next step, and a swap settles whose step stands. Times in it are in seconds,
// and rates in calls a second.
type Control struct {
	// Last is the reading of the previous step.
	Last Reading `json:"last,omitzero"`
	Usual
	// Alert is how much longer pods should report quickly.
	Alert float64 `json:"alert,omitempty"`
	// Uneven is how much longer reports may cover more or less time than has passed,
	// as they do when pods have just changed their pace.
	Uneven float64 `json:"uneven,omitempty"`
	// Look is the traffic that is being gathered until there is enough to judge.
	Look Period `json:"look,omitzero"`

	Outage  Outage  `json:"outage,omitzero"`
	Trouble Trouble `json:"trouble,omitzero"`
	Limit   Limit   `json:"limit,omitzero"`
}

// Usual is what Control has learned of the dependency when nothing is wrong.
type Usual struct {
	// Offered is the rate of calls, admitted or not.
	Offered float64 `json:"offered,omitempty"`
	// Latency is that of a success, and Deadline the time that calls are allowed.
	// Either is zero if it is not known.
	Latency  float64 `json:"latency,omitempty"`
	Deadline float64 `json:"deadline,omitempty"`
	// Samples is the number of calls that Latency has been learned from, up to enoughSamples.
	Samples float64 `json:"samples,omitempty"`
	// FailureRate is the share of calls that fail whatever the load.
	FailureRate float64 `json:"failureRate,omitempty"`
	// Silence is the least hang limit, which each false trip for Hung doubles.
	Silence float64 `json:"silence,omitempty"`
	// Confined is whether these include trouble that only some pods have.
	Confined bool `json:"confined,omitempty"`
}

// Setting is what one step needs to know of its surroundings.
type Setting struct {
	Config *Config
	// Pace is the time between reports during an alert, and so the age of a reading.
	Pace time.Duration
	// Fleet is the fleet's controller, when this one is a pod's own. The pod then
	// gives the fleet time to act first, and takes its word for what is usual.
	Fleet *Control
	// Pooled is whether readings are sums of reports, and Uneven whether pods have
	// just reported out of turn.
	Pooled, Uneven bool
	// ClockStepped is whether the time since the last reading is not known.
	ClockStepped bool
}

const (
	enoughSamples = 200
	// minHangTime and hangLatencies make the hang limit: a second, or 35 usual latencies.
	minHangTime   = 1.0
	hangLatencies = 35
	// silenceHalfLife lets a daily batch of long calls be remembered.
	silenceHalfLife = 7 * 24 * 3600
)

// Step takes in a reading. With a concern, the caller must follow up with a trip,
// Shed or Dismiss, or drop the step.
func (c *Control) Step(r Reading, s Setting) (Control, Concern) {
	var next Control
	if c != nil {
		next = *c
	}
	p := Period{r.Totals.Plus(next.Last.Totals, -1), r.At.Sub(next.Last.At).Seconds()}
	comparable := next.Last.At != 0 && r.Series == next.Last.Series && p.Seconds >= 0 && p.Started >= 0 && !s.ClockStepped
	if next.Last = r; !comparable {
		if s.Pooled {
			next.Uneven = 2 * s.Pace.Seconds()
		}
		return next, ""
	}
	next.Alert, next.Silence = max(0, next.Alert-p.Seconds), next.Silence*math.Exp2(-p.Seconds/silenceHalfLife)
	if s.Fleet != nil && !s.Fleet.Confined {
		next.Silence = max(next.Silence, s.Fleet.Silence)
		next.FailureRate, next.Latency = max(next.FailureRate, s.Fleet.FailureRate), max(next.Latency, s.Fleet.Latency)
	}
	outage := next.watchForOutage(&p, s)
	if (s.Uneven || next.Uneven > 0) && next.Offered > 0 {
		// The calls in it tell the length of the period better than the clock does.
		next.Uneven, p.Seconds = max(0, next.Uneven-p.Seconds), min(p.offered()/next.Offered, p.Seconds+1)
	} else {
		next.learnLoad(&p)
	}
	var concern Concern
	next.Limit.Age += p.Seconds
	next.awaitRetrial(p.Seconds)
	if next.Limit.Active() {
		concern = next.adjustLimit(&p, s)
	} else if s.Config.Automatic() {
		concern = next.watchForTrouble(&p, s)
	}
	if s.Pooled && (s.Uneven || next.Alerted() && !c.Alerted()) {
		next.Uneven = 1.2 * s.Pace.Seconds()
	}
	if outage != "" {
		concern = outage
	}
	if !s.Config.Automatic() {
		concern, next.Alert = "", 0
	}
	return next, concern
}

// Alerted reports whether the controller wants frequent readings.
func (c *Control) Alerted() bool { return c != nil && (c.Alert > 0 || c.Limit.Active()) }

// alert has pods report quickly for a while.
func (c *Control) alert() { c.Alert = 1.5 * c.timeUnit() }

// timeUnit is what the controller's waits are measured in: a second, or longer for
// a dependency so slow that little is learned in one.
func (u *Usual) timeUnit() float64 { return max(1, 2*u.Latency) }

// lookTime is the least length of a look.
func (u *Usual) lookTime() float64 { return max(0.09, u.Latency/2) }

// Pace returns how often it is worth reading the traffic: ten times a second, or
// less often if calls take long.
func (c *Control) Pace() time.Duration {
	const quickest = 100 * time.Millisecond
	if c == nil {
		return quickest
	}
	return min(max(quickest, time.Duration(c.Latency/4*float64(time.Second)).Truncate(quickest)), time.Second)
}

// Valid reports whether a controller that was read from outside can be acted on.
func (c *Control) Valid() bool {
	if c == nil {
		return true
	}
	l, day := &c.Limit, MaxDuration.Seconds()
	known := l.Reason == RampingUp || l.Reason == Overloaded || l.Reason == Failing
	return (!l.Active() || known && l.Share > 0 && l.Share <= 1 && l.Rate > 0 && l.Settle <= 2*day) &&
		c.Offered >= 0 && c.Latency >= 0 && c.Latency <= 2*day && c.Deadline >= 0 && c.Silence <= day &&
		c.FailureRate >= 0 && c.FailureRate <= 1
}

// Limiting reports whether the controller is ramping up or shedding.
func (c *Control) Limiting() bool { return c != nil && c.Limit.Active() }

// Dismiss drops a concern that turned out to be only some pods' trouble. Their own
// controllers deal with it, so it becomes part of what is usual for the fleet.
func (c Control) Dismiss(concern Concern) Control {
	if concern == Dead || concern == Hung {
		c.Outage = Outage{}
		return c
	}
	c.accept(&c.Trouble.Period)
	c.Confined = true
	return c
}

func (c *Control) share() float64 {
	if c == nil || !c.Limit.Active() {
		return 1
	}
	return c.Limit.Share
}

// interrupt returns the controller after a transition. It keeps what it has
// learned, and forgets what it was in the middle of.
func (c *Control) interrupt(kind Kind) *Control {
	if c == nil {
		return nil
	}
	next := &Control{Usual: c.Usual, Limit: Limit{Ceiling: c.ceiling()}}
	if kind == Reset {
		next.Limit = Limit{}
	}
	if next.Confined = false; kind == Tripped { // it may have been learned from the outage's beginning
		next.FailureRate = 0
	}
	return next
}

// learnLoad follows the offered rate and the deadline. The rate is averaged over a
// thousand calls or three seconds, and jumps when a period is too far from it to be chance.
func (c *Control) learnLoad(p *Period) {
	calls, expected := p.offered(), c.Offered*p.Seconds
	weight := min(1, min(expected/1000, 4*p.Seconds)+p.Seconds/(3*c.timeUnit()))
	if c.Offered == 0 {
		weight = 1
	} else if math.Abs(calls-expected) > 4*math.Sqrt(expected+4)+0.15*expected {
		weight = max(weight, min(1, p.Seconds*6))
	}
	c.Offered += weight * (p.rate(calls) - c.Offered)
	switch {
	case p.Deadline.N > p.Started/2:
		c.Deadline = blend(c.Deadline, p.Deadline.mean(), min(1, p.Started/20))
	case p.Started >= 10:
		c.Deadline = 0
	}
}

// learnUsual takes in a period in which nothing was wrong. It follows a change for
// the better sooner than one for the worse, which may be the start of an incident.
func (c *Control) learnUsual(p *Period) {
	slowly, quickly := min(0.25, p.Seconds/(30*c.timeUnit())), min(0.5, p.counted()/100)
	if p.excess(c.FailureRate) < -3 {
		c.FailureRate, c.Confined = c.FailureRate+quickly*(p.failureRate()-c.FailureRate), false
	} else {
		c.FailureRate += slowly * (p.failureRate() - c.FailureRate)
	}
	latency := p.latency()
	if latency == 0 {
		return
	}
	weight := slowly
	if c.Samples < enoughSamples {
		// The first calls to end are the quick ones, so it takes a few latencies too.
		n := min(p.Successes, enoughSamples*p.Seconds/(6*latency))
		c.Samples += n
		weight = max(weight, min(1, 2*n/max(c.Samples, 1)))
	}
	if latency < 0.7*c.Latency {
		weight = max(weight, min(0.7, p.Successes/30))
	}
	c.Latency = blend(c.Latency, latency, weight)
}

// accept makes a troubled period the usual one, because shedding would not mend it.
func (c *Control) accept(p *Period) {
	c.FailureRate, c.Latency = max(c.FailureRate, p.failureRate()), max(c.Latency, p.latency())
	c.Trouble.clear()
}

// blend moves a duration towards another by a weight, geometrically.
func blend(from, to, weight float64) float64 {
	if from == 0 {
		return to
	}
	return from * math.Pow(to/from, weight)
}

// hangLimit returns how long calls may go unanswered before the dependency is hung.
func (u *Usual) hangLimit() float64 {
	if u.Samples < lookCalls { // too few calls have ended to tell how long they may take
		return max(time.Minute.Seconds(), hangLatencies*u.Latency, u.Deadline, u.Silence)
	}
	return max(minHangTime, hangLatencies*u.Latency, u.Deadline/5, u.Silence)
}

// probeTimeout returns how long a probe keeps its slot. Taking it away too soon
// costs only one more probe, since a late success still counts.
func (c *Control) probeTimeout() time.Duration {
	if c == nil || c.Latency == 0 {
		return MaxDuration
	}
	return max(time.Duration(max(0.25, 2.5*c.Latency)*float64(time.Second)), c.probeGap())
}

// queueing reports whether successes took so much longer than usual that they may
// have waited in a queue.
func (u *Usual) queueing(t *Traffic) bool {
	return u.slower(t) && t.latency()-u.Latency > min(u.targetDelay(), u.timeUnit())/2
}

// slower reports whether successes took longer than usual, by more than chance.
func (u *Usual) slower(t *Traffic) bool {
	doubt := 1.5 * math.Sqrt(1/max(t.Successes, 1)+1/max(u.Samples, 1))
	return u.Samples > 0 && t.latency() > u.Latency*(1.2+doubt)
}
