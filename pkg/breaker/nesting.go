package breaker

import (
	"context"
	"sync/atomic"
)

// A call may use its own breaker again further in, as when Do wraps a guarded HTTP
// client. The inner call must then run as part of the outer: were it admitted by
// itself, it would count twice, and be rejected by the probe that it belongs to.
//
// The outer call says so by a mark in its context. That costs an allocation, so a
// breaker marks only its first calls and those in Yellow. If an inner call ever
// finds a mark, it marks them all from then on.

// firstMarks is how many calls a new breaker marks.
const firstMarks = 50

// nesting is one word, so that a call needs one load to know that none of this applies.
// A breaker and its keys share it.
type nesting struct {
	// word is the first marks that are left, plus nests, plus oneLive for each live mark.
	word atomic.Int64
	// blind is whether a probe has been rejected by its own breaker, so that inner
	// calls are known not to get the outer's context. probe then stands in for it.
	blind atomic.Bool
	probe atomic.Pointer[mark]
}

const (
	nests   = 1 << 8
	oneLive = 1 << 9
)

// possible reports whether there may be a mark to find.
func (n *nesting) possible() bool { return n.word.Load() >= nests }

// wantsMark reports whether a Green call is to be marked, and uses up a first mark.
func (n *nesting) wantsMark() bool {
	for {
		word := n.word.Load()
		if word&nests != 0 || word&(nests-1) == 0 {
			return word&nests != 0
		}
		if n.word.CompareAndSwap(word, word-1) {
			return true
		}
	}
}

// mark is the context of an outer call. Its key is the breaker.
type mark struct {
	context.Context
	breaker *Breaker
	// over is whether the outer call has ended or become a stream. A context can
	// outlive its call, and later calls with it stand by themselves.
	over atomic.Bool
	// inner is how the last inner call ended, unless it succeeded.
	inner atomic.Pointer[ending]
}

func (m *mark) Value(key any) any {
	if b, ok := key.(*Breaker); ok && b == m.breaker {
		return m
	}
	return m.Context.Value(key)
}

// Context returns the context to make the call with, if the call may use this
// breaker again further in. The two then count once, as they do under Do. changed
// is false if it is the one that Allow was given. Call it at most once, and first.
func (p *Permit) Context() (_ context.Context, changed bool) {
	if p.pass.gate == nil {
		return p.ctx, false
	}
	b := p.pass.tally.breaker
	if p.pass.start == inner {
		p.pass.start = middle
	} else if p.pass.start < 0 || p.pass.Color != Yellow && !b.nesting.wantsMark() {
		return p.ctx, false
	}
	m := &mark{Context: p.ctx, breaker: b}
	b.nesting.word.Add(oneLive)
	if p.pass.probe != nil && b.nesting.blind.Load() {
		b.nesting.probe.Store(m)
	}
	p.ctx = m
	return m, true
}

// markIn returns the mark of the call under way that ctx belongs to, if there is one.
func (b *Breaker) markIn(ctx context.Context) *mark {
	if m, ok := ctx.Value(b).(*mark); ok && !m.over.Load() {
		if b.nesting.word.Load()&nests == 0 {
			b.nesting.word.Or(nests)
		}
		return m
	}
	return nil
}

// outerCall is markIn, or else the probe that a blind inner call may belong to.
func (b *Breaker) outerCall(ctx context.Context) *mark {
	if m := b.markIn(ctx); m != nil || !b.gate.Load().Probing {
		return m
	}
	if m := b.nesting.probe.Load(); m != nil && m.breaker == b {
		return m
	}
	return nil
}

// ownMark returns the mark that Context made for a call, given its permit's context.
func (b *Breaker) ownMark(ctx context.Context) *mark {
	if m, ok := ctx.(*mark); ok && m.breaker == b {
		return m
	}
	return nil
}

// unmarked keeps a new call from taking the mark of one that is over for its own.
func (b *Breaker) unmarked(ctx context.Context) context.Context {
	if m := b.ownMark(ctx); m != nil {
		return m.Context
	}
	return ctx
}

// close lets no more inner calls join.
func (m *mark) close() {
	if n := &m.breaker.nesting; m.over.CompareAndSwap(false, true) {
		n.word.Add(-oneLive)
		n.probe.CompareAndSwap(m, nil)
	}
}

func (m *mark) noteInner(e ending) {
	if e.outcome == Success {
		m.inner.Store(nil)
		return
	}
	kept := e
	m.inner.Store(&kept)
}

// merge returns how the whole call ended, given how its outer part did. The inner
// part was nearer to the dependency, and knows better whose fault a failure was.
func (m *mark) merge(outer ending) ending {
	m.close()
	switch in := m.inner.Swap(nil); {
	case in == nil, outer == panicked, outer.outcome == Ignored:
	case in.outcome == Failure, outer.outcome == Failure:
		return *in
	}
	return outer
}
