package circuit

import "math"

// RampingUp is the reason for a Limit that has met no trouble since a recovery.
const RampingUp Concern = "RampingUp"

const (
	// rampStart is the share of calls that a ramp begins with, and minRampRate the
	// rate that any dependency is taken to bear.
	rampStart   = 0.1
	minRampRate = 8.0
	// minShare keeps some calls running, so that there is something to go by.
	minShare = 0.005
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
	// FailureRate is that of the last look, or 1 before the first.
	FailureRate float64 `json:"failureRate,omitempty"`

	// Level is the rate that is being served, and Growth the margin above it.
	Level  float64 `json:"level,omitempty"`
	Growth float64 `json:"growth,omitempty"`
	// Peak is the best rate served under strain, at PeakLatency. Serving much less
	// than that may be the limit's own doing.
	Peak        float64 `json:"peak,omitempty"`
	PeakLatency float64 `json:"peakLatency,omitempty"`
	// Ceiling is set once calls have timed out in a queue. Going over it wastes all
	// that the dependency does, so the limit slows down there.
	Ceiling float64 `json:"ceiling,omitempty"`
	// Started is the rate at which the calls that are ending now were started.
	Started float64 `json:"started,omitempty"`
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

// rampUp returns the controller after a recovery from the given state.
func (c *Control) rampUp(from *State, probe ProbeResult) *Control {
	var next Control
	if c != nil {
		next = *c
	}
	if next.Offered == 0 {
		next.Offered = probe.Offered
	}
	// If the dependency has come back slower, the first calls of the ramp tell by how much.
	if probe.Latency.Seconds() > 2*next.Latency {
		next.Samples = 0
	}
	if latency := probe.Latency.Seconds(); from.LastTrip.Cause.Rule == string(Hung) && latency > next.hangLimit() {
		next.Latency = latency // it was not hung, but has become slow
		return &next
	}
	if from.FailedRecoveries > quickProbes { // this was more than a queue that had to drain
		next.Limit.Ceiling = 0
	}
	next.Limit.Reason, next.Limit.Growth, next.Limit.FailureRate = RampingUp, 0.06, 1
	next.setRate(next.rampStartRate(), 0)
	return &next
}

func (c *Control) rampStartRate() float64 {
	rate := rampStart * c.Offered
	if ceiling := c.Limit.Ceiling; ceiling > 0 {
		rate = ceiling / 2
	}
	return max(rate, minRampRate/c.timeUnit())
}

// Shed acts on Overloaded or Failing, by admitting about what is being served.
func (c Control) Shed(concern Concern, s Setting) Control {
	seen := c.Trouble.Period
	if concern == Overloaded {
		seen = c.Trouble.Backlog
	}
	c.Trouble.clear()
	c.Limit = Limit{Reason: RampingUp, Rate: c.Offered, Age: MaxDuration.Seconds(), Started: seen.rate(seen.Started)}
	if concern == Overloaded {
		c.holdQueue(&seen, s)
	} else {
		c.cut(&seen, s)
	}
	return c
}

// strained notes the reason for the limit, if it had met no trouble yet.
func (c *Control) strained(reason Concern, p *Period) {
	if l := &c.Limit; l.Reason == RampingUp {
		l.Reason, l.Seen = reason, Sighting{c.Offered, p.rate(p.Successes), p.failureRate(), p.latency()}
	}
}

// setRate changes the limit, and begins a new look after the given time.
func (c *Control) setRate(rate, settle float64) {
	c.Look, c.Limit.Rate, c.Limit.Settle = Period{}, max(rate, minShare*c.Offered), settle
	c.followLoad()
}

// followLoad keeps the admitted rate at the limit as the offered rate moves, and
// lifts the limit once it would admit every call.
func (c *Control) followLoad() {
	l := &c.Limit
	if l.Rate >= c.Offered {
		c.Limit, c.Look = Limit{Level: l.Level}, Period{}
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
	l.Started += (p.rate(p.Started) - l.Started) * min(1, p.Seconds/max(1e-3, max(c.Latency, p.latency())/2))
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
	c.Look.add(*p)
	look, needed, length := c.Look, float64(lookCalls), c.lookTime()
	if look.Failures == 0 && (l.Reason == RampingUp || look.Seconds > c.timeUnit()/2) {
		needed = 4
	}
	if look.Seconds > 3*c.timeUnit() { // a low limit must not starve itself of evidence
		needed = min(needed, look.Started-look.Ignored-max(0, look.Answered))
	}
	if l.Reason == RampingUp && !c.slower(&look.Traffic) {
		length /= 3
	}
	if look.counted() < needed || look.Seconds < length {
		return ""
	}
	switch {
	case l.Trial.Rate > 0:
		c.judgeTrial(&look, s)
	case c.tooManyFailures(&look):
		c.cut(&look, s)
	case l.Reason == RampingUp && look.Failures-look.Throttled > mostlyFailing*look.counted():
		c.Look = Period{} // it is about to trip again
	case !c.slower(&look.Traffic) || c.queueDelay(&look) < max(c.targetDelay()/4, 3/look.rate(look.ended())):
		c.raise(&look, s)
	case l.Age-look.Seconds < look.latency():
		c.Look = Period{} // these calls began before the last raise had settled
	default:
		c.holdQueue(&look, s)
	}
	if c.Look == (Period{}) && c.severe(&look, s) {
		return MostlyFailing
	}
	return ""
}

// tooManyFailures reports whether a look calls for a cut. A ramp goes on through
// errors until they grow with the load, since more calls then still mean more successes.
func (c *Control) tooManyFailures(look *Period) bool {
	l := &c.Limit
	switch {
	case look.Timeouts > look.Failures/2: // a queue that is never idle makes a few calls late
		return c.excessFailures(look) > 0.18 && look.excess(c.FailureRate+0.08) > 2
	case l.Reason == RampingUp:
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

// raise lets more calls in after a good look.
func (c *Control) raise(look *Period, s Setting) {
	l := &c.Limit
	clean := c.excessFailures(look) < 0.02 || look.excess(c.FailureRate) < 0.5
	if l.Age, l.FailureRate, l.PeakLatency = 0, look.failureRate(), 0; clean || l.Reason == RampingUp {
		c.learnUsual(look)
		l.Level = l.Rate
	} else {
		c.follow(look)
	}
	// Where calls are few, looks are long, and each must count for more.
	looks := max(1, min(3, 4*look.Seconds/c.timeUnit()))
	l.Growth = max(l.Growth, minGrowth)
	rate := l.Level * (1 + l.Growth)
	switch {
	case l.Rate < 0.9*l.Ceiling:
		rate = min(l.Rate*(1+maxGrowth), 0.95*l.Ceiling)
	case l.Reason == RampingUp && l.Ceiling == 0:
		rate = l.Rate * (1 + maxGrowth)
	case clean && l.Rate > 1.2*l.Ceiling:
		l.Growth = min(maxGrowth, l.Growth*math.Pow(1.6, looks))
	default:
		l.Growth = min(maxGrowth, l.Growth*math.Pow(1.25, looks))
	}
	c.setRate(rate, c.Latency+s.Pace.Seconds()/2)
}

// cut lowers the limit after a look with too many failures.
func (c *Control) cut(look *Period, s Setting) {
	l, excess := &c.Limit, c.excessFailures(look)
	first := l.Reason == RampingUp
	if look.Timeouts > look.Failures/2 {
		// Calls that time out were served too, only late, so they do not show the capacity.
		// It lies between the last good rate and this one. The queue must drain first.
		c.strained(Overloaded, look)
		if l.Ceiling = max(l.Level, c.served(look)); l.Ceiling == 0 {
			l.Ceiling = l.Rate / 2
		} else if l.Ceiling > 0.95*l.Rate {
			l.Ceiling *= 0.95 - excess/8
		}
		l.Level = l.Ceiling
		l.Growth = min(max((l.Rate/l.Ceiling-1)/8, 0.2/look.counted()), 0.1)
		c.startTrial(look, min(l.Ceiling, l.Rate)*max(0.4, 0.9-excess/2), max(c.Latency, c.Deadline)+s.Pace.Seconds())
		return
	}
	c.strained(Failing, look)
	if c.follow(look); first || excess > 0.3 {
		l.Level = c.served(look)
	}
	l.Growth, l.Peak = leastGrowth(look), max(l.Peak, l.Level)
	rate, settle := min(max(l.Level*(1+l.Growth), 0.1*l.Rate), l.Rate), max(c.Latency, look.latency())+s.Pace.Seconds()
	if first || l.Level < 0.75*l.Peak {
		c.startTrial(look, min(rate, 0.88*l.Rate), settle)
	} else {
		c.setRate(rate, settle)
	}
}

// queueDelay estimates how long a call that starts now will wait. The calls that
// are ending tell how long the queue was, and it has grown or shrunk since by the
// ratio of starts to ends.
func (c *Control) queueDelay(look *Period) float64 {
	served := look.rate(look.ended())
	if l := &c.Limit; l.PeakLatency > 0 {
		served = l.Level
	}
	return max(0, look.latency()-c.Latency) * min(4, c.Limit.Started/max(served, 1e-3))
}

// holdQueue admits what the dependency serves, corrected towards a short queue.
func (c *Control) holdQueue(look *Period, s Setting) {
	l := &c.Limit
	served, latency := look.rate(look.ended()), look.latency()
	c.strained(Overloaded, look)
	if l.PeakLatency == 0 {
		l.Level = served
	}
	l.Level += (served - l.Level) * min(look.ended()/(look.ended()+40), 0.1+look.Seconds/latency)
	switch {
	case l.PeakLatency == 0 || latency > 1.5*l.PeakLatency || l.Level > l.Peak:
		l.Peak, l.PeakLatency = l.Level, latency
	case l.Level < 0.75*l.Peak && l.Started < 0.75*l.Peak && served < 1.25*l.Started:
		// A queue is served at the same rate however few calls join it. If fewer calls
		// end and they take as long, the dependency is simply slower than it was.
		c.Latency = latency
		c.resumeRamp(l.Peak, s)
		return
	default:
		l.Peak += (l.Level - l.Peak) * min(0.1, look.Seconds/(20*latency))
	}
	horizon, target := 2*(look.Seconds+s.Pace.Seconds())+c.Latency+latency/2, c.targetDelay()
	correction := min(max((target-c.queueDelay(look))/horizon, -0.75), 0.3)
	l.Ceiling, l.Growth = 0, min(max(target/horizon/2, 0.005), 0.15)
	c.setRate(l.Level*(1+correction), 0)
}

// resumeRamp gives up on shedding that does not help, and goes on up from a rate.
func (c *Control) resumeRamp(rate float64, s Setting) {
	c.Limit = Limit{Reason: RampingUp, Level: rate, FailureRate: c.FailureRate, Started: c.Limit.Started}
	c.setRate(rate*(1+maxGrowth), c.Latency+s.Pace.Seconds())
}
