package breaker

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// Breaker is one traffic light. It is safe for concurrent use.
//
// A call reads only the gate, which is immutable, and a plain success only adds to
// an atomic counter. Every decision is made by a state machine, which is told of
// events between enter and leave, under one mutex that is never held across I/O or
// the user's code. leave carries out what the machine then asks for. One timer
// wakes the breaker for its next deadline; it has no goroutine.
type Breaker struct {
	gate    atomic.Pointer[gate]
	nesting nesting
	// awake is whether the timer will read the counters without being asked.
	awake atomic.Bool
	// tickets numbers the calls that meet a gate which admits only a share of them.
	tickets atomic.Uint64
	meters  meters

	client  *Client
	name    store.Name
	label   string
	options options
	// classifierPanicked is whether that has been logged.
	classifierPanicked atomic.Bool
	rules              *ruleRunner // nil unless the program has trip rules of its own
	// fetched is closed by the first reply from Redis, or the first error.
	fetched     chan struct{}
	markFetched sync.Once

	mu sync.Mutex
	// machine is nil while it is packed, which it may be from leave until the next lock.
	machine *protocol.Machine
	packed  *protocol.Packed
	tally   *tally
	timer   *time.Timer
	timerAt circuit.Instant
	// replied is closed by the next news from Redis. It is nil unless a probe waits for that.
	replied chan struct{}
}

func newBreaker(c *Client, name store.Name, opts []Option) (*Breaker, error) {
	b := &Breaker{client: c, name: name, label: name.String(), fetched: make(chan struct{}), timerAt: circuit.Never}
	b.nesting.word.Store(firstMarks)
	fallback, err := b.options.apply(opts)
	if err != nil {
		return nil, fmt.Errorf("breaker: %s: %w", name, err)
	}
	if len(b.options.tripRules) > 0 {
		b.rules = newRuleRunner(b)
	}
	b.tickets.Store(rand.Uint64())
	b.machine = protocol.New(protocol.Settings{Identity: &c.identity, Fallback: &fallback, CustomRules: b.rules != nil, Seed: rand.Uint64()}, c.clock.Moment())
	return b, nil
}

// start gives the breaker its first gate, and sends its first request.
func (b *Breaker) start(wide bool) {
	b.tally = newTally(b, 0, wide)
	b.timer = time.AfterFunc(time.Hour, b.tick)
	b.timer.Stop()
	b.leave(b.enter())
}

// Name returns the breaker's name as "namespace/name".
func (b *Breaker) Name() string { return b.label }

// Color returns the color that calls meet now. In Observe mode it is the color
// that they would meet.
func (b *Breaker) Color() Color {
	if color := b.gate.Load().Color; color != Red {
		return color
	}
	b.leave(b.enter()) // the cool-off may have ended a moment before its timer
	return b.gate.Load().Color
}

// AdmittedPercent returns the share of calls that run now, probes aside: 100 in
// Green, 0 while tripped, and in between while ramping up or shedding.
func (b *Breaker) AdmittedPercent() int { return circuit.Percent(b.gate.Load().Share) }

// lock locks the breaker, and makes its machine ready for use.
func (b *Breaker) lock() {
	b.mu.Lock()
	if b.packed != nil {
		b.machine, b.packed = b.packed.Unpack(), nil
	}
}

// enter locks the breaker, tells the machine of the new successes, and returns the time.
func (b *Breaker) enter() circuit.Instant {
	b.lock()
	n, newest := b.tally.drain(b.client.pulse)
	now := b.client.clock.Now()
	if n > 0 {
		b.meters.successes += n
		b.machine.Succeeded(int64(n), min(newest, now))
	}
	return now
}

// leave carries out the machine's effects, and unlocks the breaker. It returns the
// gate as it then stood.
func (b *Breaker) leave(now circuit.Instant) *gate {
	effects := b.machine.Effects(now)
	g := b.setGate(&effects.Gate, now)
	for _, t := range effects.Transitions {
		b.announce(&t)
	}
	for _, n := range effects.Notices {
		b.client.fleet.notice(b, &n)
	}
	if effects.Send != protocol.Nothing {
		b.client.fleet.lanes[effects.Send].push(b)
	}
	var answered <-chan struct{}
	for _, q := range effects.Questions {
		if done := b.rules.ask(q, publicMetadata(b.machine.Metadata(now))); q.AboutPod() {
			answered = done
		}
	}
	b.setTimer(min(effects.WakeAt, g.lastStretchAt()), effects.Idle, now)
	if effects.AtRest {
		b.machine, b.packed = nil, b.machine.Pack()
	}
	b.mu.Unlock()
	if answered != nil {
		b.rules.wait(answered)
	}
	return g
}

// handle gives the machine news from Redis or from the Client.
func (b *Breaker) handle(event func(*protocol.Machine, circuit.Instant)) {
	now := b.enter()
	event(b.machine, now)
	b.wakeProbes()
	b.leave(now)
}

func (b *Breaker) closed() bool {
	b.lock()
	defer b.mu.Unlock()
	return b.machine.Closed()
}

// tick runs when the timer fires.
func (b *Breaker) tick() {
	b.enter()
	b.timerAt = circuit.Never
	now := b.client.clock.Moment()
	b.machine.Tick(now, b.readMeters())
	b.leave(now.Mono)
}

// wake fires the timer after a quiet spell. It takes no lock of the breaker's.
func (b *Breaker) wake() {
	if !b.awake.Load() && b.awake.CompareAndSwap(false, true) {
		b.hurry()
	}
}

// hurry fires the timer now. A setTimer at the same moment may undo that, so it
// checks afterwards for whatever it must not miss.
func (b *Breaker) hurry() {
	if !b.client.clock.IsManual() {
		b.timer.Reset(0)
	}
}

// setTimer has the timer fire no later than at. An idle breaker is woken by its next call.
func (b *Breaker) setTimer(at circuit.Instant, idle bool, now circuit.Instant) {
	if b.client.clock.IsManual() {
		return // time moves only when the test says so
	}
	if b.awake.Load() == idle {
		b.awake.Store(!idle)
	}
	if at < b.timerAt { // firing early does no harm
		b.timerAt = at
		b.timer.Reset(max(0, min(at.Sub(now), time.Hour)))
	}
	// A call may have found the breaker still awake, or had its wake undone just now.
	if idle && b.tally.unseen() {
		b.awake.Store(true)
		b.timer.Reset(0)
	}
}
