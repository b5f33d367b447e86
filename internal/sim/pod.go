package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// Call is one call, from its arrival at a breaker to its end.
type Call struct {
	// Deadline is when its caller gives up, or zero.
	Deadline time.Duration
	// Decided is told whether it runs. If it does, whoever runs it must call End.
	Decided func(runs bool)
	// End is set before Decided is called.
	End func(protocol.Ending)
}

// process is what a pod's breaker shares with its keys.
type process struct {
	protocol.Identity
	link

	world *World
	alive bool
	// opened is whether calls may use the breaker: it has been fetched, or waited for
	// long enough, and the pod is not closing.
	opened, closing bool
	// offset is the stopwatch's reading at time zero.
	offset      circuit.Instant
	pausedUntil time.Duration
}

// Pod does for a protocol.Machine what package breaker does, in virtual time.
type Pod struct {
	*process
	podKeys
	// Scripts counts those that the pod has had Redis run.
	Scripts int

	machine *protocol.Machine
	gate    protocol.Gate
	// generation follows the gate's, but does not start again when a key is healthy.
	generation uint64
	meters     protocol.Meters
	tickets    uint64
	// successes are those that the machine has yet to be told of.
	successes   int64
	lastSuccess circuit.Instant
	idle        bool
	timerAt     circuit.Instant
	waiters     []*waiter
}

// waiter is a call that waits for its lease.
type waiter struct {
	call  *Call
	probe protocol.Probe
}

// AddPod starts a pod at a distance from Redis. With no distance it runs in memory.
func (w *World) AddPod(node, workload string, distance time.Duration) *Pod {
	p := &Pod{timerAt: circuit.Never, tickets: w.random.Uint64(), process: &process{
		Identity: protocol.Identity{Client: fmt.Sprint("pod-", len(w.Pods)), Node: node, Workload: workload, InMemory: distance == 0},
		link:     link{Distance: distance}, world: w, alive: true,
		offset: circuit.Instant(time.Hour + between(w.random, time.Second, 1000*time.Hour)),
	}}
	p.machine = protocol.New(protocol.Settings{Identity: &p.Identity, Fallback: &w.spec().Config, Seed: w.random.Uint64()}, p.moment())
	called := p
	if w.key != nil {
		called = p.For(w.key.Name)
	}
	w.Pods = append(w.Pods, called)
	w.countSubscribers()
	p.handle(func(circuit.Instant) {})
	if p.at(w.Now()+time.Second, p.open); p.InMemory {
		p.open()
	}
	return called
}

func (p *Pod) open() {
	p.opened = !p.closing
	p.root().machine.Open()
}

func (p *Pod) stopwatch() circuit.Instant { return p.offset.Add(p.world.Now()) }

// moment has a wall time that is off by up to 1,000 hours, which must change nothing.
func (p *Pod) moment() circuit.Moment {
	return circuit.Moment{Mono: p.stopwatch(), Wall: origin.Add(time.Duration(p.stopwatch()))}
}

// at schedules something in the pod's process, which may be paused or dead by then.
func (p *Pod) at(at time.Duration, run func()) {
	p.world.At(at, func() { p.do(run) })
}

func (p *Pod) do(run func()) {
	switch {
	case p.world.Now() < p.pausedUntil:
		p.at(p.pausedUntil, run)
	case p.alive:
		run()
	}
}

// Pause stops the process for a while, as a long garbage collection would.
func (p *Pod) Pause(d time.Duration) { p.pausedUntil = max(p.pausedUntil, p.world.Now()+d) }

// Close ends the process in good order.
func (p *Pod) Close() {
	p.do(func() {
		p.opened, p.closing = false, true
		for _, each := range append(slices.Clone(p.root().keys), p.root()) {
			each.handle(func(now circuit.Instant) { each.machine.Close(now) })
		}
		p.at(p.world.Now()+min(time.Second, 8*p.Distance), p.Kill)
	})
}

// Kill ends the process with no word to Redis.
func (p *Pod) Kill() {
	p.alive = false
	p.world.countSubscribers()
}

// handle gives the machine an event, and carries out its effects.
func (p *Pod) handle(event func(now circuit.Instant)) {
	w, now := p.world, p.enter()
	event(now)
	effects := p.machine.Effects(now)
	if effects.Gate.Generation != p.gate.Generation {
		p.generation++
	}
	p.gate, p.idle = effects.Gate, effects.Idle
	for _, t := range effects.Transitions {
		if w.Trace != nil && (t.Author || !t.Shared) {
			w.tracef("%s on %s %s: %v to %v, %s %s, shared: %v", p.Client, p.Node, p.name, t.From, t.To, t.Reason, t.Rule, t.Shared)
		}
		if w.watcher != nil && (p.parent != nil) == (w.key != nil) {
			w.watcher.told(p, t)
		}
	}
	if effects.Send != protocol.Nothing {
		p.at(w.Now(), p.send)
	}
	if at := max(effects.WakeAt, now+1); at < p.timerAt {
		p.timerAt = at
		p.at(w.Now()+at.Sub(now), func() {
			if p.timerAt == at {
				p.tick()
			}
		})
	}
	if i := slices.IndexFunc(p.waiters, func(w *waiter) bool { return !p.machine.Waits(w.probe) }); i >= 0 {
		p.stopWaiting(p.waiters[i])
	} else if p.parent != nil {
		p.leaveKey(now)
	}
	if effects.KeyTerms != 0 {
		p.followKeys(&effects)
	}
}

func (p *Pod) enter() circuit.Instant {
	if p.parent != nil {
		p.enterKey(p.stopwatch())
	} else if p.byName != nil {
		p.tellKeySuccesses(p.stopwatch())
	}
	if p.successes > 0 {
		p.machine.Succeeded(p.successes, p.lastSuccess)
		p.successes = 0
	}
	return p.stopwatch()
}

func (p *Pod) tick() {
	p.timerAt = circuit.Never
	p.handle(func(circuit.Instant) { p.machine.Tick(p.moment(), p.meters) })
}

func (p *Pod) wake() {
	if p.idle || p.machine == nil {
		p.tick()
	}
}

// Admit puts a call through the breaker.
func (p *Pod) Admit(call *Call) {
	if p.world.Now() < p.pausedUntil {
		p.at(p.pausedUntil, func() { p.Admit(call) })
		return
	}
	if !p.gate.Probing {
		p.admit(call)
		return
	}
	waiting := &waiter{call: call}
	var ok bool
	if p.handle(func(now circuit.Instant) { waiting.probe, ok = p.machine.StartProbe(now) }); !ok {
		p.admit(call)
		return
	}
	left := circuit.MaxDuration
	if call.Deadline != 0 {
		left = call.Deadline - p.world.Now()
	}
	p.waiters = append(p.waiters, waiting)
	if p.enter(); !p.machine.Waits(waiting.probe) {
		left = 0
	}
	p.at(p.world.Now()+protocol.ProbeWait(left), func() { p.stopWaiting(waiting) })
}

func (p *Pod) stopWaiting(waiting *waiter) {
	i := slices.Index(p.waiters, waiting)
	if i < 0 {
		return
	}
	p.waiters = slices.Delete(p.waiters, i, i+1)
	p.enter()
	leased, runs := !p.machine.Waits(waiting.probe), false
	if p.handle(func(now circuit.Instant) { runs = p.machine.RunProbe(now, &waiting.probe, true) }); !runs {
		p.admit(waiting.call)
		return
	}
	watched := p.world.watcher.probeStarted(p, leased)
	waiting.call.End = func(e protocol.Ending) {
		p.do(func() {
			p.meters.Ended++
			p.keyEnded(e.Outcome)
			watched(e.Outcome)
			p.handle(func(now circuit.Instant) { p.machine.EndProbe(now, waiting.probe, e, p.meters) })
		})
	}
	waiting.call.Decided(true)
}

// admit decides a call that is no probe.
func (p *Pod) admit(call *Call) {
	g, m, began := &p.gate, &p.meters, p.world.Now()
	if p.tickets++; g.Share < 1 && !circuit.Admits(p.tickets, g.Share) {
		if m.Rejected++; p.parent != nil {
			p.parent.meters.Keys.Rejected++
			p.wake()
			p.parent.wake()
		}
		call.Decided(false)
		return
	}
	generation, measured := p.generation, g.Measured
	if measured {
		if m.Started, m.Timed = m.Started+1, m.Timed+1; call.Deadline != 0 {
			m.Deadline = circuit.Durations{N: m.Deadline.N + 1, LogSum: m.Deadline.LogSum + circuit.LogSeconds(call.Deadline-began)}
		}
		p.wake()
	}
	call.End = func(e protocol.Ending) {
		if p.world.Now() < p.pausedUntil || !p.alive {
			p.do(func() { p.end(e, generation, measured, began) })
		} else {
			p.end(e, generation, measured, began)
		}
	}
	call.Decided(true)
}

func (p *Pod) end(e protocol.Ending, generation uint64, measured bool, began time.Duration) {
	p.keyEnded(e.Outcome)
	m, counts := &p.meters, generation == p.generation
	if generation = p.gate.Generation; !counts {
		generation++
	}
	if m.Ended++; counts && p.world.watcher != nil {
		p.world.watcher.ended(p, e.Outcome)
	}
	if measured && counts && e.Outcome == circuit.Success {
		m.Latency = circuit.Durations{N: m.Latency.N + 1, LogSum: m.Latency.LogSum + circuit.LogSeconds(p.world.Now()-began)}
	}
	switch {
	case e.Outcome == circuit.Ignored:
		m.Ignored++
	case e.Outcome == circuit.Success && !p.gate.Exact:
		if counts {
			p.successes, p.lastSuccess = p.successes+1, p.stopwatch()
			p.wake()
		}
	default:
		if now := p.enter(); p.machine.Ended(now, generation, e) || p.timerAt == circuit.Never {
			p.handle(func(circuit.Instant) {})
		}
	}
}

// Color returns the color that calls meet.
func (p *Pod) Color() circuit.Color { return p.gate.Color }
