package breaker

import (
	"context"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// A stream is counted when it ends, since one counted at its first answer and again
// when it broke could never make a streak. But calls that fail outright end at once,
// and among long streams they would look like all the calls there are. So each such
// failure first counts the answered streams that are open as successes, and as many
// streams then end uncounted. It does not matter which.

// servedAfter is how long a stream must last for its break to say nothing of new calls.
const servedAfter = 30 * time.Second

// Streaming says that the call has become a stream, which may stay open for as
// long as it likes. From here on it is neither slow nor hung. Done still counts it.
func (p *Permit) Streaming() {
	if p.pass.gate != nil && p.pass.start >= 0 {
		p.pass.start = p.pass.stopClock(p.ctx)
	}
}

// Answered is Streaming for a stream whose first good answer has come. In Yellow,
// where recovery waits for evidence, it is a success now, and Done then counts it
// only if it fails after all.
func (p *Permit) Answered() {
	p.Streaming()
	switch start := p.pass.start; {
	case p.pass.gate == nil, start != promptStream && start != slowStream:
	case p.pass.Color == Yellow:
		_, _ = p.pass.end(p.ctx, nil)
		p.pass.start = countedStream
	case start == promptStream && !p.pass.unadmitted:
		p.pass.tally.answered.Add(1)
		p.pass.start = -p.pass.pulse.RoughNow()
	}
}

// stopClock makes a stream of a call, and returns its new start.
func (p pass) stopClock(ctx context.Context) circuit.Instant {
	b := p.tally.breaker
	if m := b.ownMark(ctx); m != nil {
		m.close()
	}
	if p.underWay() {
		p.tally.streams.Add(1)
	}
	if p.start != 0 && p.measure(&ending{outcome: Success}) {
		return slowStream
	}
	return promptStream
}

// hasServed reports whether an automatic breaker should ignore a stream's break. A
// watch can end in no other way, so its breaks would be all that is ever counted.
// If the dependency has died, the calls that replace it will fail.
func (p pass) hasServed() bool {
	return p.answeredAt() != 0 && p.Config.Automatic() && p.pulse.RoughNow().Sub(p.answeredAt()) > servedAfter
}

// underWay reports whether the call's start was counted, to tell when calls hang.
func (p pass) underWay() bool { return p.Measured && p.probe == nil && !p.unadmitted }

// countLateFailure counts the failure of a stream that was a success in Yellow, as if
// it were of a call admitted just now.
func (b *Breaker) countLateFailure(ctx context.Context, e *ending) {
	if g := b.currentGate(); g.Share > 0 {
		if g.Measured {
			g.countStart(myStripe())
		}
		pass{g, countedStream}.count(ctx, e)
	}
}

// endStream takes a stream off the books, and reports whether it has been counted
// as a success already.
func (p pass) endStream() (counted bool) {
	counted = p.start == countedStream || p.answeredAt() != 0 && !p.tally.takeAnswered()
	if !counted && p.underWay() {
		p.tally.streams.Add(-1)
	}
	return counted
}

func (t *tally) takeAnswered() bool {
	for {
		n := t.answered.Load()
		if n == 0 || t.answered.CompareAndSwap(n, n-1) {
			return n > 0
		}
	}
}

// countAnswered counts the answered streams as successes. It is called under the lock.
func (p pass) countAnswered(now circuit.Instant) {
	b := p.tally.breaker
	if p.tally.answered.Load() == 0 || p.tally != b.tally {
		return
	}
	n := p.tally.answered.Swap(0)
	if p.Measured {
		p.tally.streams.Add(-n)
	}
	if n > 0 {
		b.countSuccesses(uint64(n))
		b.machine.Succeeded(n, now)
	}
}
