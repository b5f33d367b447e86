package breaker

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// The limits on a breaker's keys in one process. Calls run past each of them, and the
// first time is logged.
const (
	// MaxKeyLength is the most bytes in a key. Calls with a longer one are not counted.
	MaxKeyLength = circuit.MaxKeyLength
	// MaxKeys is the most keys that are remembered. A new one then replaces a healthy
	// one that has not been called lately.
	MaxKeys = 200_000
	// MaxFailingKeys is the most keys that have failures on record. Those of further
	// keys are not counted.
	MaxFailingKeys = 100_000
)

// For returns the breaker of one key, such as a host or a tenant. It runs under b's
// rules and lock, is shared with the fleet, and trips and recovers by itself. Its calls
// do not move b, or any other key. Any string is a key, but it must hold no secret,
// since failing keys appear in Redis, status and logs.
//
// For does not wait for Redis, and is cheap enough to call each time. The result may
// also be kept for as long as is convenient. On a key's breaker, For gives another key
// of the same parent.
func (b *Breaker) For(key string) *Breaker {
	r := b.used.Load()
	if r == nil {
		r = b.useKeys()
	}
	if known, ok := r.table.Load(key); ok {
		return known
	}
	return r.add(key)
}

func (f *family) useKeys() *keyring {
	now := f.root.enter()
	f.root.machine.UseKeys(now)
	f.root.leave(now)
	f.used.Store(f.keys)
	return f.keys
}

// Key returns the key that For was given, and false for a breaker that is no key's.
func (b *Breaker) Key() (string, bool) { return b.key, b.isKey() }

func (b *Breaker) isKey() bool { return b != b.root }

// current returns b or, if it is a key that has been evicted, the one that now stands for it.
func (b *Breaker) current() *Breaker {
	if b.evicted.Load() {
		return b.For(b.key)
	}
	return b
}

// currentGate returns the gate that a call would meet. A key's is brought up to date
// only when it is needed, since there may be very many.
func (b *Breaker) currentGate() *gate {
	for {
		g := b.gate.Load()
		if !g.keyed || g.Terms == b.keys.terms.Load() {
			return g
		}
		if b.evicted.Load() {
			b = b.For(b.key)
			continue
		}
		b.mu.Lock()
		b.keys.refresh(b)
		b.mu.Unlock()
	}
}

// admitKey decides whether a key's call runs.
func (g *gate) admitKey(ctx context.Context) (pass, error) {
	b := g.tally.breaker
	if g.Terms != b.keys.terms.Load() {
		g = b.currentGate()
		b = g.tally.breaker
	}
	if !g.healthy || g.denied != nil || g.timed != nil {
		return g.admitAny(ctx, myStripe())
	}
	if g.Measured {
		g.tally.first.started.Add(1)
		b.wake()
	}
	return pass{gate: g}, nil
}

// FailingKey is a key that is Red or Yellow, leaving locks aside.
type FailingKey struct {
	Key   string
	Color Color
	// Since is when it tripped. It is zero for a key that sheds calls or ramps them up.
	Since time.Time
	// Rule is the rule that tripped, or the reason for shedding.
	Rule string
	// LastFailure is the class of its last failure, as in Metadata.
	LastFailure string
	// Shared is true if it fails for the whole fleet, and false if only in this process.
	Shared bool
}

// FailingKeys returns all of the breaker's failing keys, whether or not this process
// has called them. Those that have failed for longest come first. It does not wait for Redis.
func (b *Breaker) FailingKeys() []FailingKey {
	var failing []FailingKey
	for _, key := range b.keysWithMachines() {
		now := key.enter()
		if f, ok := key.machine.Failing(now); ok {
			failing = append(failing, FailingKey{key.key, f.Color, f.Since, f.Rule, f.LastFailure, f.Shared})
		}
		key.leave(now)
	}
	slices.SortFunc(failing, func(a, b FailingKey) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Key, b.Key)) })
	return failing
}

// keyLogLines is how many changes of one breaker's keys are logged in a minute.
const keyLogLines = 10

// announceKey is announce for a key. A lock is no change of the key's own, and only its
// leaving or reaching Green is worth a log line.
func (b *Breaker) announceKey(t *protocol.Transition, now circuit.Instant) {
	r := b.keys
	if b.used.Load() == nil || t.Reason == protocol.ReasonLocked || t.Reason == protocol.ReasonUnlocked {
		return
	}
	if b.tell(t); t.From != Green && t.To != Green {
		return
	}
	if now.Sub(r.log.since) >= time.Minute {
		r.log.since, r.log.lines = now, 0
	}
	if r.log.lines++; r.log.lines > keyLogLines {
		r.log.omitted++
		return
	}
	level := slog.LevelWarn
	if t.To == Green {
		level = slog.LevelInfo
	}
	b.client.log(level, "a circuit breaker's key changed color", "breaker", b.label, "key", text.Clean(b.key, circuit.MaxText),
		"from", t.From.String(), "to", t.To.String(), "reason", string(t.Reason), "rule", t.Rule, "shared", t.Shared, "omittedBefore", r.log.omitted)
	r.log.omitted = 0
}
