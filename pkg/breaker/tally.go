package breaker

import (
	"math"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/internal/pulse"
)

const stripeBits = 4

// counter counts successes and starts.
type counter struct {
	n atomic.Uint64
	// beat and at date the newest success: by the pulse, or by the clock.
	beat, at atomic.Int64
	// started counts the calls that began under a measured gate. The first of them
	// in each beat is timed, and timedBeat is the last beat that had one.
	started   atomic.Uint64
	timedBeat atomic.Int64
}

// stripe is a counter with a cache line to itself.
type stripe struct {
	counter
	_ [24]byte
}

// startInBeat counts the start of a call that need not be timed.
func (s *counter) startInBeat(p *pulse.Pulse) bool {
	if s.timedBeat.Load() != p.Beat.Load() {
		return false
	}
	s.started.Add(1)
	return true
}

// addInBeat counts a success if the stripe is already dated by the current beat.
func (s *counter) addInBeat(p *pulse.Pulse) bool {
	if s.beat.Load() != p.Beat.Load() {
		return false
	}
	s.n.Add(1)
	return true
}

// stripes is a counter that goroutines on different cores add to without
// contending for one cache line.
type stripes [1 << stripeBits]stripe

// myStripe picks a stripe by the address of the calling goroutine's stack, which is
// the cheapest thing that differs between goroutines and rarely changes for one.
// Deeper in the stack it may pick another, so a fast path hands its stripe to the slow path that readies it.
func myStripe() uint64 {
	var onStack byte
	return uint64(uintptr(unsafe.Pointer(&onStack))) >> 11 * 0x9E3779B97F4A7C15 >> (64 - stripeBits) //nolint:gosec // only hashed
}

func (s *stripes) sum() (n uint64) {
	if s == nil {
		return 0
	}
	for i := range s {
		n += s[i].n.Load()
	}
	return n
}

const (
	// retired is the beat of a stripe that is not to be added to.
	retired = math.MaxInt64
	// widenAt is how many successes earn a tally its kilobyte of stripes.
	widenAt = 256
	// bornWide is how many of a client's breakers need not earn them. In a saturated
	// process the timer that hands them out can be a tenth of a second late.
	bornWide = 32
)

// noStripes stands in for the stripes of a tally that has none, and sends every
// success on to succeed.
var noStripes = new(stripes).retire()

func (s *stripes) retire() *stripes {
	for i := range s {
		s[i].beat.Store(retired)
	}
	return s
}

// tally counts the plain successes of one stretch between transitions. A call
// keeps the tally that it started with, so a late result lands in a retired one.
type tally struct {
	// first takes the successes of calls that began before there were stripes.
	first   counter
	breaker *Breaker
	// used has a bit for each stripe that has been added to.
	used atomic.Uint32
	// streams is the calls that have become streams and are not yet counted, and
	// answered those of them that have had a good answer.
	streams, answered atomic.Int64

	*ledger // under the breaker's lock; nil while a key is healthy
}

// ledger is what has been read of a tally.
type ledger struct {
	generation uint64
	wide       bool // whether it gets stripes without earning them
	stripes    *stripes
	drained    uint64
	startsRead uint64
	settled    int64 // the newest beat whose end is in newest
	newest     circuit.Instant
}

func newTally(b *Breaker, generation uint64, wide bool) *tally {
	return &tally{breaker: b, ledger: &ledger{generation: generation, wide: wide, stripes: noStripes}}
}

func (t *tally) currentStripes() *stripes {
	if t.ledger == nil {
		return noStripes
	}
	return t.stripes
}

// closeLedger takes what has been read out of a tally that has no stripes, so that a
// new ledger can start from nothing.
func (t *tally) closeLedger() {
	t.first.n.Add(-t.drained)
	t.first.started.Add(-t.startsRead)
	t.first.beat.CompareAndSwap(t.settled, 0)
	t.ledger = nil
}

// retireTally makes sure that no call already under way is counted.
func (b *Breaker) retireTally(generation uint64) {
	old := b.tally
	old.first.beat.Store(retired)
	if old.stripes != noStripes {
		old.stripes.retire()
	}
	n, _ := old.drain(b.client.pulse)
	if b.countSuccesses(n); b.engine != nil {
		b.meters().started += old.readStarted()
	}
	b.tally = newTally(b, generation, old.stripes != noStripes)
}

func (t *tally) retired() bool { return t.first.beat.Load() == retired }

// countStart counts the start of a timed call. Under the slow-call rule every call is one.
func (g *gate) countStart(stripe uint64) {
	s := &g.tally.first
	if g.stripes != noStripes {
		s = &g.stripes[stripe].counter
		if beat := g.pulse.Beat.Load(); beat > 0 && g.slowerThan() == 0 {
			s.timedBeat.Store(beat)
		}
	}
	s.started.Add(1)
	g.tally.breaker.wake()
}

func (t *tally) started() uint64 {
	n := t.first.started.Load()
	for i := range t.stripes {
		n += t.stripes[i].started.Load()
	}
	return n
}

func (t *tally) readStarted() uint64 {
	t.startsRead = t.started()
	return t.startsRead
}

// succeed counts a success on stripe i. The stripe is dated before it is added to, so
// whoever sees the count also sees the date.
func (g *gate) succeed(i uint64) {
	t := g.tally
	s := &g.stripes[i].counter
	switch {
	case g.stripes == noStripes:
		s = &t.first
	case s.addInBeat(g.pulse):
		return
	case t.used.Load()&(1<<i) == 0:
		t.used.Or(1 << i)
	}
	if s.beat.Load() == retired {
		t.breaker.countLate()
		return
	}
	if beat := g.pulse.Beat.Load(); beat > 0 {
		raise(&s.beat, beat)
	} else {
		raise(&s.at, int64(g.pulse.ReadClock()))
	}
	if s.n.Add(1) == widenAt && s == &t.first {
		t.breaker.hurry() // so that no call allocates them
	}
	t.breaker.wake()
}

func raise(v *atomic.Int64, to int64) {
	for old := v.Load(); old < to && !v.CompareAndSwap(old, to); {
		old = v.Load()
	}
}

// widen gives a busy tally its stripes. Calls find them in the next gate.
func (t *tally) widen() {
	if t.stripes == noStripes && (t.wide || t.drained >= widenAt) {
		t.stripes = new(stripes)
	}
}

// unseen reports whether a call has started or succeeded since the machine was last told.
func (t *tally) unseen() bool {
	return t.first.n.Load()+t.stripes.sum() != t.drained || t.started() != t.startsRead
}

// drain returns the successes since the last drain, and an instant no earlier
// than the newest of them. That is Never while its beat lasts.
func (t *tally) drain(p *pulse.Pulse) (n uint64, newest circuit.Instant) {
	var total uint64
	var beat int64
	read := func(s *counter) {
		total += s.n.Load()
		beat, t.newest = max(beat, s.beat.Load()), max(t.newest, circuit.Instant(s.at.Load()))
	}
	read(&t.first)
	for used := t.used.Load(); used != 0; used &= used - 1 {
		read(&t.stripes[bits.TrailingZeros32(used)].counter)
	}
	if n, t.drained = total-t.drained, total; n == 0 {
		return 0, 0
	}
	if beat > t.settled {
		end := p.End(beat)
		if end == circuit.Never {
			return n, end
		}
		t.settled, t.newest = beat, max(t.newest, end)
	}
	return n, t.newest
}
