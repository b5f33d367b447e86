package breaker

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// maxBacklog is how many callbacks or log lines may wait behind a slow one.
const maxBacklog = 100_000

// Reason says why a color changed.
type Reason string

// The reasons for a Transition.
const (
	ReasonTripped        = Reason(circuit.Tripped)
	ReasonCoolOffEnded   = Reason(protocol.ReasonCoolOffEnded)
	ReasonRecoveryFailed = Reason(circuit.RecoveryFailed)
	ReasonRecovered      = Reason(circuit.Recovered) // told at Green, so after any ramp-up
	ReasonShedding       = Reason(protocol.ReasonShedding)
	ReasonSheddingEnded  = Reason(protocol.ReasonSheddingEnded)
	ReasonReset          = Reason(circuit.Reset)
	ReasonLocked         = Reason(protocol.ReasonLocked)
	ReasonUnlocked       = Reason(protocol.ReasonUnlocked)
	ReasonDeleted        = Reason(protocol.ReasonDeleted)  // the resource was deleted
	ReasonRejoined       = Reason(protocol.ReasonRejoined) // Redis is back, and the fleet has another color
)

// Transition is a change of color, as one process saw it.
type Transition struct {
	// Name is the breaker's, as "namespace/name".
	Name string
	// Key is set if the change is one key's, and not the breaker's own.
	Key      string
	From, To Color
	Reason   Reason
	// Rule is the rule that tripped, when the Reason is a trip or its recovery.
	// For ReasonShedding it is Overloaded or Failing.
	Rule string
	// Counts are the calls that caused a trip, or the probes that ended a Yellow.
	Counts Counts
	// Shared is true if the whole fleet changed, and false if only this process did.
	Shared bool
	// Author is true if this process made the change. A shared trip or recovery
	// has one author in the fleet; time passing and people's acts have none.
	Author bool
}

// announce logs a change of color, and queues it for the callbacks.
func (b *Breaker) announce(t *protocol.Transition, now circuit.Instant) {
	if b.isKey() {
		b.announceKey(t, now)
		return
	}
	level := slog.LevelInfo
	switch {
	case t.Repeat:
		level = slog.LevelDebug
	case t.To == Red || t.Reason == protocol.ReasonShedding:
		level = slog.LevelWarn
	}
	b.client.log(level, "circuit breaker changed color",
		"breaker", b.label, "from", t.From.String(), "to", t.To.String(), "reason", string(t.Reason), "rule", t.Rule, "shared", t.Shared)
	b.tell(t)
}

func (b *Breaker) tell(t *protocol.Transition) {
	if len(b.client.options.callbacks) > 0 {
		b.client.transitions.push(Transition{b.label, b.key, t.From, t.To, Reason(t.Reason), t.Rule, Counts(t.Counts), t.Shared, t.Author})
	}
}

func (c *Client) runCallbacks(batch []Transition, dropped int) {
	if dropped > 0 {
		c.log(slog.LevelWarn, "OnTransition is too slow, and has missed transitions", "missed", dropped)
	}
	for _, t := range batch {
		for _, callback := range c.options.callbacks {
			c.runUserCode("OnTransition callback", func() { callback(t) })
		}
	}
}

// runUserCode runs fn and waits for it. It has a goroutine of its own, so that
// neither a panic nor runtime.Goexit ends the caller's.
func (c *Client) runUserCode(what string, fn func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer c.survive(what)
		fn()
	}()
	<-done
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
	ctx, handler := context.Background(), c.options.logger.Handler()
	c.runUserCode("log handler", func() {
		defer func() { _ = recover() }() // there is nowhere left to report it
		for _, record := range batch {
			if handler.Enabled(ctx, record.Level) {
				_ = handler.Handle(ctx, record) // nor this
			}
		}
	})
}
