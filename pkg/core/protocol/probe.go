package protocol

import (
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

const (
	// spareFor is how long a lease that came too late for its call is kept for the next.
	spareFor = time.Second
	// fleetAsks is about how many leases a whole fleet may be refused in a second.
	fleetAsks = 500
	// maxProbeWait is the longest that a call waits for Redis, at either end.
	maxProbeWait = 200 * time.Millisecond
)

// ProbeWait returns how long a call with so much time left may wait for Redis. A
// probe that has lost much of its deadline would fail, and blame the dependency.
func ProbeWait(left time.Duration) time.Duration { return min(maxProbeWait, left/20) }

// Probe is a call's right to run in Yellow. The zero Probe is a refusal.
type Probe struct {
	id uint64
	// epoch is the shared state's, or zero if the lease is of the pod's own state.
	epoch      uint64
	generation uint64
	startedAt  circuit.Instant
}

type claimPhase uint8

const (
	callWaits claimPhase = iota // a call is waiting for the lease
	spare                       // no call has it
	running
	ended // the call has ended, and it is not yet known whether its result counts
)

// claim is a lease of the shared state that the pod holds or has asked for.
type claim struct {
	id    uint64
	phase claimPhase
	// askedAt is zero until the request has gone out.
	askedAt circuit.Instant
	granted bool
	// A spare is given back at spareUntil. It is late if a call gave up waiting for it.
	spareUntil circuit.Instant
	late       bool
	result     circuit.ProbeResult
	endedAt    circuit.Instant
}

// probeVerdict is the end of a Yellow that has been decided, and has yet to be written.
type probeVerdict struct {
	config *circuit.Config
	probes circuit.Probes
	latest circuit.ProbeResult
}

// prober gets leases from Redis, and hands in the results of probes.
type prober struct {
	claims []*claim
	// unreported is whether Redis has yet to hear of a result or a freed lease.
	unreported bool
	// unused is ProbeReport.Unused of the next report.
	unused bool
	// results counts the pod's results in this Yellow, and counted those that Redis has.
	results, counted circuit.Probes
	// latest is the newest result that Redis has yet to add up, if there is one.
	latest   *circuit.ProbeResult
	verdict  *probeVerdict
	askAfter circuit.Instant
}

func (p *prober) beginEpoch() { *p = prober{askAfter: p.askAfter} }

// waiting returns new claims for the calls that are waiting for a lease.
func (p *prober) waiting() (claims []*claim) {
	for _, c := range p.claims {
		if c.phase == callWaits {
			claims = append(claims, &claim{id: c.id})
		}
	}
	return claims
}

func (p *prober) find(id uint64) *claim {
	if i := slices.IndexFunc(p.claims, func(c *claim) bool { return c.id == id }); i >= 0 {
		return p.claims[i]
	}
	return nil
}

// drop forgets the claims that match. The next report frees their leases.
func (p *prober) drop(match func(*claim) bool) {
	p.claims = slices.DeleteFunc(p.claims, func(c *claim) bool {
		if !match(c) {
			return false
		}
		p.unreported = p.unreported || c.askedAt != 0
		p.unused = p.unused || c.phase == spare && c.late
		return true
	})
}

// sendAgain follows a refused report.
func (p *prober) sendAgain() { p.unreported = true }

func (p *prober) hasRequest() bool {
	return slices.ContainsFunc(p.claims, func(c *claim) bool { return c.askedAt == 0 })
}

// stopAsking keeps calls from waiting for a Redis that has failed.
func (p *prober) stopAsking() {
	p.drop(func(c *claim) bool { return c.phase == callWaits || c.phase == spare })
	p.unused = false
}

func (p *prober) dropUnfinished() { p.drop(func(c *claim) bool { return c.phase != ended }) }

// handOver drops everything, since pods that probe alone will know better by the
// time Redis is back. It returns the probes that are still running.
func (p *prober) handOver() (ids []uint64) {
	for _, c := range p.claims {
		if c.phase == running {
			ids = append(ids, c.id)
		}
	}
	p.claims, p.latest, p.verdict, p.results = nil, nil, nil, p.counted
	return ids
}

func (p *prober) nextExpiry() circuit.Instant {
	next := circuit.Never
	for _, c := range p.claims {
		if c.phase == spare && c.granted {
			next = min(next, c.spareUntil)
		}
	}
	return next
}

func (m *Machine) expireSpares(now circuit.Instant) {
	if now >= m.prober.nextExpiry() {
		m.prober.drop(func(c *claim) bool { return c.phase == spare && c.granted && now >= c.spareUntil })
	}
}

// keepSpare keeps a lease for the next call, while most of its time is left.
func (m *Machine) keepSpare(c *claim, until circuit.Instant) {
	c.phase, c.spareUntil = spare, min(until, c.askedAt.Add(m.mirror.State.ProbeTimeout(m.config())/2))
}

func (p *prober) report(config *circuit.Config, now circuit.Instant) *ProbeReport {
	r := &ProbeReport{Slots: config.Recovery.ConcurrentProbes, Successes: p.results.Successes, Failures: p.results.Failures, Unused: p.unused}
	for _, c := range p.claims {
		if c.granted {
			r.Hold = append(r.Hold, c.id)
			continue
		}
		if r.Want = append(r.Want, c.id); c.askedAt == 0 {
			c.askedAt = now
		}
	}
	p.unreported, p.unused = false, false
	return r
}

// StartProbe is called for a call that meets a Probing gate. If it returns a Probe,
// the call waits while Waits says so, for at most ProbeWait, and then calls RunProbe.
func (m *Machine) StartProbe(now circuit.Instant) (Probe, bool) {
	m.advance(now)
	p, c, state := &m.prober, m.config(), m.governing(now)
	if !state.Probing(now) || m.resource.lock.Active(now) != nil {
		return Probe{}, false
	}
	probe := Probe{generation: m.local.generation}
	if state == &m.local.state {
		var free bool
		probe.id = m.newID()
		m.local.state, free = state.Acquire(c, probe.id, now)
		return probe, free
	}
	probe.epoch = state.Last.Epoch
	if i := slices.IndexFunc(p.claims, func(c *claim) bool { return c.phase == spare }); i >= 0 {
		p.claims[i].phase, probe.id = callWaits, p.claims[i].id
		return probe, true
	}
	p.drop(func(c *claim) bool {
		return c.phase == running && c.granted && !m.surelyHeld(c, now) && m.leaseExpired(c, now)
	})
	if m.link.state != up || p.verdict != nil || len(p.claims) >= c.Recovery.ConcurrentProbes ||
		now < max(p.askAfter, m.link.scriptAllowedAt()) || m.key != nil && m.key.parent.urgentKeyWait(now) > 0 ||
		m.root().reporter.totals.ManyNodes && state.Yields(c, m.settings.Node, now) {
		return Probe{}, false
	}
	probe.id = m.newID()
	p.claims = append(p.claims, &claim{id: probe.id})
	return probe, true
}

// surelyHeld reports whether no pod can yet have freed the claim's lease.
func (m *Machine) surelyHeld(c *claim, now circuit.Instant) bool {
	return c.granted && now.Sub(c.askedAt) < m.mirror.State.ProbeTimeout(m.config())
}

func (m *Machine) leaseExpired(c *claim, now circuit.Instant) bool {
	lease, _ := m.mirror.State.Probes.Find(c.id)
	return lease.Until <= now
}

// Waits reports whether a call should go on waiting for Redis: for its lease before
// it runs, and for the new color after it has ended.
func (m *Machine) Waits(probe Probe) bool {
	if !m.sharing() {
		return false
	}
	c := m.prober.find(probe.id)
	return c != nil && (c.phase == callWaits && !c.granted || c.phase == ended)
}

// RunProbe ends a call's wait for its lease, and reports whether the call runs. If
// the call no longer wants to, the lease is kept for the next.
func (m *Machine) RunProbe(now circuit.Instant, probe *Probe, wanted bool) bool {
	probe.startedAt = now
	if probe.epoch == 0 {
		if !wanted {
			m.local.state.Probes.Release(probe.id)
		}
		return wanted
	}
	p := &m.prober
	c := p.find(probe.id)
	if c == nil || m.resource.lock.Active(now) != nil {
		p.drop(func(other *claim) bool { return other == c })
		return false
	}
	// If the last lease came too late for its call and no other call came, calls are
	// too rare ever to meet one. This call then runs while its lease is on its way.
	rare := m.reporter.totals.Probes.Unused && len(p.claims) == 1 && len(m.mirror.State.Probes.Leases) == 0
	switch {
	case wanted && (c.granted || rare):
		c.phase, probe.epoch = running, m.mirror.State.Last.Epoch
		return true
	case c.granted:
		m.keepSpare(c, now.Add(spareFor))
	default:
		c.phase, c.late = spare, true
	}
	return false
}

// EndProbe takes in the result of a call that RunProbe let run.
func (m *Machine) EndProbe(now circuit.Instant, probe Probe, e Ending, meters Meters) {
	m.noteEnding(now, &e)
	m.readMeters(now, meters)
	m.local.called(now)
	m.reporter.changed(now)
	result := circuit.ProbeResult{
		Outcome: e.Outcome, Author: m.settings.Client, Node: m.settings.Node, LastFailure: e.Class, RetryAfter: e.RetryAfter,
		Latency: now.Sub(probe.startedAt), Offered: m.controller.rejectionRate(now),
	}
	if e.Slow && e.Outcome != circuit.Failure {
		result.Outcome, result.LastFailure = circuit.Failure, "slow call"
	}
	switch alone := m.link.state == solo || m.link.state == closed; {
	case probe.epoch != 0 && !alone:
		if probe.epoch == m.mirror.State.Last.Epoch {
			if result.Offered *= float64(max(1, m.reporter.totals.Pods)); m.key != nil {
				result.Offered = 0 // each pod ramps a key up by itself
			}
			m.endSharedProbe(now, probe.id, result)
		}
	case probe.generation == m.local.generation:
		m.enter(now, &e)
		m.moveLocal(m.local.state.Finish(m.config(), probe.id, result, m.clock.moment(now)), now)
	default:
		m.local.state.Probes.Release(probe.id)
	}
}

func (m *Machine) endSharedProbe(now circuit.Instant, id uint64, result circuit.ProbeResult) {
	p := &m.prober
	c := p.find(id)
	if c == nil { // its lease has run out
		if result.Outcome != circuit.Success {
			return
		}
		c = &claim{id: id, granted: true}
		p.claims = append(p.claims, c)
	}
	c.phase, c.result, c.endedAt = ended, result, now
	if result.Outcome != circuit.Failure || m.surelyHeld(c, now) {
		m.countResult(now, c)
	} else {
		p.unreported = true // the reply will tell whether another probe has its slot
	}
}

// countResult concludes the Yellow if the result is enough for that, and otherwise
// has Redis add it up.
func (m *Machine) countResult(now circuit.Instant, c *claim) {
	p, result := &m.prober, c.result
	known := m.mirror.State.Probes
	known.Successes += p.results.Successes - p.counted.Successes
	known.Failures += p.results.Failures - p.counted.Failures
	if known.Add(result.Outcome); m.conclude(known, result) {
		c.askedAt = max(c.askedAt, 1) // it keeps its slot until the swap, and needs no request
		return
	}
	if p.results.Add(result.Outcome); result.Outcome != circuit.Ignored {
		p.latest, p.unreported = &result, true
	}
	if result.Outcome == circuit.Success && m.surelyHeld(c, now) {
		c.late = false
		m.keepSpare(c, now.Add(m.pace())) // more good probes are needed, and it saves asking
	} else {
		p.drop(func(other *claim) bool { return other == c })
	}
}

func (m *Machine) conclude(probes circuit.Probes, latest circuit.ProbeResult) bool {
	state := m.mirror.State
	state.Probes = probes
	_, decided := state.Conclude(m.config(), latest, circuit.Moment{})
	if decided && m.prober.verdict == nil {
		m.prober.verdict = &probeVerdict{m.config(), probes, latest}
	}
	return decided
}

// probesReported compares the claims with the leases that Redis has, after a report.
func (m *Machine) probesReported(now circuit.Instant, sent *ProbeReport, current bool) {
	p, stored := &m.prober, &m.mirror.State.Probes
	if sent == nil || !current {
		p.stopAsking()
		return
	}
	p.counted = circuit.Probes{Successes: sent.Successes, Failures: sent.Failures}
	if p.latest != nil {
		if m.conclude(*stored, *p.latest); p.counted.Successes+p.counted.Failures == p.results.Successes+p.results.Failures {
			p.latest = nil
		}
	}
	for _, c := range slices.Clone(p.claims) {
		_, leased := stored.Find(c.id)
		switch {
		case c.askedAt == 0 || p.verdict != nil:
		case !leased:
			if !c.granted {
				gap := max(m.pace(), time.Duration(m.reporter.totals.Pods)*time.Second/fleetAsks)
				p.askAfter = now.Add(scale(gap, 0.5+m.chance()))
			}
			p.claims = slices.DeleteFunc(p.claims, func(other *claim) bool { return other == c })
		case c.phase == ended && (!c.granted || c.endedAt <= m.link.sentAt):
			c.granted = true
			m.countResult(now, c)
		case !c.granted:
			if c.granted = true; c.phase == spare {
				m.keepSpare(c, now.Add(spareFor))
			}
		}
	}
}
