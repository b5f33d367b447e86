package breaker

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
	"github.com/signalbox-dev/signalbox/pkg/internal/pulse"
)

// Breaker is one traffic light. It is safe for concurrent use.
//
// A call reads only the gate, which is immutable, and a plain success only adds to
// an atomic counter. Every decision is made by a state machine, which is told of
// events between enter and leave, under one mutex that is never held across I/O or
// the user's code. leave carries out what the machine then asks for. One timer
// wakes the breaker for its next deadline; it has no goroutine.
//
// Each of a breaker's keys is a Breaker too, so every byte here counts.
type Breaker struct {
	gate atomic.Pointer[gate]
	*family
	// awake is whether the timer will read the counters without being asked.
	awake atomic.Bool
	// counts is nil for a key until it has had more than successes.
	counts atomic.Pointer[meters]

	// Under the lock:
	successes uint64
	tally     *tally
	*engine   // nil while a key is healthy

	// The rest are a key's. It is listed while it is in keyring.called, before next.
	key             string
	next            *Breaker
	listed, evicted atomic.Bool
	// Under the lock, while it is healthy: its successes, the second in which it was last
	// called, and the calls that have started since one succeeded.
	history circuit.Successes
	usedAt  int32
	stuck   uint32
}

// family is what a breaker shares with its keys.
type family struct {
	nesting nesting
	root    *Breaker
	// keys is set, once, under the lock. used is the same once the program has called For.
	keys *keyring
	used atomic.Pointer[keyring]

	pulseHandle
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
}

// pulseHandle keeps the embedded field's name out of the API.
type pulseHandle = pulse.Handle

// engine is a breaker's state machine, and what runs it.
type engine struct {
	// machine is nil while it is packed, which it may be from leave until the next enter.
	machine *protocol.Machine
	packed  *protocol.Packed
	timer   *time.Timer
	timerAt circuit.Instant
	// replied is closed by the next news from Redis. It is nil unless a probe waits for that.
	replied chan struct{}
	// A key is counted in keyring.machines if it is admitted, and in keyring.watched unless watchedSince is zero.
	admitted     bool
	watchedSince circuit.Instant
}

func newBreaker(c *Client, name store.Name, opts []Option) (*Breaker, error) {
	f := &family{pulseHandle: c.pulse.Handle(), client: c, name: name, label: name.String(), fetched: make(chan struct{})}
	f.nesting.word.Store(firstMarks)
	fallback, err := f.options.apply(opts)
	if err != nil {
		return nil, fmt.Errorf("breaker: %s: %w", name, err)
	}
	if len(f.options.tripRules) > 0 {
		f.rules = newRuleRunner(c)
	}
	machine := protocol.New(protocol.Settings{Identity: &c.identity, Fallback: &fallback, CustomRules: f.rules != nil, Seed: rand.Uint64()}, c.clock.Moment())
	f.root = &Breaker{family: f, engine: &engine{machine: machine, timerAt: circuit.Never}}
	return f.root, nil
}

// start gives the breaker its first gate, and sends its first request.
func (b *Breaker) start(wide bool) {
	b.tally, b.timer = newTally(b, 0, wide), stopwatch.StoppedTimer(b.tick)
	b.leave(b.enter())
}

// Name returns the breaker's name as "namespace/name". A key has its parent's.
func (b *Breaker) Name() string { return b.label }

// Color returns the color that calls meet now. In Observe mode it is the color
// that they would meet.
func (b *Breaker) Color() Color {
	g := b.currentGate()
	if b = g.tally.breaker; g.Color != Red || b.client.clock.Now() < g.RetryAt {
		return g.Color
	}
	return b.leave(b.enter()).Color // the cool-off may have ended a moment before its timer
}

// AdmittedPercent returns the share of calls that run now, probes aside: 100 in
// Green, 0 while tripped, and in between while ramping up or shedding.
func (b *Breaker) AdmittedPercent() int { return circuit.Percent(b.currentGate().Share) }

// enter locks the breaker, makes its machine ready for an event, and returns the time.
func (b *Breaker) enter() circuit.Instant {
	b.mu.Lock()
	return b.catchUp()
}

// catchUp is enter with the lock held. It tells the machine of the new successes.
func (b *Breaker) catchUp() circuit.Instant {
	if b.engine == nil {
		b.keys.giveMachine(b, b.client.clock.Now())
	}
	b.unpack()
	n, newest := b.tally.drain(b.client.pulse)
	now := b.client.clock.Now()
	if b.keys != nil {
		b.keys.tellSuccesses(now)
	}
	if b.isKey() {
		b.machine.Follow(now)
	}
	if n > 0 {
		b.countSuccesses(n)
		b.machine.Succeeded(int64(n), min(newest, now))
	}
	return now
}

func (b *Breaker) pack() { b.machine, b.packed = nil, b.machine.Pack() }

func (b *Breaker) unpack() {
	if b.packed == nil {
		return
	}
	if b.machine, b.packed = b.packed.Unpack(), nil; b.isKey() {
		b.keys.noteUnpacked(b)
	}
}

// leave carries out the machine's effects, and unlocks the breaker. It returns the
// gate as it then stood.
func (b *Breaker) leave(now circuit.Instant) *gate {
	answered := b.apply(now)
	g := b.gate.Load()
	b.mu.Unlock()
	if answered != nil {
		b.rules.wait(answered)
	}
	return g
}

// apply is leave without the unlocking. If a call should wait for the program's trip
// rules, it returns what to wait on.
func (b *Breaker) apply(now circuit.Instant) (answered <-chan struct{}) {
	if b.isKey() && b.keys.refuseMachine(b, now) {
		return nil
	}
	effects := b.machine.Effects(now)
	dropped := b.isKey() && b.keys.dropIfHealthy(b, now)
	if !dropped {
		b.setGate(&effects.Gate, now)
	}
	for _, t := range effects.Transitions {
		b.announce(&t, now)
	}
	for _, n := range effects.Notices {
		b.client.fleet.notice(b, &n)
	}
	if dropped {
		return nil
	}
	if effects.Send != protocol.Nothing {
		b.client.fleet.lanes[effects.Send].push(b)
	}
	for _, q := range effects.Questions {
		if done := b.rules.ask(b, q, publicMetadata(b.machine.Metadata(now))); q.AboutPod() {
			answered = done
		}
	}
	if effects.KeyTerms != 0 {
		b.followKeys(&effects, now)
	}
	b.setTimer(min(effects.WakeAt, b.gate.Load().lastStretchAt()), effects.Idle, now)
	if effects.AtRest {
		b.pack()
	}
	return answered
}

// handle gives the machine news from Redis or from the Client.
func (b *Breaker) handle(event func(*protocol.Machine, circuit.Instant)) {
	now := b.enter()
	event(b.machine, now)
	b.wakeProbes()
	b.leave(now)
}

func (b *Breaker) closed() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.engine == nil {
		return true
	}
	b.unpack()
	return b.machine.Closed()
}

// tick runs when the timer fires.
func (b *Breaker) tick() {
	b.mu.Lock()
	b.leave(b.look())
}

// look is catchUp, and also has the machine read the meters.
func (b *Breaker) look() circuit.Instant {
	b.catchUp()
	b.timerAt = circuit.Never
	now := b.client.clock.Moment()
	if b.machine.Tick(now, b.readMeters()); b.isKey() {
		b.root.wake() // it reports the calls that its keys reject
	}
	return now.Mono
}

// wake has the counters read after a quiet spell. It takes no lock of the breaker's.
func (b *Breaker) wake() {
	if !b.awake.Load() && !b.listed.Load() {
		b.wakeSlowly()
	}
}

func (b *Breaker) wakeSlowly() {
	if b.isKey() {
		b.keys.noteCall(b)
	} else if b.awake.CompareAndSwap(false, true) {
		b.hurry()
	}
}

// hurry fires the timer now. A setTimer at the same moment may undo that, so it
// checks afterwards for whatever it must not miss.
func (b *Breaker) hurry() {
	if !b.client.clock.IsManual() && !b.isKey() {
		b.timer.Reset(0)
	}
}

// setTimer has the timer fire no later than at. An idle breaker is woken by its next call.
func (b *Breaker) setTimer(at circuit.Instant, idle bool, now circuit.Instant) {
	if b.client.clock.IsManual() {
		return // time moves only when the test says so
	}
	if b.timer == nil {
		b.timer = stopwatch.StoppedTimer(b.tick)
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
