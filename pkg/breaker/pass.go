package breaker

import (
	"context"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// pass is a call under way.
type pass struct {
	*gate                 // as it was when the call began
	start circuit.Instant // set only if the call is timed
}

// admit decides whether a call runs.
func (g *gate) admit(ctx context.Context) (pass, error) {
	if !g.shut {
		return g.admitSlowly(ctx)
	}
	g.denials.mine().n.Add(1)
	return pass{}, g.denied
}

func (g *gate) admitSlowly(ctx context.Context) (pass, error) {
	if g.denied == nil && g.stripes.mine().startInBeat(g.pulse) { // the usual way in automatic mode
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
	if g.Share == 1 || g.Share > 0 && circuit.Admits(b.tickets.Add(1), g.Share) {
		return g.begin(ctx), nil
	}
	if err := ctx.Err(); err != nil {
		return pass{}, err
	}
	g.denials.mine().n.Add(1)
	if g.Observe {
		return pass{gate: g.observed}, nil
	}
	return pass{}, g.denied
}

// begin starts an admitted call, and times it if the gate asks for that.
func (g *gate) begin(ctx context.Context) pass {
	if g.timed == nil {
		return pass{gate: g}
	}
	b := g.tally.breaker
	now := b.client.clock.Now()
	if g.Measured {
		g.countStart()
		b.meters.startTiming(ctx, b.client.clock.Time(now))
	}
	return pass{g.timed, now}
}

// end counts a call. It returns its outcome, and the error for its caller.
func (p pass) end(ctx context.Context, err error) (Outcome, error) {
	if err == nil {
		p.count(ctx, ending{outcome: Success})
		return Success, nil
	}
	e := panicked // should the user's code end the goroutine
	defer func() { p.count(ctx, e) }()
	e = p.tally.breaker.options.ending(ctx, err)
	return e.outcome, unmark(err)
}

func (p pass) count(ctx context.Context, e ending) {
	b := p.tally.breaker
	slow := false
	if p.start != 0 {
		slow = p.slowerThan() > 0 && (e.outcome != Ignored || e.cancelled) && p.pulse.outlasted(p.start, p.slowerThan())
		if p.Measured && e.outcome == Success && !p.tally.retired() {
			b.meters.latency.add(b.client.clock.Now().Sub(p.start))
		}
	}
	if p.probe == nil && !slow {
		switch {
		case e.outcome == Ignored:
			b.meters.ignored.Add(1)
			return
		case e.outcome == Success && !p.Exact && !p.unadmitted:
			p.succeed()
			return
		}
	}
	ended := protocol.Ending{Outcome: e.outcome, Slow: slow, Class: e.class, Timeout: e.timeout, Throttled: e.throttled, RetryAfter: e.retryAfter}
	if p.probe != nil {
		b.endProbe(ctx, *p.probe, ended)
		return
	}
	now := b.enter()
	b.meters.count(e.outcome)
	if p.unadmitted {
		b.machine.Observed(now, p.Generation, ended)
	} else if !b.machine.Ended(now, p.Generation, ended) && now < b.timerAt && b.timerAt != circuit.Never {
		b.mu.Unlock() // in a run of failures, the first has set the timer for the report of them all
		return
	}
	b.leave(now)
}
