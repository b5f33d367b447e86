package circuit

import "math"

// Queue is what a Limit knows of the dependency's queue.
type Queue struct {
	// Started is the rate at which the calls that are under way were started.
	Started float64 `json:"started,omitempty"`
	// Wait is that of the last look. It has been near SteadyWait for Steady seconds.
	Wait       float64 `json:"wait,omitempty"`
	SteadyWait float64 `json:"steadyWait,omitempty"`
	Steady     float64 `json:"steady,omitempty"`
	// Age is the time since the wait last fell. Peak is the best rate served in that
	// time, and Shortfall the calls by which the dependency has since been well below it.
	Age       float64 `json:"age,omitempty"`
	Peak      float64 `json:"peak,omitempty"`
	Shortfall float64 `json:"shortfall,omitempty"`
	// Before is the rate to go back to if there turns out to be no queue.
	Before float64 `json:"before,omitempty"`
}

// slack returns how long a call can wait and still succeed. Calls with no deadline
// are allowed a second, or ten latencies.
func (u *Usual) slack() float64 {
	allowed := u.Deadline
	if allowed == 0 {
		allowed = max(1, 10*u.Latency)
	}
	return max(allowed-u.Latency, u.Latency/2)
}

// targetDelay returns how long calls may wait in a queue.
func (u *Usual) targetDelay() float64 { return u.slack() / 4 }

// targetWait returns the wait that a limit steers towards. It adds half a call's turn to
// targetDelay, since a dependency with so short a queue would often stand idle.
func (c *Control) targetWait() float64 {
	return min(c.targetDelay()+0.5/max(c.Limit.Level, c.Limit.Rate/4), c.slack()*2/3)
}

// late returns the share of calls that timed out in a queue, leaving other failures aside.
func (u *Usual) late(p *Period) float64 {
	// A queue that takes long to fill slows down all calls before it makes any late.
	// Timeouts among prompt successes are then of calls that hung.
	if slack := u.slack(); slack > 0.3 && p.rate(p.Successes)*slack > 8 && p.latency()-u.Latency < slack/10 {
		return 0
	}
	usual := max(0, u.FailureRate*p.counted()-(p.Failures-p.Timeouts))
	late := max(0, p.Timeouts-usual)
	return late / max(1, p.Successes+late)
}

// swamped reports whether the queue is so long that most calls time out in it.
func (u *Usual) swamped(p *Period) bool { return p.Timeouts >= fewCalls && u.late(p) > 0.7 }

// wait returns how long calls took beyond the usual, the late ones included.
func (u *Usual) wait(p *Period) float64 {
	late := u.late(p)
	return (1-late)*max(0, p.latency()-u.Latency) + late*u.slack()
}

// nextWait estimates how long a call that starts now will wait. The calls that are
// ending tell how long the queue was, and it has grown or shrunk since by the ratio
// of starts to ends.
func (u *Usual) nextWait(look *Period, started, served float64) float64 {
	return max(0, (u.Latency+u.wait(look))*min(3, started/max(served, 1e-3))-u.Latency)
}

// queued reports whether a look shows a queue that is worth steering by.
func (c *Control) queued(look *Period) bool {
	wait := max(c.wait(look), c.nextWait(look, c.Limit.Queue.Started, look.endRate(1)))
	return (c.slower(&look.Traffic) || c.late(look) > 0) && wait > c.targetWait()/4
}

// leastStep is the margin by which a limit first edges up once the queue is gone. It
// is what the queue has room for, and more if that is only a few calls.
func (c *Control) leastStep(look *Period, s Setting) float64 {
	room := c.targetDelay() / (c.Latency + look.Seconds + s.Pace.Seconds())
	return min(max(room/4, 0.5/(c.Limit.Level*c.slack()+2), 0.005), 0.2)
}

// holdQueue admits what the dependency serves, corrected towards a short queue.
func (c *Control) holdQueue(look *Period, s Setting) {
	l, q := &c.Limit, &c.Limit.Queue
	wait, target, calls := c.wait(look), c.targetWait(), look.ended()
	latency := c.Latency + wait
	weight := min(calls/(calls+20), 0.1+look.Seconds/latency)
	if l.Level == 0 {
		weight = 1
	} else if l.Reason != Overloaded { // this is the first sight of its capacity
		weight = calls / (calls + 2)
	}
	l.Level += (look.endRate(0) - l.Level) * weight
	if c.strained(Overloaded, look); c.onlySlower(look, s) {
		return
	}
	horizon := 2*(look.Seconds+s.Pace.Seconds()) + 0.75*c.Latency + latency/2
	correction := min(max((target-c.nextWait(look, q.Started, l.Level))/horizon, -0.75), 0.4)
	if least := c.leastStep(look, s); q.Steady > 2*latency && wait < 1.5*target {
		// A dependency that is only slower could sit at the target for ever. More calls will tell.
		l.Growth = min(maxGrowth/2, max(l.Growth, least)*(1+min(1, look.Seconds/latency)))
		correction = l.Growth
	} else {
		l.Growth = least
	}
	c.setRate(l.Level*(1+correction), 0)
}

// drainQueue follows a look in which most calls timed out. They were served too, only
// late, so they do not show the capacity. It lies near the last rate that went well.
func (c *Control) drainQueue(look *Period, s Setting) {
	l := &c.Limit
	if l.Level == 0 {
		l.Level = max(0.6*l.Rate, c.served(look))
	} else {
		l.Level *= 0.85 * min(max(1, math.Sqrt(l.Rate/l.Level)), 1.2)
	}
	l.Trial = Trial{}
	if c.strained(Overloaded, look); c.onlySlower(look, s) {
		return
	}
	l.Growth = c.leastStep(look, s)
	c.setRate(min(l.Level, l.Rate)/2, c.slack()+c.Latency+s.Pace.Seconds())
}

// onlySlower takes in a look, and ends shedding if there turns out to be no queue. A
// queue is served at the same rate however few calls join it. If fewer calls end and
// they wait no less, the dependency is simply slower than it was.
func (c *Control) onlySlower(look *Period, s Setting) bool {
	l, q := &c.Limit, &c.Limit.Queue
	q.Wait, q.Steady = c.wait(look), q.Steady+look.Seconds
	fell, late, latency := q.Wait < 0.75*q.SteadyWait, c.late(look), c.Latency+q.Wait
	if fell || q.Wait > 1.4*q.SteadyWait {
		q.SteadyWait, q.Steady = q.Wait, 0
	}
	if q.Age += look.Seconds; fell {
		q.Age = 0
	}
	if q.Age < 0.7*latency || l.Level > q.Peak { // the calls that end may still be from before the cut
		q.Peak, q.Shortfall = l.Level, 0
	} else if q.Started < 0.85*q.Peak && look.Successes > 0 && late < 0.5 {
		q.Shortfall = max(0, q.Shortfall+0.8*q.Peak*look.Seconds-look.ended())
	}
	// Work on calls that have timed out is not seen, and must have had time to end.
	if q.Shortfall < 10+q.Peak*latency/20 || late > 0 && q.Steady < 2*latency {
		return false
	}
	c.accept(look)
	c.resumeRamp(max(q.Peak, q.Before), s)
	return true
}
