package breaker

import (
	"context"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// pass is a call under way.
type pass struct {
	*gate                 // as it was when the call began
	start circuit.Instant // positive if the call is timed, and otherwise zero or one of these
}

// The starts of calls whose clock does not run. A pass has no room for a field more.
const (
	promptStream  circuit.Instant = -1 - iota
	slowStream                    // its first answer was slow to come
	countedStream                 // it was counted as a success in Yellow
	inner                         // part of an outer call of the same breaker
	middle                        // an inner call with a mark of its own
)

// answeredAt returns when a stream had its answer, or zero. Such a stream is in its
// tally's answered, unless that has been counted, and its start is that time negated.
func (p pass) answeredAt() circuit.Instant {
	if p.start < middle {
		return -p.start
	}
	return 0
}

// admit decides whether a call runs.
func (g *gate) admit(ctx context.Context, stripe uint64) (pass, error) {
	if !g.shut {
		return g.admitSlowly(ctx, stripe)
	}
	g.denials[stripe].n.Add(1)
	return pass{}, g.denied
}

func (g *gate) admitSlowly(ctx context.Context, stripe uint64) (pass, error) {
	if g.keyed {
		return g.admitKey(ctx)
	}
	return g.admitAny(ctx, stripe)
}

func (g *gate) admitAny(ctx context.Context, stripe uint64) (pass, error) {
	if g.keyed && g.denied == nil && g.stripes[stripe].startInBeat(g.pulse) {
		return pass{gate: g}, nil
	}
	b := g.tally.breaker
	if g.ending && b.client.clock.Now() >= g.RetryAt {
		g = b.leave(b.enter())
	}
	if g.Probing {
		g = b.startProbe(ctx)
	}
	if g.probe != nil {
		return pass{g, b.client.clock.Now()}, nil
	}
	if g.Share == 1 || g.Share > 0 && circuit.Admits(b.meters().tickets.Add(1), g.Share) {
		return g.begin(ctx, stripe), nil
	}
	if err := ctx.Err(); err != nil {
		return pass{}, err
	}
	if g.denials[stripe].n.Add(1); g.keyed {
		b.meters().denied(g.Observe).ofKey.Add(1)
		b.wake()
	}
	if g.Observe {
		return pass{gate: g.observed}, nil
	}
	return pass{}, g.denied
}

// begin starts an admitted call, and times it if the gate asks for that.
func (g *gate) begin(ctx context.Context, stripe uint64) pass {
	if g.timed == nil {
		return pass{gate: g}
	}
	b := g.tally.breaker
	now := b.client.clock.Now()
	if g.Measured {
		g.countStart(stripe)
		b.meters().startTiming(ctx, b.client.clock.Time(now))
	}
	return pass{g.timed, now}
}

// end counts a call. It returns its outcome, and the error for its caller.
func (p pass) end(ctx context.Context, err error) (Outcome, error) {
	if err == nil {
		return p.finish(ctx, &ending{outcome: Success}), nil
	}
	classified := false
	defer func() {
		if !classified { // the user's code has ended the goroutine
			p.finish(ctx, &ending{outcome: Failure, class: panicked.class})
		}
	}()
	e := p.tally.breaker.ending(ctx, err)
	classified = true
	return p.finish(ctx, &e), unmark(err)
}

// endOn is end for a call that countPlain has not counted on stripe.
func (p pass) endOn(ctx context.Context, stripe uint64, err error) error {
	if err == nil && p.batched {
		p.succeed(stripe)
		return nil
	}
	_, err = p.end(ctx, err)
	return err
}

// finish counts an ending where it belongs, and returns the outcome that it came to.
func (p pass) finish(ctx context.Context, e *ending) Outcome {
	b := p.tally.breaker
	if p.start == inner || p.start == middle {
		if m := b.ownMark(ctx); m != nil && p.start == middle {
			*e, ctx = m.merge(*e), m.Context
		}
		if outer := b.outerCall(ctx); outer != nil {
			outer.noteInner(*e)
		}
		return e.outcome
	}
	if m := b.ownMark(ctx); m != nil {
		if e.ownRejection && p.probe != nil {
			b.nesting.blind.Store(true)
		}
		*e = m.merge(*e)
	}
	if e.outcome == Failure && p.hasServed() {
		*e = ending{outcome: Ignored}
	}
	if p.start != countedStream {
		p.count(ctx, e)
	} else if e.outcome == Failure {
		b.countLateFailure(ctx, e)
	}
	return e.outcome
}

// measure notes the latency of a timed call, and reports whether it is slow.
func (p pass) measure(e *ending) bool {
	if b := p.tally.breaker; p.Measured && e.outcome == Success && !p.tally.retired() {
		b.meters().latency.add(b.client.clock.Now().Sub(p.start))
	}
	return p.slowerThan() > 0 && p.pulse.Outlasted(p.start, p.slowerThan())
}

func (p pass) count(ctx context.Context, e *ending) {
	b := p.tally.breaker
	if p.start < 0 && p.endStream() && e.outcome != Failure {
		return
	}
	slow := (p.start == slowStream || p.start > 0 && p.measure(e)) && (e.outcome != Ignored || e.cancelled)
	if p.keyed && e.outcome == Success && !slow {
		b.keys.noteSuccess()
	}
	if p.probe == nil && !slow {
		switch {
		case e.outcome == Ignored:
			b.countIgnored()
			return
		case e.outcome == Success && !p.Exact && !p.unadmitted:
			p.succeed(myStripe())
			return
		}
	}
	ended := protocol.Ending{Outcome: e.outcome, Slow: slow, Class: e.class, Timeout: e.timeout, Throttled: e.throttled, RetryAfter: e.retryAfter}
	if p.probe != nil {
		b.endProbe(ctx, *p.probe, ended)
		return
	}
	evicted := b.evicted.Load()
	b = b.current()
	now, generation := b.enter(), p.Generation
	if p.keyed && p.tally != b.tally && !evicted { // a key's generations start again when it is healthy
		generation = b.tally.generation + 1
	}
	if e.outcome == Failure && p.start >= promptStream { // it never had a good answer
		p.countAnswered(now)
	}
	b.countEnding(e.outcome)
	if p.unadmitted {
		b.machine.Observed(now, generation, ended)
	} else if !b.machine.Ended(now, generation, ended) && now < b.timerAt && b.timerAt != circuit.Never {
		b.mu.Unlock() // in a run of failures, the first has set the timer for the report of them all
		return
	}
	b.leave(now)
}
