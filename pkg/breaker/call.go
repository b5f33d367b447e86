package breaker

import "context"

// Every form of call is admit, the user's function, and end. On this path one
// function call costs as much as all the work, so Do and Call first try what
// the compiler inlines: a plain gate, startSampled and countPlain.

// Do runs fn if the breaker allows it, and returns its error. A rejected call
// gets an error that matches ErrOpen. If ctx is already done, fn is neither run
// nor counted.
//
// An error is a failure, unless it is marked by Ignore, is the caller's own
// cancellation, or a classifier says otherwise. A panic is a failure, and goes
// on panicking.
//
// If fn uses this breaker again with the context that it is given, the two count
// as one call.
func (b *Breaker) Do(ctx context.Context, fn func(context.Context) error) error {
	p, err := pass{gate: b.gate.Load()}, ctx.Err()
	if b.mayNest(p.gate) {
		return b.doNesting(ctx, fn)
	}
	if err == nil && !p.plain {
		if stripe := myStripe(); !p.startSampled(stripe) {
			p, err = p.admit(ctx, stripe)
		}
	}
	if err != nil {
		return err
	}
	permit := Permit{pass: p, ctx: ctx}
	defer permit.failIfUnfinished()
	err = fn(ctx)
	if taken, stripe := permit.take(), myStripe(); err != nil || !taken.countPlain(stripe) {
		err = taken.endOn(ctx, stripe, err)
	}
	return err
}

// Call is Do for a function that returns a value.
func Call[T any](ctx context.Context, b *Breaker, fn func(context.Context) (T, error)) (value T, _ error) {
	p, err := pass{gate: b.gate.Load()}, ctx.Err()
	if b.mayNest(p.gate) {
		return callNesting(ctx, b, fn)
	}
	if err == nil && !p.plain {
		if stripe := myStripe(); !p.startSampled(stripe) {
			p, err = p.admit(ctx, stripe)
		}
	}
	if err != nil {
		return value, err
	}
	permit := Permit{pass: p, ctx: ctx}
	defer permit.failIfUnfinished()
	value, err = fn(ctx)
	if taken, stripe := permit.take(), myStripe(); err != nil || !taken.countPlain(stripe) {
		err = taken.endOn(ctx, stripe, err)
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
	permit, err := b.allowFunction(ctx)
	if _, rejected := err.(*OpenError); rejected { //nolint:errorlint // Allow does not wrap it
		return fallback(ctx, err, true)
	} else if err != nil {
		return value, err
	}
	defer permit.failIfUnfinished()
	marked, _ := permit.Context()
	value, err = fn(marked)
	outcome, err := permit.take().end(marked, err)
	if err != nil && (outcome == Failure || outcome == Ignored && isRejection(err)) {
		return fallback(ctx, err, false)
	}
	return value, err
}

// mayNest reports whether a call may have to look for a mark, or make one.
func (b *Breaker) mayNest(g *gate) bool { return b.nesting.word.Load() != 0 || g.marks }

// doNesting is Do for such a call.
func (b *Breaker) doNesting(ctx context.Context, fn func(context.Context) error) error {
	permit, err := b.allowFunction(ctx)
	if err != nil {
		return err
	}
	defer permit.failIfUnfinished()
	ctx, _ = permit.Context()
	err = fn(ctx)
	_, err = permit.take().end(ctx, err)
	return err
}

func callNesting[T any](ctx context.Context, b *Breaker, fn func(context.Context) (T, error)) (value T, _ error) {
	err := b.doNesting(ctx, func(ctx context.Context) (err error) {
		value, err = fn(ctx)
		return err
	})
	return value, err
}

// allowFunction is Allow for a call that may be an outer one, and so is never taken
// for the inner call of a blind probe.
func (b *Breaker) allowFunction(ctx context.Context) (Permit, error) {
	if err := ctx.Err(); err != nil {
		return Permit{}, err
	}
	b = b.current()
	g := b.gate.Load()
	if b.nesting.possible() {
		if b.markIn(ctx) != nil {
			return Permit{pass: pass{g, inner}, ctx: ctx}, nil
		}
		ctx = b.unmarked(ctx)
	}
	stripe := myStripe()
	if g.plain || g.startSampled(stripe) {
		return Permit{pass: pass{gate: g}, ctx: ctx}, nil
	}
	p, err := g.admit(ctx, stripe)
	if err != nil {
		b.nesting.wantsMark() // so that rejections, too, soon leave this path
	}
	return Permit{pass: p, ctx: ctx}, err
}
