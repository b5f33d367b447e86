package circuit

import (
	"cmp"
	"math"
)

const (
	// minShare and minRate keep some calls running, so that there is something to go by.
	minShare = 0.005
	minRate  = 2.0
	// fewCalls are enough for a look whose failures need no judging.
	fewCalls = 3
	// A limit grows by between these in one good look.
	minGrowth, maxGrowth = 0.003, 1.0
)

// Limit is the rate of calls that Control admits while it ramps up or sheds. It
// stays a little above what the dependency has shown that it serves, and that
// margin widens with every good look.
type Limit struct {
	// Reason is RampingUp, Overloaded or Failing, or empty when all calls are admitted.
	Reason Concern `json:"reason,omitempty"`
	Rate   float64 `json:"rate,omitempty"`
	// Share is Rate as a part of the offered calls. It is what pods act on.
	Share float64 `json:"share,omitempty"`
	// Seen is the traffic that shedding began on, for people.
	Seen Sighting `json:"seen,omitzero"`
	// Settle is how long until the calls that end were admitted at this rate, and Age
	// how long it is since the limit was last raised or lifted.
	Settle float64 `json:"settle,omitempty"`
	Age    float64 `json:"age,omitempty"`
	// FailureRate is that of the last looks, without timeouts, or 1 before the first.
	FailureRate float64 `json:"failureRate,omitempty"`

	// Level is the rate that is being served, and Growth the margin above it.
	Level  float64 `json:"level,omitempty"`
	Growth float64 `json:"growth,omitempty"`
	// Peak is the best rate served among failures. Serving much less than that may be
	// the limit's own doing.
	Peak float64 `json:"peak,omitempty"`
	// Ceiling is what the dependency bore before it tripped under load. The ramp starts
	// near it, and goes on with care.
	Ceiling float64 `json:"ceiling,omitempty"`
	Queue   Queue   `json:"queue,omitzero"`
	// Trial is the one under way, if its Rate is set.
	Trial Trial `json:"trial,omitzero"`
}

// Sighting is traffic in a few figures.
type Sighting struct {
	Offered     float64 `json:"offered,omitempty"`
	Served      float64 `json:"served,omitempty"`
	FailureRate float64 `json:"failureRate,omitempty"`
	Latency     float64 `json:"latency,omitempty"`
}

// Active reports whether some calls are being rejected.
func (l *Limit) Active() bool { return l.Reason != "" }

// Shed acts on Overloaded or Failing, by admitting about what is being served.
func (c Control) Shed(concern Concern, s Setting) Control {
	seen := c.Trouble.Period
	if concern == Overloaded {
		seen = c.Trouble.Backlog
	}
	c.Trouble.clear()
	c.Limit = Limit{Reason: RampingUp, Rate: c.Offered, Age: MaxDuration.Seconds(), Queue: Queue{Started: seen.rate(seen.Started), Before: c.Offered}}
	switch {
	case c.swamped(&seen):
		c.drainQueue(&seen, s)
	case concern == Overloaded || seen.Timeouts > seen.Failures/2:
		c.holdQueue(&seen, s)
	default:
		c.cut(&seen, s)
	}
	return c
}

// strained notes a new reason for the limit.
func (c *Control) strained(reason Concern, p *Period) {
	if l := &c.Limit; l.Reason != reason {
		l.Reason, l.Ceiling, l.Seen = reason, 0, Sighting{c.Offered, p.rate(p.Successes), p.failureRate(), p.latency()}
	}
}

// setRate changes the limit, and begins a new look after the given time.
func (c *Control) setRate(rate, settle float64) {
	c.Look, c.Limit.Rate, c.Limit.Settle = Period{}, max(rate, minShare*c.Offered, minRate/c.timeUnit()), settle
	c.followLoad()
}

// followLoad keeps the admitted rate at the limit as the offered rate moves, and
// lifts the limit once it would admit every call.
func (c *Control) followLoad() {
	l := &c.Limit
	if l.Rate >= c.Offered {
		// A trip may follow, and then needs a guess at what the dependency bears.
		c.Limit, c.Look = Limit{Level: cmp.Or(l.Level, c.Offered/2)}, Period{}
		c.alert()
		return
	}
	// Each change is pushed to every pod, so a small one is not made.
	if share := max(l.Rate/c.Offered, minShare); math.Abs(share-l.Share) > 0.01*share {
		l.Share = share
	}
}

// adjustLimit is the step of a controller that ramps up or sheds.
func (c *Control) adjustLimit(p *Period, s Setting) Concern {
	l := &c.Limit
	underWay := max(c.Latency+l.Queue.Wait, p.latency(), 1e-3)
	l.Queue.Started += (p.rate(p.Started) - l.Queue.Started) * min(1, p.Seconds/(0.6*underWay))
	if l.Reason == RampingUp && l.Level == 0 { // the offered rate was only a guess
		l.Rate = c.rampStartRate()
	}
	if c.followLoad(); !l.Active() {
		return ""
	}
	if l.Settle > 0 {
		l.Settle -= p.Seconds
		return ""
	}
	if c.Look.add(*p); l.Level == 0 && c.Look.ended() == 0 { // the first calls are still under way
		c.Look = Period{}
		return ""
	}
	look := c.Look
	if !c.ripe(&look) {
		return ""
	}
	if c.judgeLook(&look, s); c.Look != (Period{}) { // a trial needs more calls
		return ""
	}
	weight := look.counted() / (look.counted() + 30)
	if l.FailureRate == 1 {
		weight = 1
	}
	l.FailureRate += (look.withoutTimeouts().failureRate() - l.FailureRate) * weight
	if c.severe(&look, s) {
		return MostlyFailing
	}
	return ""
}

// ripe reports whether a look has gathered enough to change the limit by.
func (c *Control) ripe(look *Period) bool {
	l, needed, length := &c.Limit, float64(lookCalls), c.lookTime()
	asUsual := l.Trial.Rate == 0 && look.withoutTimeouts().excess(c.FailureRate) < 0.5
	if asUsual && (l.Reason != Failing || look.Seconds > c.timeUnit()/2) || c.swamped(look) {
		needed = fewCalls
	}
	if look.Seconds > 3*c.timeUnit() { // a low limit must not starve itself of evidence
		needed = min(needed, look.Started-look.Ignored-max(0, look.Answered))
	}
	if l.Reason == RampingUp && !c.slower(&look.Traffic) {
		length /= 3
	}
	return look.counted() >= needed && look.Seconds >= length
}

// judgeLook moves the limit. Latency and timeouts steer it as for a queue, and other
// failures as for a quota.
func (c *Control) judgeLook(look *Period, s Setting) {
	l := &c.Limit
	if l.Reason == RampingUp && l.Level == 0 && l.Ceiling == 0 && c.slower(&look.Traffic) && look.Timeouts == 0 {
		c.Latency = look.latency() // it has come back slower, since so few calls make no queue
	}
	switch {
	case c.swamped(look):
		c.drainQueue(look, s)
	case l.Trial.Rate > 0:
		c.judgeTrial(look, s)
	case c.tooManyFailures(look.withoutTimeouts()):
		c.cut(look, s)
	case l.Reason == RampingUp && look.Failures-look.Throttled > mostlyFailing*look.counted():
		c.Look = Period{} // it is about to trip again
	case c.queued(look):
		c.holdQueue(look, s)
	case c.unproven(look):
		c.Look = Period{}
	default:
		c.raise(look, s)
	}
}

// tooManyFailures reports whether a look calls for a cut. A ramp goes on through
// errors until they grow with the load, since more calls then still mean more successes.
func (c *Control) tooManyFailures(look *Period) bool {
	l := &c.Limit
	if l.Reason != Failing {
		return c.excessFailures(look) > failureMargin && look.excess(max(l.FailureRate, c.FailureRate)) > 3
	}
	return c.excessFailures(look) > 0.05 && look.excess(c.FailureRate+min(0.1, leastGrowth(look)/2)) > 2
}

// excessFailures returns the share of calls that failed and usually would not have.
func (u *Usual) excessFailures(p *Period) float64 {
	return (p.failureRate() - u.FailureRate) / max(0.05, 1-u.FailureRate)
}

// served returns the rate of calls that the dependency took on, whether or not they
// then failed as usual.
func (u *Usual) served(p *Period) float64 { return p.rate(p.Successes) / max(0.05, 1-u.FailureRate) }

// leastGrowth is the margin after a cut. Few calls come unevenly, and need more.
func leastGrowth(look *Period) float64 {
	return max(0.02, 0.2/math.Sqrt(look.Successes+1)+0.6/(look.Successes+2))
}

// follow moves Level towards what a look served, the further the more calls it had.
func (c *Control) follow(look *Period) {
	c.Limit.Level += (c.served(look) - c.Limit.Level) * look.Successes / (look.Successes + 30)
}

// cut lowers the limit after a look with too many failures.
func (c *Control) cut(look *Period, s Setting) {
	l, excess := &c.Limit, c.excessFailures(look)
	first := l.Reason != Failing
	c.strained(Failing, look)
	if c.follow(look); first || excess > 0.3 {
		l.Level = c.served(look)
	}
	if first { // successes may lag far behind refusals, and the load may have just risen
		l.Level = max(l.Level, 0.95*look.rate(look.Started-look.Failures), 0.95*l.Rate*(1-excess))
		l.Peak = l.Level
	}
	l.Growth, l.Peak = leastGrowth(look), l.Peak+max(0, l.Level-l.Peak)/4
	rate, settle := min(max(l.Level*(1+l.Growth), 0.1*l.Rate), l.Rate), max(c.Latency, look.latency())+s.Pace.Seconds()
	if !first && l.Level >= 0.75*l.Peak {
		c.setRate(rate, settle)
		return
	}
	if c.startTrial(look, min(rate, 0.88*l.Rate), settle); !first { // this look was picked from many for being bad
		l.Trial.FailureRate = (l.Trial.FailureRate + l.FailureRate) / 2
	}
}
