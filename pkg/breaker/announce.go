package breaker

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// maxBacklog is how many callbacks or log lines may wait behind a slow one.
const maxBacklog = 100_000

// Reason says why a color changed.
type Reason string

// The reasons for a Transition.
const (
	ReasonTripped        = Reason(circuit.Tripped)
	ReasonCoolOffEnded   = Reason("CoolOffEnded")
	ReasonRecoveryFailed = Reason(circuit.RecoveryFailed)
	ReasonRecovered      = Reason(circuit.Recovered)
	ReasonReset          = Reason(circuit.Reset)
	ReasonLocked         = Reason("Locked")
	ReasonUnlocked       = Reason("Unlocked")
	ReasonDeleted        = Reason("Deleted")  // the resource was deleted
	ReasonRejoined       = Reason("Rejoined") // Redis is back, and the fleet has another color
)

// Transition is a change of color, as one process saw it.
type Transition struct {
	// Name is the breaker's, as "namespace/name".
	Name     string
	From, To Color
	Reason   Reason
	// Rule is the rule that tripped, when the Reason is a trip or its recovery.
	Rule string
	// Counts are the calls that caused a trip, or the probes that ended a Yellow.
	Counts Counts
	// Shared is true if the whole fleet changed, and false if only this process did.
	Shared bool
	// Author is true if this process made the change. A shared trip or recovery
	// has one author in the fleet; time passing and people's acts have none.
	Author bool
}

// step is the move of a state machine that the next gate will show.
type step struct {
	circuit.Transition
	shared bool
}

// announcer is the part of a Breaker that turns new gates into Transitions.
type announcer struct {
	// visible is false until the breaker has been handed out.
	visible bool
	step    step
	// held is this process's own trip, kept back until it is known whether the
	// fleet trips with it. That one change of color is then told once, with its
	// true author.
	held   *Transition
	heldAt circuit.Instant
}

// announce tells of the change from one gate to the next, if there is one.
func (b *Breaker) announce(old, g *gate, now circuit.Instant) {
	if !b.visible {
		return
	}
	s := &b.step
	t := Transition{Name: b.label, From: old.color, To: g.color, Shared: true}
	switch {
	case g.lock != nil:
		t.Reason = ReasonLocked
	case s.Kind == circuit.Kind(ReasonDeleted):
		t.Reason = ReasonDeleted
	case old.lock != nil:
		t.Reason = ReasonUnlocked
	case s.Kind != "":
		if old.color == Red && s.Kind.Probed() { // the probe's result outran our timer
			b.tell(Transition{Name: b.label, From: Red, To: Yellow, Reason: ReasonCoolOffEnded, Shared: s.shared})
			t.From = Yellow
		}
		t.Reason, t.Rule, t.Counts = Reason(s.Kind), s.Cause.Rule, s.Cause.Counts
		t.Shared, t.Author = s.shared, s.Author == b.client.id
	case old.color == Red && g.color == Yellow:
		t.Reason, t.Shared = ReasonCoolOffEnded, g.shared
	default:
		t.Reason, t.Shared = ReasonRejoined, false
	}
	switch {
	case t.From != t.To && t.Reason == ReasonTripped && !t.Shared && b.sharing():
		b.releaseHeld()
		b.held, b.heldAt = &t, now
	case t.From != t.To:
		b.tell(t)
	case b.held != nil && t.Reason == ReasonTripped:
		t.From, b.held = b.held.From, nil
		b.tell(t)
	}
}

// finishAnnouncing ends a refresh.
func (b *Breaker) finishAnnouncing(now circuit.Instant) {
	b.step.Kind = ""
	if b.held != nil && (now >= b.heldUntil() || !b.sharing()) {
		b.releaseHeld()
	}
}

func (b *Breaker) heldUntil() circuit.Instant {
	if b.held == nil {
		return circuit.Never
	}
	return b.heldAt.Add(circuit.IsolationDelay)
}

func (b *Breaker) releaseHeld() {
	if held := b.held; held != nil {
		b.held = nil
		b.tell(*held)
	}
}

func (b *Breaker) tell(t Transition) {
	b.releaseHeld()
	level := slog.LevelInfo
	if t.To == Red {
		level = slog.LevelWarn
	}
	b.client.log(level, "circuit breaker changed color",
		"breaker", t.Name, "from", t.From.String(), "to", t.To.String(), "reason", string(t.Reason), "rule", t.Rule, "shared", t.Shared)
	if len(b.client.callbacks) > 0 {
		b.client.transitions.push(t)
	}
}

func (c *Client) runCallbacks(batch []Transition, dropped int) {
	if dropped > 0 {
		c.log(slog.LevelWarn, "OnTransition is too slow, and has missed transitions", "missed", dropped)
	}
	for _, t := range batch {
		for _, callback := range c.callbacks {
			// Its own goroutine outlives even a callback that calls runtime.Goexit.
			done := make(chan struct{})
			go func() {
				defer close(done)
				defer c.survive("OnTransition callback")
				callback(t)
			}()
			<-done
		}
	}
}

// survive is deferred around a user's code. It logs the type of a panic but not
// its value, which may be an error's text.
func (c *Client) survive(what string) {
	if value := recover(); value != nil {
		c.log(slog.LevelError, "circuit breaker recovered from a panic", "in", what, "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
	}
}

// log queues a line, so that a slow handler holds no lock and delays no call.
func (c *Client) log(level slog.Level, message string, args ...any) {
	record := slog.NewRecord(time.Now(), level, message, 0)
	record.Add(args...)
	c.logs.push(record)
}

func (c *Client) writeLogs(batch []slog.Record, _ int) {
	ctx, handler := context.Background(), c.logger.Handler()
	for _, record := range batch {
		if handler.Enabled(ctx, record.Level) {
			_ = handler.Handle(ctx, record) // there is nowhere left to report it
		}
	}
}
