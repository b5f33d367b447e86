package breaker

import (
	"context"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// pass is a call under way.
type pass struct {
	*gate                 // as it was when the call began
	start circuit.Instant // set only under the slow-call rule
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
	b := g.tally.breaker
	if g.ending && b.client.watch.Now() >= g.retryAt {
		b.leave(b.enter())
		g = b.gate.Load()
	}
	if g.color == Yellow {
		g = b.startProbe(ctx)
	}
	if g.color == Green || g.probe != nil {
		if g.slowerThan > 0 {
			return pass{g, b.client.watch.Now()}, nil
		}
		return pass{gate: g}, nil
	}
	if err := ctx.Err(); err != nil {
		return pass{}, err
	}
	g.denials.mine().n.Add(1)
	if g.observe {
		return pass{gate: g}, nil
	}
	return pass{}, g.denied
}

// end counts a call. It returns its outcome, and the error for its caller.
func (p pass) end(ctx context.Context, err error) (Outcome, error) {
	if err == nil {
		p.count(ending{outcome: Success})
		return Success, nil
	}
	e := panicked // should the user's code end the goroutine
	defer func() { p.count(e) }()
	e = p.tally.breaker.options.ending(ctx, err)
	return e.outcome, unmark(err)
}

func (p pass) count(e ending) {
	outcome, class := e.outcome, e.class
	b := p.tally.breaker
	slow := p.start != 0 && p.pulse.outlasted(p.start, p.slowerThan)
	switch {
	case p.probe != nil:
		b.endProbe(p.probe, p.tally, outcome, slow, class)
	case p.color != Green: // Observe mode let it through, and Enforce would not have
	case outcome == Ignored:
		b.ignored.Add(1)
	case outcome == Success && !slow:
		p.succeed()
	default:
		b.endBadCall(p.tally, outcome, slow, class)
	}
}

// endBadCall counts a failed or slow call, and judges this process's calls.
func (b *Breaker) endBadCall(began *tally, outcome Outcome, slow bool, class string) {
	now := b.enter()
	b.note(outcome, class)
	if began == b.tally {
		b.count(outcome, 1, slow, now)
		b.judgeOwn(now)
	}
	// In a run of failures, the first has set the timer for the report of them all.
	if began == b.tally && (b.syncing || b.due >= b.timerAt || b.due == circuit.Never) && now < b.timerAt {
		b.mu.Unlock()
		return
	}
	b.leave(now)
}

// note keeps the process's totals, which count even a result that comes too late.
func (b *Breaker) note(outcome Outcome, class string) {
	switch outcome {
	case Success:
		b.successes++
	case Failure:
		b.failures++
		b.lastFailure = class
	case Ignored:
		b.ignored.Add(1)
	}
}
