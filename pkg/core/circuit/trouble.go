package circuit

import "math"

const (
	// A look is judged once it has lookCalls calls in it.
	lookCalls = 15
	// failureMargin is how far failures must be above the usual to be worth shedding for.
	failureMargin = 0.13
	// A breaker trips when mostlyFailing of its calls have failed for a second.
	mostlyFailing = 0.8
)

// Trouble is the evidence that a dependency serves, but badly.
type Trouble struct {
	// Period is the looks in a row that had too many failures, or a queue. The first
	// is left out once there is a second.
	Period `json:"period,omitzero"`
	// Backlog is the looks in a row in which calls were served from a queue.
	Backlog Period `json:"backlog,omitzero"`
	// Severe is the looks in a row in which most calls failed.
	Severe Period `json:"severe,omitzero"`
	// Looks counts those looks, and Queued is how long they have shown a queue.
	Looks  int     `json:"looks,omitempty"`
	Queued float64 `json:"queued,omitempty"`
	// Latency is that of the look before Backlog.
	Latency float64 `json:"latency,omitempty"`
	// Served is the rate at which calls end, in Backlog or else in the last look.
	Served float64 `json:"served,omitempty"`
	// RetryIn is the time until failures that shedding did not mend get another
	// trial, and Trials how many such trials there have been in a row.
	RetryIn float64 `json:"retryIn,omitempty"`
	Trials  float64 `json:"trials,omitempty"`
}

func (t *Trouble) clear() { *t = Trouble{RetryIn: t.RetryIn, Trials: t.Trials} }

// watchForTrouble is the step of a controller that admits every call.
func (c *Control) watchForTrouble(p *Period, s Setting) Concern {
	t := &c.Trouble
	if c.Samples < lookCalls { // nothing is unusual yet
		c.learnUsual(p)
	}
	if c.unusual(p) {
		c.alert()
	}
	c.Look.add(*p)
	// A few calls are enough if many more are under way, or if they have waited long.
	enough := c.Look.ended() >= lookCalls || c.Look.ended() >= 5 && (c.Look.Started >= 3*lookCalls || c.wait(&c.Look) >= c.targetDelay()/2)
	if !enough || c.Look.Seconds < c.lookTime() {
		return ""
	}
	look := c.Look
	c.Look = Period{}
	if c.severe(&look, s) {
		return MostlyFailing
	}
	queued := c.queueing(&look.Traffic)
	if !queued && look.failureRate() < c.FailureRate+failureMargin/2 {
		c.learnUsual(&look)
		t.Period, t.Backlog, t.Looks, t.Queued, t.Served = Period{}, Period{}, 0, 0, 0
		return ""
	}
	if t.Looks++; t.Looks == 2 { // the trouble began somewhere in the first look, which so understates it
		t.Period = Period{}
	}
	t.add(look)
	if queued && s.Fleet == nil && c.justLifted() && look.Started > 1.05*look.ended() && look.Successes > look.Started/12 {
		t.Backlog = look
		return Overloaded
	}
	c.watchBacklog(&look, queued)
	return c.judgeTrouble(&look, s)
}

// watchBacklog takes in a troubled look. When a dependency gets slower, few calls end
// at first, and then more and more. Only a backlog that still grows after that is a queue.
func (c *Control) watchBacklog(look *Period, queued bool) {
	t := &c.Trouble
	expected := t.Served * look.Seconds
	switch {
	case !queued:
		t.Backlog, t.Queued = Period{}, 0
	case t.Queued == 0 || look.ended() > 1.15*expected+2*math.Sqrt(expected):
		t.Backlog, t.Queued = Period{}, c.lookTime()
	case t.Queued < min(1.5*c.Latency, 2*c.targetDelay()):
		t.Queued += look.Seconds
	default:
		t.Backlog.add(*look)
		t.Served = t.Backlog.endRate(0)
		return
	}
	t.Served, t.Latency = look.endRate(0), look.latency()
}

// unusual reports whether a period is reason to look more closely.
func (c *Control) unusual(p *Period) bool {
	underWay := c.Offered * c.Latency
	return p.Failures >= 3 && p.excess(c.FailureRate+failureMargin/4*min(1, c.timeUnit()/(5*p.Seconds))) > 4 ||
		p.Successes >= 3 && c.queueing(&p.Traffic) ||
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
	first := p.Seconds == 0
	if p.add(*look); first { // much of the look may have passed before its first call
		p.Seconds = min(p.Seconds, c.timeUnit()/2)
	}
	c.alert()
	wait := c.timeUnit()
	if s.Fleet != nil {
		wait = 2*wait + 4*s.Pace.Seconds()
	}
	return p.Seconds >= wait && p.failureRate() >= mostlyFailing && p.excess(mostlyFailing-0.1) > 2.5
}

// overloaded reports whether the backlog is a queue that grows, and must be acted on.
func (c *Control) overloaded(look *Period) bool {
	// In a queue, each call that is added to the backlog adds to the latency.
	b := &c.Trouble.Backlog
	added, rise := b.Started-b.ended(), look.latency()-c.Trouble.Latency
	manyAdded := added > 2.2*math.Sqrt(b.Started)+0.05*b.Started && look.Started > 1.05*look.ended() && rise > 0.4*added/b.rate(b.Started)
	farRisen := b.Successes > 0 && b.Started > 1.1*b.ended() && rise > max(2*c.Latency/math.Sqrt(1+look.Successes/2), 0.4*c.targetDelay())
	// Until calls are in danger the latency may yet level off, and waiting for that costs none of them.
	danger := 0.55 * c.slack()
	if c.Deadline == 0 { // callers may still have a timeout of their own, as behind the proxy
		danger = max(danger, hangLatencies*c.Latency)
	}
	pressing := c.nextWait(look, look.Started, look.ended()) > danger
	return (manyAdded || farRisen) && pressing && look.Successes > look.Started/12
}

// judgeTrouble decides whether trouble has gone on for long enough to try shedding.
func (c *Control) judgeTrouble(look *Period, s Setting) Concern {
	t := &c.Trouble
	margin := failureMargin
	if t.RetryIn > 0 { // the usual rate is then only a rough one
		margin *= 2
	}
	failing, unit := c.excessFailures(&t.Period) >= margin && t.excess(c.FailureRate) > 3.5, c.timeUnit()
	if t.Queued > 0 || t.excess(c.FailureRate) > 2.5 {
		c.alert()
	}
	switch {
	case s.Fleet != nil && (t.Seconds < 2*unit || s.Fleet.Alerted() && !s.Fleet.Confined):
		// The fleet acts first.
	case c.overloaded(look):
		return Overloaded
	case t.Seconds < unit/2 || t.Looks < 3:
		// It may be a blip.
	case failing && (c.Outage.Failures >= minDeadRun || t.Severe.failureRate() >= mostlyFailing && t.Severe.Seconds < 3*unit):
		// It may be about to trip.
	case failing && t.Timeouts > t.Failures/2 && (t.latency() < 1.2*c.Latency || c.late(&t.Period) == 0):
		c.accept(&t.Period) // some calls hang while the rest are prompt, so there is no queue
	case failing && c.excessFailures(look) < margin:
		// It may be over.
	case failing:
		// Where calls are few a trial is dear, and must wait until the trouble has lasted.
		if c.trialCost(&t.Period) < 0.4*unit+t.Seconds/100 {
			return Failing
		}
	case t.Seconds > 10*unit && t.counted() > 200 && look.latency() < 1.3*t.latency():
		c.accept(&t.Period) // it is a little worse than it was, and steady
	}
	return ""
}
