package circuit

import "math"

// maxTrialWait is the longest between trials of shedding that did not help.
const maxTrialWait = 3600.0

// Trial is a cut of the limit that has yet to show that it helps. If failures do not
// fall with the load, the cut is undone and they are accepted as usual, since
// rejecting calls would only add to them. The fields are of the time before the cut.
type Trial struct {
	Rate        float64 `json:"rate,omitempty"`
	Calls       float64 `json:"calls,omitempty"`
	FailureRate float64 `json:"failureRate,omitempty"`
}

func (c *Control) startTrial(look *Period, rate, settle float64) {
	c.Limit.Trial = Trial{c.Limit.Rate, look.counted(), look.failureRate()}
	c.setRate(rate, settle)
}

// awaitRetrial lets time pass. When it is up, failures are no longer taken as usual.
func (c *Control) awaitRetrial(seconds float64) {
	if t := &c.Trouble; t.RetryIn > 0 {
		if t.RetryIn -= seconds; t.RetryIn <= 0 {
			t.RetryIn, c.FailureRate = 0, 0
		}
	}
}

// trialCost estimates the seconds' worth of calls that a trial rejects in vain, if
// a period's failures turn out not to depend on the load.
func (c *Control) trialCost(p *Period) float64 {
	cut := c.excessFailures(p)
	calls := max(lookCalls, 8*p.failureRate()*(1-p.failureRate())/(cut*cut))
	return cut * (max(c.Latency, p.latency()) + 0.2 + max(c.lookTime(), calls/max(c.Offered*(1-cut), 0.01)))
}

// judgeTrial ends the trial, or lets the look go on if its outcome cannot be told yet.
func (c *Control) judgeTrial(look *Period, s Setting) {
	l, before := &c.Limit, c.Limit.Trial
	// If the dependency serves a fixed rate, fewer calls mean this many fewer failures.
	hoped := max(c.FailureRate, 1-(1-before.FailureRate)*before.Rate/l.Rate)
	// The look before the cut was picked for being bad, so it is taken as a little better.
	was := before.FailureRate - math.Sqrt(before.FailureRate*(1-before.FailureRate)/before.Calls)
	helped := look.excess(was) < -2.2 && look.failureRate() < (before.FailureRate+hoped)/2
	switch {
	case helped:
		l.Trial, l.Level, l.Peak, c.Trouble.Trials = Trial{}, c.served(look), c.served(look), 0
		c.setRate(l.Rate, 0)
	case look.excess(hoped+0.03) < 2 && look.counted() < 150 && look.Seconds < 3*c.timeUnit():
	case look.excess(before.FailureRate) > 3:
		c.startTrial(look, min(c.served(look), 0.88*l.Rate), c.Latency+s.Pace.Seconds()) // the trouble has grown, so this trial shows nothing
	default:
		// The next trial comes after a hundred times the cost of this one, and then ever more rarely.
		cost := (1 - l.Rate/before.Rate) * (look.Seconds + c.Latency + 2*s.Pace.Seconds())
		c.Trouble.RetryIn = min(maxTrialWait, max(20*c.timeUnit(), 100*cost)*math.Exp2(c.Trouble.Trials))
		c.Trouble.Trials++
		c.FailureRate = look.failureRate()
		if excess := look.excess(before.FailureRate); excess > -2.5 && excess < 0 { // else part of them did depend on the load
			c.FailureRate = (look.Failures + before.Calls*before.FailureRate) / (look.counted() + before.Calls)
		}
		// Too low a guess would soon bring another trial, and too high a one is soon unlearned.
		c.FailureRate = min(1, c.FailureRate+math.Sqrt(c.FailureRate*(1-c.FailureRate)/(look.counted()+before.Calls)))
		c.Latency = max(c.Latency, look.latency())
		c.resumeRamp(max(before.Rate, l.Peak), s)
	}
}
