package breaker

import (
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/store"
)

// Breaker is one traffic light. It is safe for concurrent use.
//
// It runs two copies of one state machine. Its own judges this process's calls in
// their exact order and needs nothing else. The shared one lives in Redis, and
// is mirrored here. While the shared one is tripped it governs; otherwise, or
// when Redis falls silent, the own one does. A lock lies on top of both.
//
// A call reads only the gate, an immutable summary of all that, and a plain
// success only adds to an atomic tally. Everything else happens between enter
// and leave, under one mutex that is never held across I/O or a callback. leave
// then rebuilds the gate and starts whatever background work has become due, so
// the code in between only changes facts. One timer wakes the breaker for its
// next deadline; it has no goroutine.
type Breaker struct {
	gate atomic.Pointer[gate]
	// watched is whether the timer will look at the tally without being asked.
	watched atomic.Bool
	// late counts the successes of calls that began before a transition.
	late    atomic.Uint64
	ignored atomic.Uint64

	client  *Client
	name    store.Name
	label   string
	options options
	timer   *time.Timer

	mu     sync.Mutex
	config *Config // the resource's, or else the options'
	rules  circuit.Rules
	hold   circuit.Hold
	muted  bool // under a Green lock

	own          circuit.State
	ownTrippedAt circuit.Instant
	ledger       circuit.Ledger
	tally        *tally
	lastFailure  string

	successes, failures     uint64
	rejected, wouldBeDenied *stripes // made with the first gate that needs them

	timerAt, lookAt circuit.Instant
	sawCalls        bool // since the last look
	wide            bool // whether each new tally gets stripes at once

	announcer
	link
}

// A rule's name becomes a condition's reason, so it must be a valid one.
var ruleName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,63}$`)

func newBreaker(c *Client, name store.Name, opts []Option) (*Breaker, error) {
	b := &Breaker{client: c, name: name, label: name.String(), timerAt: circuit.Never, link: newLink()}
	for _, opt := range opts {
		opt(&b.options)
	}
	var err error
	b.options.config, err = b.options.config.Resolve()
	for _, rule := range b.options.tripRules {
		if !ruleName.MatchString(rule.name) {
			err = errors.Join(err, fmt.Errorf("trip rule %.80q needs a name like ErrorBudget: up to 64 letters and digits", rule.name))
		}
	}
	if err != nil {
		return nil, err
	}
	b.configure(&b.options.config)
	b.tally, b.wide = newTally(b), len(c.all) < bornWide
	b.timer = time.AfterFunc(time.Hour, b.tick)
	b.timer.Stop()
	b.refresh(c.watch.Now())
	return b, nil
}

func (b *Breaker) configure(config *Config) {
	b.config, b.rules = config, config.Trip.Rules()
	for _, rule := range b.options.tripRules {
		b.rules = append(b.rules, circuit.CustomRule(rule.name, func(counts Counts) (met bool) {
			defer b.client.survive("trip rule")
			m := b.metadata(b.client.watch.Now())
			m.Counts = counts
			return rule.met(m)
		}))
	}
}

// Name returns the breaker's name as "namespace/name".
func (b *Breaker) Name() string { return b.label }

// Color returns the color that calls meet now. In Observe mode it is the color
// that they would meet.
func (b *Breaker) Color() Color {
	if color := b.gate.Load().color; color != Red {
		return color
	}
	b.leave(b.enter()) // the cool-off may have ended a moment before its timer
	return b.gate.Load().color
}

// enter locks the breaker, enters the tally's new successes in the ledger, and
// returns the time.
func (b *Breaker) enter() circuit.Instant {
	b.mu.Lock()
	n, newest := b.tally.drain(b.client.pulse)
	now := b.client.watch.Now()
	if n > 0 {
		b.successes += n
		b.count(Success, int64(n), false, min(newest, now))
	}
	return now
}

// leave acts on whatever has changed since enter, and unlocks the breaker.
func (b *Breaker) leave(now circuit.Instant) {
	defer b.mu.Unlock()
	b.refresh(now)
	if b.client.fleet != nil && !b.detached {
		b.startWrite(now)
		b.startSync(now)
	}
	b.arm(now)
}

// count enters n calls in this process's counts, and in those that it owes the pool.
func (b *Breaker) count(outcome Outcome, n int64, slow bool, at circuit.Instant) {
	var calls Counts
	if outcome == Success {
		b.ledger.Succeed(b.config, n, at)
		calls.Successes = n
	} else {
		b.ledger.Fail(b.config, at)
		calls.Failures, calls.ConsecutiveFailures = 1, 1
	}
	if slow {
		b.ledger.Slow(b.config, at)
		calls.SlowCalls = 1
	}
	b.sawCalls = true
	b.owe(calls, at)
}

// judgeOwn trips this process by itself if its own calls meet a rule.
func (b *Breaker) judgeOwn(now circuit.Instant) {
	if b.muted || b.own.Tripped() {
		return
	}
	counts := b.ledger.Counts(b.config, now)
	if rule, met := b.rules.Met(counts); met {
		cause := circuit.Cause{Rule: rule, Counts: counts, LastFailure: b.lastFailure}
		own, _ := b.own.Trip(b.config, cause, b.client.id, b.moment(now))
		b.moveOwn(own, now)
	}
}

// moveOwn takes a step of the own state machine.
func (b *Breaker) moveOwn(own circuit.State, now circuit.Instant) {
	was := b.own
	b.own = own
	if own.Last.Epoch == was.Last.Epoch {
		return
	}
	b.retireTally()
	b.step = step{Transition: own.Last}
	switch {
	case !own.Tripped():
		b.ledger.Clear()
	case !was.Tripped():
		b.ownTrippedAt = now
	}
	b.reportOwnTransition(own.Tripped(), own.Tripped() != was.Tripped(), now)
}

// forgetCalls drops every count, and the results of the calls under way.
func (b *Breaker) forgetCalls() {
	b.retireTally()
	b.ledger.Clear()
	b.forgetPool()
}

// retireTally makes sure that no call already under way is counted.
func (b *Breaker) retireTally() {
	b.tally.retire()
	n, _ := b.tally.drain(b.client.pulse)
	b.successes += n
	b.tally = newTally(b)
}

// moment names now by Redis's clock, once that has been heard.
func (b *Breaker) moment(now circuit.Instant) circuit.Moment {
	if remote, ok := b.redisClock.Remote(b.client.watch.Time(now)); ok {
		return circuit.Moment{Watch: now, Wall: remote.Midpoint().Truncate(time.Millisecond)}
	}
	return circuit.Moment{Watch: now, Wall: b.client.wall().Round(0)}
}
