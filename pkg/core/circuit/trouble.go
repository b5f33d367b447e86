package circuit

import "math"

const (
	// A look is judged once it has lookCalls calls in it and has lasted lookTime.
	lookCalls = 15
	lookTime  = 0.09
	// failureMargin is how far failures must be above the usual to be worth shedding for.
	failureMargin = 0.08
	// failingTime is how long they must stay there, so that a blip is ridden out.
	failingTime = 0.5
	// A breaker trips when mostlyFailing of its calls have failed for a second.
	mostlyFailing = 0.8
)

// Trouble is the evidence that a dependency serves, but badly.
type Trouble struct {
	// Period is the looks in a row that had too many failures, or a queue.
	Period `json:"period,omitzero"`
	// Backlog is the looks in a row in which calls were served from a queue.
	Backlog Period `json:"backlog,omitzero"`
	// Severe is the looks in a row in which most calls failed.
	Severe Period `json:"severe,omitzero"`
	// Queued is whether the last look had a queue.
	Queued bool `json:"queued,omitempty"`
	// RetryIn is the time until failures that shedding did not mend get another
	// trial, and Trials how many such trials there have been in a row.
	RetryIn float64 `json:"retryIn,omitempty"`
	Trials  float64 `json:"trials,omitempty"`
}

func (t *Trouble) clear() { *t = Trouble{RetryIn: t.RetryIn, Trials: t.Trials} }

// watchForTrouble is the step of a controller that admits every call.
func (c *Control) watchForTrouble(p *Period, s Setting) Concern {
	t := &c.Trouble
	if c.Latency == 0 {
		c.Latency = p.latency()
	}
	if t.RetryIn > 0 {
		if t.RetryIn -= p.Seconds; t.RetryIn <= 0 {
			t.RetryIn, c.FailureRate = 0, 0
		}
	}
	if c.unusual(p) {
		c.Alert = alertLength
	}
	if c.Look.add(*p); c.Look.ended() < lookCalls || c.Look.Seconds < lookTime {
		return ""
	}
	look := c.Look
	c.Look = Period{}
	if c.severe(&look, s) {
		return MostlyFailing
	}
	queued := c.queueing(look.latency())
	if !queued && look.failureRate() < c.FailureRate+failureMargin/2 {
		c.learnUsual(&look)
		t.Period, t.Backlog, t.Queued = Period{}, Period{}, false
		return ""
	}
	t.add(look)
	// The first look at a queue may begin with a gap in which nothing was served.
	if queued && t.Queued {
		t.Backlog.add(look)
	} else {
		t.Backlog = Period{}
	}
	t.Queued = queued
	return c.judgeTrouble(&look, s)
}

// unusual reports whether a period is reason to look more closely.
func (c *Control) unusual(p *Period) bool {
	underWay := c.Offered * c.Latency
	return p.Failures >= 3 && p.excess(c.FailureRate+failureMargin/4) > 3 ||
		p.Successes >= 3 && c.queueing(p.latency()) ||
		c.Latency > 0 && p.Started-p.ended() > 4+4*math.Sqrt(underWay)+max(underWay, c.Offered*0.03)
}

// severe takes in a look, and reports whether most calls have now been failing for
// a second. Refusals for a rate limit are left to shedding while some calls succeed:
// they may be one tenant's.
func (c *Control) severe(look *Period, s Setting) bool {
	p := &c.Trouble.Severe
	if look.Failures-look.Throttled < 0.65*look.counted() {
		*p = Period{}
		return false
	}
	p.add(*look)
	c.Alert = alertLength
	wait := 1.0
	if s.Fleet != nil {
		wait = 2 + 4*s.Pace.Seconds()
	}
	return p.Seconds >= wait && p.failureRate() >= mostlyFailing && p.excess(mostlyFailing-0.1) > 2.5
}

// judgeTrouble decides whether trouble has gone on for long enough to try shedding.
func (c *Control) judgeTrouble(look *Period, s Setting) Concern {
	t, b := &c.Trouble, &c.Trouble.Backlog
	failing := t.failureRate() >= c.FailureRate+failureMargin && t.excess(c.FailureRate) > 3.5
	if t.Queued || t.excess(c.FailureRate) > 2.5 {
		c.Alert = alertLength
	}
	switch {
	case s.Fleet != nil && (t.Seconds < 2 || s.Fleet.Alerted() && !s.Fleet.Confined):
		// The fleet acts first.
	case b.Seconds >= c.Latency/2 && b.Started-b.ended() > 2.5*math.Sqrt(b.Started+b.ended()) && look.Started > look.ended():
		return Overloaded
	case t.Seconds < failingTime:
	case failing && t.Severe.failureRate() >= mostlyFailing && t.Severe.Seconds < 3:
		// It may be about to trip.
	case failing && t.Timeouts > t.Failures/2 && !c.queueing(t.latency()):
		c.accept(&t.Period) // some calls hang while the rest are prompt, so there is no queue
	case failing:
		return Failing
	case t.Seconds > max(10, 20*c.Latency) && t.counted() > 200 && look.latency() < 1.3*t.latency():
		c.accept(&t.Period) // it is a little worse than it was, and steady
	}
	return ""
}
