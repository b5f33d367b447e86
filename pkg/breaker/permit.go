package breaker

import "context"

// Allow is the first half of Do, for a call that does not fit in a function. If
// it returns no error, make the call and then call the permit's Done.
//
// Only a Yellow call may wait, for at most 200 ms, while it asks for a probe lease.
func (b *Breaker) Allow(ctx context.Context) (Permit, error) {
	if err := ctx.Err(); err != nil {
		return Permit{}, err
	}
	g := b.gate.Load()
	if b.nesting.possible() {
		if b = b.current(); b.outerCall(ctx) != nil {
			return Permit{pass: pass{b.gate.Load(), inner}, ctx: ctx}, nil
		}
		ctx = b.unmarked(ctx)
	}
	stripe := myStripe()
	if g.plain || g.startSampled(stripe) {
		return Permit{pass: pass{gate: g}, ctx: ctx}, nil
	}
	p, err := g.admit(ctx, stripe)
	return Permit{pass: p, ctx: ctx}, err
}

// Permit stands for one call that the breaker has allowed. It is not safe for
// concurrent use, and must not be copied, as go vet will point out.
type Permit struct {
	_ noCopy
	// At four words it stays in registers. A fifth doubles the cost of a call.
	pass pass // zero once done
	ctx  context.Context
}

// noCopy has the methods by which go vet knows a value that must not be copied.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// Done reports how the call ended, as if err had been returned to Do. A second
// Done does nothing, and neither does that of a rejected call. Ending a probe may
// wait up to 200 ms, so that the next call meets the new color.
func (p *Permit) Done(err error) {
	if p.pass.gate != nil {
		p.done(err)
	}
}

func (p *Permit) done(err error) {
	taken, stripe := p.take(), myStripe()
	switch _, marked := p.ctx.(*mark); {
	case err != nil || marked || !taken.batched || taken.start < 0 && taken.answeredAt() == 0:
		_, _ = taken.end(p.ctx, err)
	case taken.start < 0 && taken.endStream():
	case !taken.countPlain(stripe):
		taken.succeed(stripe)
	}
}

// failIfUnfinished is deferred around a user's function, to catch its panic.
func (p *Permit) failIfUnfinished() {
	if p.pass.gate != nil {
		p.done(ErrPanic)
	}
}

func (p *Permit) take() pass {
	taken := p.pass
	p.pass.gate = nil
	return taken
}
