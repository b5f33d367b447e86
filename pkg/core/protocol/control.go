package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

const (
	// lookEvery is the least time between a pod's readings of its meters.
	lookEvery = 100 * time.Millisecond
	// calmStep is the time between the fleet's steps while there is no alert.
	calmStep = 2 * time.Second
	// fleetReports is how many reports a second a whole fleet makes in an alert.
	fleetReports = 2400
)

// Meters is what the path of a call counts without telling the Machine. All are
// running totals since the breaker was opened.
type Meters struct {
	// Ended is the calls that ran and have ended, and Ignored those of them that say
	// nothing about the dependency.
	Ended, Ignored uint64
	// Rejected is the calls that did not run, or in Observe mode would not have.
	Rejected uint64

	// The rest are counted only under a gate that is Measured. Latency and Deadline
	// are of the Timed calls, a sample of those Started.
	Started, Timed    uint64
	Latency, Deadline circuit.Durations
	// Streams is the calls that have become streams and not yet ended, so it also falls.
	Streams int64

	// Keys is the calls of all the breaker's keys. They are shown with its own, and decide nothing.
	Keys KeyMeters
}

// KeyMeters is running totals of the calls of a breaker's keys.
type KeyMeters struct{ Ended, Failed, Rejected uint64 }

// controller feeds circuit.Control: the pod's own with the pod's traffic, and the
// fleet's with the totals in each reply.
type controller struct {
	// meters is the last reading, taken at readAt. It is stale if a transition has
	// come since, so that the next difference is of calls that no longer count.
	meters Meters
	readAt circuit.Instant
	stale  bool
	// lookAt is when they are next read, or Never while the breaker is idle.
	lookAt circuit.Instant
	active bool // since the last look

	// fresh is the outcomes since the last reading. With the meters they go into
	// total, for the pod's own controller, and unsent, for the fleet's.
	fresh, total, unsent circuit.Traffic
	recent               circuit.Recent

	// rejections is the meter's reading at redSince, when the last transition was.
	rejections uint64
	redSince   circuit.Instant

	// next is a step of the fleet's controller that has yet to be written.
	next *circuit.Control
}

func (c *controller) forget(now circuit.Instant) {
	c.fresh, c.unsent, c.recent = circuit.Traffic{}, circuit.Traffic{}, circuit.Recent{}
	c.stale, c.lookAt = true, now
}

func (c *controller) count(e *Ending, now circuit.Instant) {
	switch e.Outcome {
	case circuit.Success:
		c.fresh.Successes++
	case circuit.Failure:
		c.fresh.Failures++
		if e.Timeout {
			c.fresh.Timeouts++
		}
		if e.Throttled {
			c.fresh.Throttled++
		}
	}
	if c.lookAt == circuit.Never {
		c.lookAt = now
	}
}

func (c *controller) succeeded(n int64) { c.fresh.Successes += float64(n) }

// dropStep gives up a step of the fleet's controller that is out of date.
func (c *controller) dropStep() { c.next = nil }

// sendAgain takes back the traffic of a refused report.
func (c *controller) sendAgain(t circuit.Traffic) { c.unsent = c.unsent.Plus(t, 1) }

// rejectionRate returns the calls a second that the pod has rejected since the last transition.
func (c *controller) rejectionRate(now circuit.Instant) float64 {
	return float64(c.meters.Rejected-c.rejections) / max(now.Sub(c.redSince), lookEvery).Seconds()
}

// controlled reports whether a controller reads the pod's traffic.
func (m *Machine) controlled() bool {
	return m.config().Automatic() || m.mirror.State.Control.Limiting() || m.local.state.Control.Limiting()
}

// poolsTraffic reports whether the fleet has a controller for the pod's traffic.
func (m *Machine) poolsTraffic() bool { return m.sharing() && m.key == nil }

// readMeters enters the calls since the last reading.
func (m *Machine) readMeters(now circuit.Instant, meters Meters) {
	c := &m.controller
	was, elapsed, t := c.meters, now.Sub(c.readAt), c.fresh
	c.meters, c.readAt, c.fresh = meters, now, circuit.Traffic{}
	if m.calls.readKeys(was.Keys, meters.Keys); meters != was {
		c.active = true
		m.reporter.changed(now)
	}
	if meters.Rejected != was.Rejected || meters.Started != was.Started {
		m.local.called(now)
	}
	if meters.Rejected != was.Rejected && m.key != nil {
		m.noteRejections(now)
	}
	if c.stale {
		c.stale, c.rejections, c.redSince, was = false, meters.Rejected, now, meters
	}
	if !m.controlled() || m.resource.lock.Active(now) != nil || m.governing(now).Tripped() {
		return
	}
	since := func(now, was circuit.Durations) circuit.Durations {
		return circuit.Durations{N: now.N - was.N, LogSum: now.LogSum - was.LogSum}
	}
	t.Started, t.Rejected = float64(meters.Started-was.Started), float64(meters.Rejected-was.Rejected)
	t.Ignored, t.Answered = float64(meters.Ignored-was.Ignored), float64(meters.Streams-was.Streams)
	t.Latency = since(meters.Latency, was.Latency).Scaled(t.Successes)
	if deadline := since(meters.Deadline, was.Deadline); deadline.N > 0 {
		t.Deadline = deadline.Scaled(t.Started * deadline.N / float64(max(1, meters.Timed-was.Timed)))
	}
	c.total = c.total.Plus(t, 1)
	// An isolated pod has its own trouble, which must not make the others shed.
	if m.poolsTraffic() && m.local.isolatedAt == 0 {
		c.unsent = c.unsent.Plus(t, 1)
		c.recent.Update(t, elapsed, m.fleetControl())
	}
}

// reportTraffic fills in the part of a report that comes from the meters.
func (m *Machine) reportTraffic(r *Report) {
	c := &m.controller
	if m.key == nil {
		r.CallTotals, r.Counted = m.callTotals(), m.calls.counted
	}
	r.Traffic, r.Recent, c.unsent = c.unsent, c.recent, circuit.Traffic{}
}

// look reads the meters if that is due, steps the pod's own controller, and plans the next look.
func (m *Machine) look(now circuit.Instant, meters Meters) {
	c := &m.controller
	if c.lookAt != circuit.Never && now < c.lookAt {
		return
	}
	m.readMeters(now, meters)
	stepping := m.controlled() && m.resource.lock.Active(now) == nil && !m.governing(now).Tripped()
	if stepping {
		m.stepLocal(now)
	}
	if m.key != nil && c.active {
		m.askAgain(now)
	}
	gate := m.gate(now)
	rejecting := m.countsRejections(&gate)
	switch {
	case c.stale: // that step was a transition
	case stepping && (c.active || rejecting || m.local.state.Control.Alerted()):
		c.lookAt = now.Add(m.local.state.Control.Pace())
	case c.active || rejecting:
		// Successes are dated by the look that finds them, so look once in each bucket.
		c.lookAt = now.Add(min(calmPace, m.config().BucketWidth()))
	default:
		c.lookAt = circuit.Never
	}
	c.active = false
}

// countsRejections reports whether the pod must keep looking at its meters, since a
// rejection wakes nothing but a key.
func (m *Machine) countsRejections(g *Gate) bool {
	return g.Color != circuit.Green && m.link.state != closed && m.key == nil
}

// stepLocal steps the pod's own controller. While the pod is sharing, that only
// acts on trouble that the fleet does not have.
func (m *Machine) stepLocal(now circuit.Instant) {
	own := &m.local.state
	if !m.config().Automatic() && !own.Control.Limiting() {
		return
	}
	setting := circuit.Setting{Config: m.config(), Pace: own.Control.Pace()}
	if m.poolsTraffic() {
		setting.Pace, setting.Fleet = m.pace(), m.fleetControl()
	}
	control := own.Control
	if control == nil { // the first calls count too
		control = &circuit.Control{Last: circuit.Reading{At: now.Add(-lookEvery)}}
	}
	next, concern := control.Step(circuit.Reading{Totals: m.controller.total, At: now}, setting)
	if concern != "" && !concern.Trips() {
		next = next.Shed(concern, setting)
	}
	if *own = own.WithControl(next); concern.Trips() {
		m.tripLocal(circuit.Cause{Rule: string(concern), Unanswered: int64(next.Outage.Unanswered)}, now)
	} else if next.Alerted() && m.reporter.hasNews() && m.key == nil {
		m.reporter.hurry()
	}
}

var noControl circuit.Control

// fleetControl returns the fleet's controller, or an empty one.
func (m *Machine) fleetControl() *circuit.Control {
	if control := m.mirror.State.Control; control != nil {
		return control
	}
	return &noControl
}

// pace returns the time between a pod's reports in an alert. A pod also takes its
// turn at the controller's steps, so a small fleet reports less often; so does a
// large and busy one, to spare Redis.
func (m *Machine) pace() time.Duration {
	totals := &m.reporter.totals
	pace := max(lookEvery+lookEvery/time.Duration(max(1, totals.Pods)), m.mirror.State.Control.Pace())
	if m.fleetControl().Offered > fleetReports/4 { // with fewer calls, most pods have nothing to report
		pace = max(pace, time.Duration(totals.Pods)*time.Second/fleetReports)
	}
	return pace
}

func (m *Machine) fleetSetting() circuit.Setting {
	return circuit.Setting{Config: m.config(), Pace: m.pace(), Pooled: true}
}

// fleetStep returns the fleet's controller after the reading in a view, if it is in use.
func (m *Machine) fleetStep(v *View, afterRollCall bool) (next circuit.Control, concern circuit.Concern, ok bool) {
	shared := &m.mirror.State
	if !m.config().Automatic() && !shared.Control.Alerted() || m.key != nil || shared.Tripped() || m.resource.lock.Active(v.Now.Mono) != nil || !m.mirror.Current(v) {
		return next, "", false
	}
	setting := m.fleetSetting()
	// Pods report out of turn for a roll call, and early for trouble that no alert covers yet.
	setting.Uneven = afterRollCall || v.Totals.RollCallOpen ||
		!shared.Control.Alerted() && v.RedisTime().Sub(m.fleetControl().Last.At) < calmStep
	setting.ClockStepped = m.fleetControl().Last.At < m.clock.steppedTo
	next, concern = shared.Control.Step(circuit.Reading{Totals: v.Totals.Traffic, At: v.RedisTime(), Series: v.Totals.Series}, setting)
	return next, concern, true
}

// stepFleet takes the fleet's next step, if one is due. There is no leader: whichever
// pod gets a reply at that time tries, and the swap lets one of them through. A
// concern is not written, but returned for a roll call.
func (m *Machine) stepFleet(v *View) circuit.Concern {
	next, concern, ok := m.fleetStep(v, false)
	if !ok || m.link.state != up {
		return ""
	}
	was := m.fleetControl()
	elapsed := next.Last.At.Sub(was.Last.At)
	due := elapsed < 0 || next.Last.Series != was.Last.Series
	if was.Alerted() {
		due = due || elapsed >= m.pace()*9/10
	} else {
		due = next.Last.Totals != was.Last.Totals && (due || elapsed >= calmStep || next.Alerted())
	}
	if !due {
		return ""
	}
	if concern == "" {
		m.controller.next = &next
	}
	return concern
}

// judgeConcern acts on the controller's concern after a roll call, if it still has one.
func (m *Machine) judgeConcern(fleet *circuit.Fleet, v *View) (cause circuit.Cause, trips bool) {
	next, concern, ok := m.fleetStep(v, true)
	if concern == "" {
		if ok && m.fleetControl().Alerted() { // or the next step would take the roll call's reports for a surge
			m.controller.next = &next
		}
		return cause, false
	}
	cause, confirmed := fleet.Confirm(m.config(), concern, &next)
	switch {
	case !confirmed:
		next = next.Dismiss(concern)
	case concern.Trips():
		return cause, true
	default:
		next = next.Shed(concern, m.fleetSetting())
	}
	m.controller.next = &next
	return cause, false
}

// controlSwap returns the swap that writes the controller's step. Pods are told only
// if they must act on it, and the operator only if status would change.
func (m *Machine) controlSwap(now circuit.Instant) *Swap {
	was := &m.mirror.State
	next := was.WithControl(*m.controller.next)
	m.controller.next = nil
	before, after := was.Share(now), next.Share(now)
	return &Swap{
		State: next, Unknown: m.mirror.Unknown,
		Push:   after != before || next.Control.Alerted() && !was.Control.Alerted(),
		Notify: circuit.Percent(after)/10 != circuit.Percent(before)/10 || next.Control.Limit.Reason != m.fleetControl().Limit.Reason,
	}
}
