// Package pulse tells the time roughly, for a process so busy that reading the clock
// would be most of its breakers' work. It imports only circuit and stopwatch.
package pulse

import (
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
)

const (
	beatLength = 5 * time.Millisecond
	// runLength is how many beats the pulse runs before it has to be needed again.
	runLength = 100
	// The pulse starts when busyReads reads of the clock come within busySpan:
	// 10,000 successes a second. Below that, waking a timer costs more than they do.
	busyReads = 128
	busySpan  = busyReads * 100 * time.Microsecond
	// endsKept covers more than the second that may pass before a tally is drained.
	endsKept = 512
)

// Pulse dates successes without a clock. A streak across pods needs to know when
// each pod last succeeded, but only roughly, and never too early. So in a busy
// process a timer counts beats, a success notes the beat's number, and the beat's
// end stands for its time. In a quiet one a success reads the clock instead.
// The adapters date the pieces of streams in the same way.
type Pulse struct {
	// Beat is the number of the current beat or, negated, of the last one.
	Beat atomic.Int64
	// began is when the current beat did. It is Never between runs.
	began atomic.Int64
	_     [48]byte

	reads  atomic.Uint64
	readAt atomic.Int64
	ends   [endsKept]atomic.Int64
	clock  *stopwatch.Clock
	timer  *time.Timer
}

// New returns a Pulse at rest. One with a manual clock stays so.
func New(clock *stopwatch.Clock) *Pulse {
	p := &Pulse{clock: clock}
	p.Beat.Store(-1)
	p.began.Store(int64(circuit.Never))
	p.ends[2].Store(int64(circuit.Never))
	p.timer = stopwatch.StoppedTimer(p.advance)
	return p
}

// ReadClock returns the time, and starts the pulse if it is asked too often.
func (p *Pulse) ReadClock() circuit.Instant { return p.countRead(p.clock.Now()) }

func (p *Pulse) countRead(now circuit.Instant) circuit.Instant {
	if p.reads.Add(1)%busyReads == 0 && !p.clock.IsManual() && now.Sub(circuit.Instant(p.readAt.Swap(int64(now)))) < busySpan {
		if last := p.Beat.Load(); last < 0 && p.Beat.CompareAndSwap(last, 1-last) {
			p.began.Store(int64(now))
			p.timer.Reset(beatLength)
		}
	}
	return now
}

// RoughNow returns the time, up to a beat early.
func (p *Pulse) RoughNow() circuit.Instant {
	if began := circuit.Instant(p.began.Load()); began != circuit.Never {
		return began
	}
	return p.clock.Now()
}

// Date returns the current beat and when it began or, between runs, zero and the time.
// That is real time even under a manual clock, since a context's deadline is.
func (p *Pulse) Date() (beat int64, at circuit.Instant) {
	if beat, at = p.Beat.Load(), circuit.Instant(p.began.Load()); beat > 0 && at != circuit.Never {
		return beat, at
	}
	return 0, p.countRead(p.clock.Real())
}

// Latest returns the last instant that a result of Date can stand for. It is Never while
// the beat lasts.
func (p *Pulse) Latest(beat int64, at circuit.Instant) circuit.Instant {
	end := p.End(beat)
	if now := p.Beat.Load(); beat == 0 || max(now, -now)-beat >= endsKept-1 { // the end is forgotten, and no longer matters
		return at
	}
	return end
}

// Clock returns the clock that the Pulse's instants are of.
func (p *Pulse) Clock() *stopwatch.Clock { return p.clock }

// advance ends the current beat. The end is read after the beat has stopped
// being current, so it is later than every success that noted it.
func (p *Pulse) advance() {
	beat := p.Beat.Load()
	p.ends[(beat+1)%endsKept].Store(int64(circuit.Never))
	running := beat%runLength != 0
	if running {
		p.Beat.Store(beat + 1)
	} else {
		p.began.Store(int64(circuit.Never))
		p.Beat.Store(-beat)
	}
	end := int64(p.clock.Now())
	p.ends[beat%endsKept].Store(end)
	if running {
		p.began.Store(end)
		p.timer.Reset(beatLength)
	}
}

// Outlasted reports whether more than limit has passed since start. A call that
// began in this very beat is short, unless the whole process has been stalled.
func (p *Pulse) Outlasted(start circuit.Instant, limit time.Duration) bool {
	if limit >= 20*beatLength && int64(start) >= p.began.Load() {
		return false
	}
	return p.clock.Now().Sub(start) > limit
}

// End returns when a beat ended, or Never. For a long-past beat it returns a
// later one's end, which errs on the safe side.
func (p *Pulse) End(beat int64) circuit.Instant {
	return circuit.Instant(p.ends[beat%endsKept].Load())
}

// Handle is embedded in a Breaker, so that the adapters can reach its Pulse and
// other packages cannot.
type Handle struct{ held *Pulse }

// Handle returns the Pulse's Handle.
func (p *Pulse) Handle() Handle { return Handle{p} }

func (h Handle) get() *Pulse { return h.held }

// Of returns the Pulse of a Breaker.
func Of(breaker interface{ get() *Pulse }) *Pulse { return breaker.get() }
