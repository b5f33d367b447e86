package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// This file counts calls for people: for status, history and metrics. No decision reads them.

const (
	// A run of failures is over once it has been followed by so many successes for each.
	successesPerFailure = 10
	// shedPause is how long failures still belong to a spell of shedding that has paused.
	shedPause = 10 * time.Second
)

// CallTotals is running totals of calls, of one pod or of the fleet. Those of the
// breaker's keys are included.
type CallTotals struct {
	// Admitted calls ran, and Failed is those of them that failed.
	Admitted, Failed uint64
	// Rejected is, in Observe mode, the calls that would have been.
	Rejected uint64
	// IncidentFailed is the failures that came while the pod was rejecting calls or
	// locked, and the runs of failures that led up to that.
	IncidentFailed uint64
	// KeysRejected is the calls that single keys rejected. They are no incident of the
	// breaker, so Rejected leaves them out.
	KeysRejected uint64
}

// AllRejected returns the rejected calls, those of single keys included.
func (c CallTotals) AllRejected() uint64 { return c.Rejected + c.KeysRejected }

// IncidentCalls is the calls of all incidents. Redis's sum of them never falls,
// since the pods and the operator give back what it loses.
type IncidentCalls struct{ Failed, Rejected uint64 }

// Counted is what Redis had counted when it last accepted a pod's report. By it Redis
// notices that it has lost data, and carries on from where it was.
type Counted struct {
	// Own is the pod's totals in that report.
	Own CallTotals
	// Fleet and Series are Totals.Incidents and Totals.Series of the reply.
	Fleet  IncidentCalls
	Series int64
}

// callCounter counts the pod's failures, and picks out those of incidents.
type callCounter struct {
	failed, incidentFailed uint64
	// run is the failures since runBegan that may turn out to have led up to an
	// incident, and debt the successes that it takes to show that they did not.
	run, debt uint32
	runBegan  circuit.Instant
	// incidentUntil is when failures cease to be an incident's.
	incidentUntil circuit.Instant
	shedAt        circuit.Instant
	counted       Counted
	// locked is whether the breaker has had a lock since the meters were last read, and
	// lockedOut the calls of its keys that were rejected under one.
	locked    bool
	lockedOut uint64
}

// readKeys takes in a reading of the keys' meters. The breaker's lock covers its keys, so
// their calls under it are an incident's.
func (c *callCounter) readKeys(was, is KeyMeters) {
	if c.locked {
		c.incidentFailed, c.lockedOut = c.incidentFailed+is.Failed-was.Failed, c.lockedOut+is.Rejected-was.Rejected
	}
	c.locked = false
}

func (c *callCounter) fail(now circuit.Instant) {
	if c.run == 0 {
		c.runBegan = now
	}
	c.failed++
	if c.run, c.debt = c.run+1, c.debt+successesPerFailure; now < c.incidentUntil {
		c.addRunToIncident()
	}
}

// succeed ends the run if it was only a blip, or has become what is usual.
func (c *callCounter) succeed(n int64, span time.Duration, now circuit.Instant) {
	if c.debt -= uint32(min(n, int64(c.debt))); c.debt == 0 || now.Sub(c.runBegan) > span {
		c.run, c.debt = 0, 0
	}
}

func (c *callCounter) addRunToIncident() {
	c.incidentFailed, c.run, c.debt = c.incidentFailed+uint64(c.run), 0, 0
}

// followIncident notes whether the gate is that of an incident.
func (m *Machine) followIncident(g *Gate, now circuit.Instant) {
	c := &m.calls
	if c.locked = c.locked || g.Lock != nil; g.Color == circuit.Green && g.Lock == nil {
		if c.incidentUntil = 0; c.shedAt != 0 {
			c.incidentUntil = c.shedAt.Add(shedPause)
		}
		return
	}
	if g.Share > 0 && g.Share < 1 && g.Rule != string(circuit.RampingUp) {
		c.shedAt = now
	}
	if c.incidentUntil = circuit.Never; c.run > 0 {
		c.addRunToIncident()
		m.reporter.changed(now)
	}
}

func (m *Machine) callTotals() CallTotals {
	c, meters := &m.calls, &m.controller.meters
	return CallTotals{
		Admitted: max(meters.Ended, meters.Started) + meters.Keys.Ended, Failed: c.failed + meters.Keys.Failed,
		Rejected: meters.Rejected + c.lockedOut, IncidentFailed: c.incidentFailed, KeysRejected: meters.Keys.Rejected - c.lockedOut,
	}
}

// disownCalls keeps the calls so far out of the totals of a resource that is yet to come.
func (m *Machine) disownCalls() { m.calls.counted = Counted{Own: m.callTotals()} }
