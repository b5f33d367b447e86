package breaker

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

// pulse dates successes without a clock. A streak across pods needs to know when
// each pod last succeeded, but only roughly, and never too early. So in a busy
// process a timer counts beats, a success notes the beat's number, and the beat's
// end stands for its time. In a quiet one a success reads the clock instead.
type pulse struct {
	// beat is the number of the current beat or, negated, of the last one.
	beat atomic.Int64
	// began is when the current beat did. It is Never between runs.
	began atomic.Int64
	_     [48]byte

	reads  atomic.Uint64
	readAt atomic.Int64
	ends   [endsKept]atomic.Int64
	clock  *stopwatch.Clock
	timer  *time.Timer
}

func newPulse(clock *stopwatch.Clock) *pulse {
	p := &pulse{clock: clock}
	p.beat.Store(-1)
	p.began.Store(int64(circuit.Never))
	p.ends[2].Store(int64(circuit.Never))
	p.timer = stoppedTimer(p.advance)
	return p
}

// readClock returns the time, and starts the pulse if it is asked too often.
func (p *pulse) readClock() circuit.Instant {
	now := p.clock.Now()
	if p.reads.Add(1)%busyReads == 0 && !p.clock.IsManual() && now.Sub(circuit.Instant(p.readAt.Swap(int64(now)))) < busySpan {
		if last := p.beat.Load(); last < 0 && p.beat.CompareAndSwap(last, 1-last) {
			p.began.Store(int64(now))
			p.timer.Reset(beatLength)
		}
	}
	return now
}

// roughNow returns the time, up to a beat early.
func (p *pulse) roughNow() circuit.Instant {
	if began := circuit.Instant(p.began.Load()); began != circuit.Never {
		return began
	}
	return p.clock.Now()
}

// advance ends the current beat. The end is read after the beat has stopped
// being current, so it is later than every success that noted it.
func (p *pulse) advance() {
	beat := p.beat.Load()
	p.ends[(beat+1)%endsKept].Store(int64(circuit.Never))
	running := beat%runLength != 0
	if running {
		p.beat.Store(beat + 1)
	} else {
		p.began.Store(int64(circuit.Never))
		p.beat.Store(-beat)
	}
	end := int64(p.clock.Now())
	p.ends[beat%endsKept].Store(end)
	if running {
		p.began.Store(end)
		p.timer.Reset(beatLength)
	}
}

// outlasted reports whether more than limit has passed since start. A call that
// began in this very beat is short, unless the whole process has been stalled.
func (p *pulse) outlasted(start circuit.Instant, limit time.Duration) bool {
	if limit >= 20*beatLength && int64(start) >= p.began.Load() {
		return false
	}
	return p.clock.Now().Sub(start) > limit
}

// end returns when a beat ended, or Never. For a long-past beat it returns a
// later one's end, which errs on the safe side.
func (p *pulse) end(beat int64) circuit.Instant {
	return circuit.Instant(p.ends[beat%endsKept].Load())
}
