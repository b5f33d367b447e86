package circuit

import (
	"math"
	"time"
)

// RampingUp is the reason for a Limit that has met no trouble since a recovery.
const RampingUp Concern = "RampingUp"

const (
	// rampStart is the share of calls that a ramp begins with, and minRampRate the
	// rate that any dependency is taken to bear.
	rampStart   = 0.1
	minRampRate = 10.0
	// A ramp multiplies its rate by between these in one good look.
	minRampFactor, maxRampFactor = 2.2, 4.0
)

// rampUp returns the controller after a recovery from the given state.
func (c *Control) rampUp(from *State, probe ProbeResult) *Control {
	var next Control
	if c != nil {
		next = *c
	}
	if next.Offered == 0 {
		next.Offered = probe.Offered
	}
	if latency := probe.Latency.Seconds(); from.LastTrip.Cause.Rule == string(Hung) && latency > next.hangLimit() {
		next.Latency = latency // it was not hung, but has become slow
		return &next
	}
	if from.FailedRecoveries > quickProbes { // this was more than a queue that had to drain
		next.Limit.Ceiling = 0
	}
	next.Limit.Reason, next.Limit.Growth, next.Limit.FailureRate = RampingUp, 0.1, 1
	next.setRate(next.rampStartRate(), 0)
	return &next
}

func (c *Control) rampStartRate() float64 {
	if ceiling := c.Limit.Ceiling; ceiling > 0 {
		return max(0.8*ceiling, minRate/c.timeUnit())
	}
	return max(rampStart*c.Offered, minRampRate/c.timeUnit())
}

// ceiling returns the rate that the dependency is likely to bear after a trip, or zero
// if there is no sign that the load brought it down.
func (c *Control) ceiling() float64 {
	l := &c.Limit
	if l.Active() && l.Level > 0 || c.justLifted() { // the limit was raised too far, or lifted too soon
		return l.Level
	}
	if l.Active() && c.Look.Timeouts > 0 { // even the ramp's first step was too much
		return 0.6 * l.Rate
	}
	return l.Ceiling
}

// justLifted reports whether a limit has ended so lately that trouble is likely to be its end's doing.
func (c *Control) justLifted() bool {
	return !c.Limit.Active() && c.Limit.Level > 0 && c.Limit.Age < 4*c.timeUnit()
}

// probeGap returns the least time between probes. A dependency that bears only a few
// calls a second would never work off its queue if probes came as often as usual.
func (c *Control) probeGap() time.Duration {
	if c == nil || c.Limit.Ceiling <= 0 {
		return 0
	}
	return time.Duration(min(1, 3/c.Limit.Ceiling) * float64(time.Second)).Round(time.Millisecond)
}

// unproven reports whether the last raise has yet to show that more calls get served.
// If they are queueing instead, their latency takes longer to tell.
func (c *Control) unproven(look *Period) bool {
	l := &c.Limit
	return l.Level > 0 && l.Reason != Failing && l.Age < 3*c.Latency && look.endRate(2) < l.Level+(l.Rate-l.Level)/3
}

// raise lets more calls in after a good look.
func (c *Control) raise(look *Period, s Setting) {
	l := &c.Limit
	// Where calls are few or slow, looks are long, and each must count for more.
	looks := max(1, min(3, (4*look.Seconds+2*c.Latency)/c.timeUnit()))
	clean := c.excessFailures(look) < 0.02 || look.excess(c.FailureRate) < 0.5
	if l.Reason == RampingUp && l.Level > 0 && look.Timeouts == 0 { // failures that a raise has not added to are usual
		c.FailureRate = max(c.FailureRate, min(l.FailureRate, look.failureRate()))
	}
	if l.Age, l.Queue = 0, (Queue{Started: l.Queue.Started}); clean || l.Reason != Failing {
		c.learnUsual(look)
		l.Level = max(0.9*l.Level, l.Rate)
	} else {
		c.follow(look)
	}
	l.Growth = max(l.Growth, minGrowth)
	rate := l.Level * (1 + l.Growth)
	switch {
	case l.Reason == RampingUp && l.Ceiling == 0:
		rate = l.Rate * min(max(1+c.headroom(s), minRampFactor), maxRampFactor)
	case l.Reason != Failing: // there has been a queue, and going too far would bring it back
		if !c.slower(&look.Traffic) {
			l.Growth = min(l.Growth*math.Pow(1.6, min(looks, look.ended()/8)), max(maxGrowth/2, c.headroom(s)), maxGrowth)
		}
		rate = max(rate, l.Level+min(2, look.Seconds/c.timeUnit())/c.timeUnit())
	case clean:
		l.Growth = min(maxGrowth, l.Growth*math.Pow(1.8, looks))
	default:
		l.Growth = min(maxGrowth, l.Growth*math.Pow(1.25, looks))
	}
	c.setRate(rate, 0.9*c.Latency+s.Pace.Seconds()/2)
}

// headroom returns by what part a rate can exceed the dependency's capacity, and be
// cut before calls time out. The more time they can spare, the bolder a raise may be.
func (c *Control) headroom(s Setting) float64 {
	return c.slack() / (3.5 * (c.Latency + s.Pace.Seconds()))
}

// resumeRamp gives up on shedding that does not help, and goes on up from a rate.
func (c *Control) resumeRamp(rate float64, s Setting) {
	c.Limit = Limit{Reason: RampingUp, Level: rate, FailureRate: c.FailureRate, Queue: Queue{Started: c.Limit.Queue.Started}}
	c.setRate(rate*(1+maxGrowth), c.Latency+s.Pace.Seconds())
}
