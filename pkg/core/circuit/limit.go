package circuit

import "math"

// RampingUp is the reason for a Limit that has met no trouble since a recovery.
const RampingUp Concern = "RampingUp"

const (
	// rampStart is the share of calls that a ramp begins with, and minRampRate the
	// rate that any dependency is taken to bear.
	rampStart   = 0.1
	minRampRate = 5.0
	// minShare keeps some calls running, so that there is something to go by.
	minShare = 0.005
	// A limit grows by minGrowth a look at its ceiling, faster and faster beyond,
	// and by maxGrowth far below it.
	minGrowth = 0.015
	maxGrowth = 1.0
	// maxTrialWait is the longest between trials of shedding that did not help.
	maxTrialWait = 3600.0
)

// Limit is the rate of calls that Control admits while it ramps up or sheds.
//
// Every cut is a trial. If the failures or the latency do not fall with the load,
// the cut is undone and they are accepted as usual, since rejecting calls would
// only add to them.
type Limit struct {
	// Reason is RampingUp, Overloaded or Failing, or empty when all calls are admitted.
	Reason Concern `json:"reason,omitempty"`
	Rate   float64 `json:"rate,omitempty"`
	// Share is Rate as a part of the offered calls. It is what pods act on.
	Share float64 `json:"share,omitempty"`
	// Seen is the traffic that shedding began on, for people.
	Seen Sighting `json:"seen,omitzero"`

	// Settle is how long until the calls that end were admitted at this rate.
	Settle float64 `json:"settle,omitempty"`
	// Good is the last rate that was served well, and Ceiling about the most that can be.
	Good    float64 `json:"good,omitempty"`
	Ceiling float64 `json:"ceiling,omitempty"`
	Growth  float64 `json:"growth,omitempty"`
	// Started is the rate at which the calls that are ending now were started, and
	// Served the rate at which a standing queue has been served.
	Started float64 `json:"started,omitempty"`
	Served  float64 `json:"served,omitempty"`
	// Cut is the trial under way, if its Rate is set.
	Cut Cut `json:"cut,omitzero"`
}

// Sighting is traffic in a few figures.
type Sighting struct {
	Offered     float64 `json:"offered,omitempty"`
	Served      float64 `json:"served,omitempty"`
	FailureRate float64 `json:"failureRate,omitempty"`
	Latency     float64 `json:"latency,omitempty"`
}

// Cut is what things were like before a limit was lowered.
type Cut struct {
	Rate        float64 `json:"rate,omitempty"`
	FailureRate float64 `json:"failureRate,omitempty"`
	Latency     float64 `json:"latency,omitempty"`
	// Deep is whether the cut was large enough that it must show if it helps.
	Deep bool `json:"deep,omitempty"`
}

// Active reports whether some calls are being rejected.
func (l *Limit) Active() bool { return l.Reason != "" }

// ceilingAfterTrip returns the rate that the next ramp should slow down at. A trip
// under a limit may be the limit's own doing.
func (l *Limit) ceilingAfterTrip() float64 {
	if l.Active() && l.Good > 0 {
		return l.Good
	}
	return l.Ceiling
}

// rampUp returns the controller after a recovery from the given state.
func (c *Control) rampUp(from *State, probe ProbeResult) *Control {
	var next Control
	if c != nil {
		next = *c
	}
	next.Offered = max(next.Offered, probe.Offered)
	start := rampStart
	switch latency := probe.Latency.Seconds(); {
	case from.LastTrip.Cause.Rule == string(Hung) && latency > next.hangLimit():
		next.Latency = latency // it was not hung, but has become slow
		return &next
	case from.FailedRecoveries < 5 && next.Limit.Ceiling == 0 && from.LastTrip.Cause.Rule == string(Dead) && !next.queueing(latency):
		start = 0.4 // it has not been away for long enough to go cold
	}
	next.Limit.Reason, next.Limit.Growth = RampingUp, minGrowth
	next.setRate(max(start*next.Offered, minRampRate), 0)
	return &next
}

// Shed acts on Overloaded or Failing, by admitting about what is being served.
func (c Control) Shed(concern Concern, s Setting) Control {
	seen := c.Trouble.Period
	if concern == Overloaded {
		seen = c.Trouble.Backlog
	}
	c.Trouble.clear()
	c.Limit = Limit{Reason: concern, Rate: c.Offered, Started: seen.rate(seen.Started), Seen: c.sight(&seen)}
	if concern == Overloaded {
		c.holdQueue(&seen, s)
	} else {
		c.cut(&seen, true, s)
	}
	return c
}

func (c *Control) sight(p *Period) Sighting {
	return Sighting{c.Offered, p.rate(p.Successes), p.failureRate(), p.latency()}
}

// setRate changes the limit, and lifts it once it would admit every call.
func (c *Control) setRate(rate, settle float64) {
	l := &c.Limit
	c.Look, l.Rate, l.Settle = Period{}, max(rate, minShare*c.Offered), settle
	c.followLoad()
}

// followLoad keeps the admitted rate at the limit as the offered rate moves.
func (c *Control) followLoad() {
	l := &c.Limit
	if l.Rate >= c.Offered {
		c.Limit, c.Look, c.Alert = Limit{}, Period{}, alertLength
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
	if c.followLoad(); !l.Active() {
		return ""
	}
	if l.Settle > 0 {
		l.Settle -= p.Seconds
		return ""
	}
	c.Look.add(*p)
	look := c.Look
	needed := float64(lookCalls)
	if l.Reason == RampingUp && look.Failures == 0 {
		needed = 4
	}
	if look.counted() < needed && (look.counted() < 4 || look.Seconds < 1+c.Latency) || look.Seconds < lookTime {
		return ""
	}
	if c.Latency == 0 {
		c.Latency = look.latency()
	}
	if l.Cut.Rate > 0 && !c.judgeCut(&look, s) {
		return c.stillSevere(&look, s)
	}
	switch {
	case look.failureRate() > c.FailureRate+0.02 && look.excess(c.FailureRate) > 2:
		c.cut(&look, false, s)
	case c.queueDelay(&look) > max(c.targetDelay()/4, c.Latency/3):
		c.holdQueue(&look, s)
	default:
		c.raise(&look, s)
	}
	return c.stillSevere(&look, s)
}

// stillSevere applies the MostlyFailing rule under a limit, to each look once.
func (c *Control) stillSevere(look *Period, s Setting) Concern {
	if c.Look == (Period{}) && c.severe(look, s) {
		return MostlyFailing
	}
	return ""
}

// raise lets more calls in after a good look.
func (c *Control) raise(look *Period, s Setting) {
	l := &c.Limit
	c.learnUsual(look)
	l.Good, l.Served = l.Rate, 0
	rate := l.Rate * (1 + maxGrowth)
	if near := 0.95 * l.Ceiling; l.Rate < near*0.99 {
		rate = min(rate, near)
	} else if l.Ceiling > 0 {
		rate, l.Growth = l.Rate*(1+l.Growth), min(maxGrowth, max(l.Growth, minGrowth/10)*1.5)
	}
	c.setRate(rate, c.Latency+s.Pace.Seconds()/2)
}

// cut lowers the limit to about what succeeds, after a look with too many failures.
func (c *Control) cut(look *Period, deep bool, s Setting) {
	l := &c.Limit
	if l.Reason == RampingUp {
		l.Reason, l.Seen = Failing, c.sight(look)
	}
	if l.Cut.Rate == 0 {
		l.Cut = Cut{Rate: l.Rate, FailureRate: look.failureRate(), Latency: look.latency()}
	}
	served := min(l.Rate, max(look.rate(look.Started), look.rate(look.counted()))) * (1 - look.failureRate()) / max(0.05, 1-c.FailureRate)
	l.Ceiling, l.Growth = served, minGrowth
	rate, settle := 0.97*served, max(c.Latency, look.latency())+s.Pace.Seconds()
	if deep {
		rate = 0.87 * served
	}
	if look.Timeouts > look.Failures/2 {
		// Calls that time out were served too, but late. The queue must drain first, and
		// the next approach to the ceiling must be a slow one.
		l.Ceiling, l.Growth = max(served, 0.95*l.Good), minGrowth/10
		rate, settle = 0.6*max(served, l.Good/2), max(settle, c.Deadline+s.Pace.Seconds())
	}
	l.Cut.Deep = deep || rate < 0.7*l.Cut.Rate
	c.setRate(max(rate, 0.1*l.Rate), settle)
}

// judgeCut reports whether the last cut has helped. If it has not, the cut is made
// deeper or undone; if that cannot be told yet, the look goes on.
func (c *Control) judgeCut(look *Period, s Setting) bool {
	l := &c.Limit
	before := l.Cut
	threshold := before.FailureRate - 0.4*(before.FailureRate-c.FailureRate)
	doubt := look.excess(threshold)
	shorter := c.queueing(before.Latency) && look.Successes > 0 && look.latency() < (before.Latency+c.Latency)/2
	switch {
	case math.Abs(doubt) < 1.3 && look.counted() < 60 && look.Failures > 0 && !shorter:
	case doubt < 0 || shorter:
		l.Cut, c.Trouble.Trials = Cut{}, 0
		return true
	case !before.Deep || look.Successes == 0:
		c.cut(look, true, s)
	default:
		// A trial costs calls, so the next one comes after a hundred times that cost.
		cost := (1 - l.Rate/before.Rate) * (look.Seconds + max(c.Latency, look.latency()) + 2*s.Pace.Seconds())
		c.Trouble.RetryIn = min(maxTrialWait, max(10, 100*cost)*math.Exp2(c.Trouble.Trials))
		c.Trouble.Trials++
		c.FailureRate, c.Latency = max(look.failureRate(), before.FailureRate), max(c.Latency, look.latency())
		l.Cut, l.Ceiling, l.Reason = Cut{}, 0, RampingUp
		c.setRate(2*before.Rate, c.Latency+s.Pace.Seconds())
	}
	return false
}

// queueDelay estimates how long a call that starts now will wait. The calls that
// are ending tell how long the queue was, and it has grown or shrunk since by the
// ratio of starts to ends.
func (c *Control) queueDelay(look *Period) float64 {
	waited := look.latency() - c.Latency
	if waited <= 0 {
		return 0
	}
	return waited * min(4, c.Limit.Started/look.rate(look.ended()))
}

// holdQueue admits what the dependency serves, corrected towards a short queue.
func (c *Control) holdQueue(look *Period, s Setting) {
	l := &c.Limit
	served, latency := look.rate(look.ended()), look.latency()
	if l.Reason == RampingUp {
		l.Reason, l.Seen = Overloaded, c.sight(look)
	}
	// A queue is served at the same rate however few calls join it. If fewer calls
	// end and they take as long, the dependency is simply slower than it was.
	expected := l.Served * look.Seconds
	if look.ended() < 0.8*expected-2*math.Sqrt(expected) && latency > 0.75*l.Seen.Latency && latency < 1.5*l.Seen.Latency {
		c.Latency, l.Reason, l.Ceiling, l.Served = latency, RampingUp, 0, 0
		c.setRate(2*max(l.Rate, l.Seen.Served), 0)
		return
	}
	if served >= l.Served || l.Rate >= served {
		l.Served += (served - l.Served) * min(1, max(look.ended()/100, 1-l.Served/served))
		l.Seen.Latency = latency
	}
	horizon := 2*(look.Seconds+s.Pace.Seconds()) + c.Latency + latency/2
	target := c.targetDelay()
	correction := min(max((target-c.queueDelay(look))/horizon, -0.7), 0.3)
	l.Good, l.Ceiling, l.Growth = served, served, max(minGrowth/10, min(0.1, target/horizon/4))
	c.setRate(served*(1+correction), 0)
}
