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
	// FailureRate is the share of calls that fail whatever the load.
	FailureRate float64 `json:"failureRate,omitempty"`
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
}

const (
	// alertLength is how long an alert outlasts its last cause.
	alertLength = 1.5
	// minHangTime and hangLatencies make the hang limit: a second, or ten latencies.
	minHangTime   = 1.0
	hangLatencies = 10
)

// Step takes in a reading. With a concern, the caller must follow up with a trip,
// Shed or Dismiss, or drop the step.
func (c *Control) Step(r Reading, s Setting) (Control, Concern) {
	var next Control
	if c != nil {
		next = *c
	}
	p := Period{r.Totals.Plus(next.Last.Totals, -1), r.At.Sub(next.Last.At).Seconds()}
	comparable := next.Last.At != 0 && r.Series == next.Last.Series && p.Seconds >= 0 && p.Started >= 0
	if next.Last = r; !comparable {
		return next, ""
	}
	next.Alert = max(0, next.Alert-p.Seconds)
	if s.Fleet != nil && !s.Fleet.Confined {
		next.FailureRate, next.Latency = max(next.FailureRate, s.Fleet.FailureRate), max(next.Latency, s.Fleet.Latency)
	}
	next.learnLoad(&p)
	outage := next.watchForOutage(&p, s)
	var concern Concern
	if next.Limit.Active() {
		concern = next.adjustLimit(&p, s)
	} else if s.Config.Automatic() {
		concern = next.watchForTrouble(&p, s)
	}
	if outage != "" {
		concern = outage
	}
	if !s.Config.Automatic() {
		concern = ""
	}
	return next, concern
}

// Alerted reports whether the controller wants frequent readings.
func (c *Control) Alerted() bool { return c != nil && (c.Alert > 0 || c.Limit.Active()) }

// Valid reports whether a controller that was read from outside can be acted on.
func (c *Control) Valid() bool {
	if c == nil {
		return true
	}
	l, day := &c.Limit, MaxDuration.Seconds()
	known := l.Reason == RampingUp || l.Reason == Overloaded || l.Reason == Failing
	return (!l.Active() || known && l.Share > 0 && l.Share <= 1 && l.Rate > 0 && l.Settle <= 2*day) &&
		c.Offered >= 0 && c.Latency >= 0 && c.Latency <= 2*day && c.Deadline >= 0 && c.FailureRate >= 0 && c.FailureRate <= 1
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
	next := &Control{Usual: c.Usual, Limit: Limit{Ceiling: c.Limit.ceilingAfterTrip()}}
	if kind == Reset {
		next.Limit = Limit{}
	}
	return next
}

// learnLoad follows the offered rate and the deadline. The rate is averaged over
// about 200 calls, and jumps when a period is too far from it to be chance.
func (c *Control) learnLoad(p *Period) {
	calls, expected := p.offered(), c.Offered*p.Seconds
	weight := min(1, max(calls, expected)/200+p.Seconds/10)
	if c.Offered == 0 || math.Abs(calls-expected) > 4*math.Sqrt(expected+1) {
		weight = max(weight, min(1, p.Seconds*5))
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
	slowly, quickly := min(0.25, p.Seconds/30), min(0.5, p.counted()/100)
	if p.excess(c.FailureRate) < -3 {
		c.FailureRate, c.Confined = c.FailureRate+quickly*(p.failureRate()-c.FailureRate), false
	} else {
		c.FailureRate += slowly * (p.failureRate() - c.FailureRate)
	}
	if latency := p.latency(); latency > 0.7*c.Latency {
		c.Latency = blend(c.Latency, latency, slowly)
	} else if latency > 0 {
		c.Latency = blend(c.Latency, latency, quickly)
	}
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
	if u.Latency == 0 { // calls may always take long
		return max(time.Minute.Seconds(), u.Deadline)
	}
	return max(minHangTime, hangLatencies*u.Latency, u.Deadline/5)
}

// probeTimeout returns how long a probe keeps its slot. Taking it away too soon
// costs only one more probe, since a late success still counts.
func (c *Control) probeTimeout() time.Duration {
	if c == nil || c.Latency == 0 {
		return MaxDuration
	}
	return time.Duration(max(0.25, 4*c.Latency) * float64(time.Second))
}

// targetDelay returns how long calls may wait in a queue: a quarter of what their
// deadline leaves over. Calls with no deadline are given the hang limit.
func (u *Usual) targetDelay() float64 {
	allowed := u.Deadline
	if allowed == 0 {
		allowed = max(minHangTime, hangLatencies*u.Latency)
	}
	return max(allowed-u.Latency, u.Latency/2) / 4
}

// queueing reports whether a latency is so far above the usual that calls may be waiting in a queue.
func (u *Usual) queueing(latency float64) bool {
	return u.Latency > 0 && latency > u.Latency+max(min(u.targetDelay(), 0.5+u.Latency)/2, u.Latency/3)
}
