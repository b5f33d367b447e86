package breaker

import "context"

// Every form of call is admit, the user's function, and end. On this path one
// function call costs as much as all the work, so Do and Call first try what
// the compiler inlines: a plain gate, and countPlain.

// Do runs fn if the breaker allows it, and returns its error. A rejected call
// gets an error that matches ErrOpen. If ctx is already done, fn is neither run
// nor counted.
//
// An error is a failure, unless it is marked by Ignore, is the caller's own
// cancellation, or a classifier says otherwise. A panic is a failure, and goes
// on panicking.
func (b *Breaker) Do(ctx context.Context, fn func(context.Context) error) error {
	p, err := pass{gate: b.gate.Load()}, ctx.Err()
	if err == nil && !p.plain {
		p, err = p.admit(ctx)
	}
	if err != nil {
		return err
	}
	permit := Permit{p, ctx}
	defer permit.failIfOpen()
	err = fn(ctx)
	if taken := permit.take(); err != nil || !taken.countPlain() {
		_, err = taken.end(ctx, err)
	}
	return err
}

// Call is Do for a function that returns a value.
func Call[T any](ctx context.Context, b *Breaker, fn func(context.Context) (T, error)) (value T, _ error) {
	p, err := pass{gate: b.gate.Load()}, ctx.Err()
	if err == nil && !p.plain {
		p, err = p.admit(ctx)
	}
	if err != nil {
		return value, err
	}
	permit := Permit{p, ctx}
	defer permit.failIfOpen()
	value, err = fn(ctx)
	if taken := permit.take(); err != nil || !taken.countPlain() {
		_, err = taken.end(ctx, err)
	}
	return value, err
}

// CallWithFallback is Call, but returns what fallback does when this breaker
// rejects the call (rejected is true, and err matches ErrOpen), the call is a
// failure, or another breaker rejects it further in. Any other error goes
// straight to the caller.
func CallWithFallback[T any](
	ctx context.Context, b *Breaker,
	fn func(context.Context) (T, error),
	fallback func(ctx context.Context, err error, rejected bool) (T, error),
) (value T, err error) {
	permit, err := b.Allow(ctx)
	if _, rejected := err.(*OpenError); rejected { //nolint:errorlint // Allow does not wrap it
		return fallback(ctx, err, true)
	} else if err != nil {
		return value, err
	}
	defer permit.failIfOpen()
	value, err = fn(ctx)
	outcome, err := permit.take().end(ctx, err)
	if outcome == Failure || outcome == Ignored && isRejection(err) {
		return fallback(ctx, err, false)
	}
	return value, err
}

// Allow is the first half of Do, for a call that does not fit in a function. If
// it returns no error, make the call and then call the permit's Done.
//
// Only a Yellow call may wait, for at most 200 ms, while it asks for a probe lease.
func (b *Breaker) Allow(ctx context.Context) (Permit, error) {
	if err := ctx.Err(); err != nil {
		return Permit{}, err
	}
	g := b.gate.Load()
	if g.plain {
		return Permit{pass{gate: g}, ctx}, nil
	}
	p, err := g.admit(ctx)
	return Permit{p, ctx}, err
}

// Permit is leave to make one call. It is not safe for concurrent use.
type Permit struct {
	// At four words it stays in registers. A fifth doubles the cost of a call.
	pass pass // zero once done
	ctx  context.Context
}

// Done reports how the call ended, as if err had been returned to Do. A second
// Done does nothing, and neither does that of a rejected call. Ending a probe may
// wait up to 200 ms, so that the next call meets the new color.
func (p *Permit) Done(err error) {
	if taken := p.take(); taken.gate != nil && (err != nil || !taken.countPlain()) {
		_, _ = taken.end(p.ctx, err)
	}
}

// failIfOpen is deferred around a user's function, to catch its panic.
func (p *Permit) failIfOpen() {
	if p.pass.gate != nil {
		p.Done(ErrPanic)
	}
}

func (p *Permit) take() pass {
	taken := p.pass
	p.pass.gate = nil
	return taken
}
