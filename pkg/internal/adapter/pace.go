package adapter

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/internal/pulse"
)

// Pace tells a stream that had stalled when its deadline came from one that was
// still flowing. In a busy process it notes only the first piece in each beat of the
// pulse. Only Due is safe for concurrent use.
type Pace struct {
	pulse *pulse.Pulse // nil until Start
	// first and last are when those pieces came, and beat is the last one's.
	first, last circuit.Instant
	beat        atomic.Int64
	longestGap  time.Duration
}

// Start readies the Pace of a stream that has a deadline.
func (p *Pace) Start(b *breaker.Breaker) { p.pulse = pulse.Of(b) }

// Started reports whether Start was called.
func (p *Pace) Started() bool { return p.pulse != nil }

// Due reports whether Note has anything to do: the Pace is started, and no piece has passed
// in this beat. Unlike Note it is inlined, so code that runs for each piece asks it first.
func (p *Pace) Due() bool { return p.pulse != nil && p.beat.Load() != p.pulse.Beat.Load() }

// Note records that a piece of the stream has passed.
func (p *Pace) Note() {
	if !p.Due() {
		return
	}
	beat, now := p.pulse.Date()
	if p.first == 0 {
		p.first, p.last = now, now
	}
	p.longestGap, p.last = max(p.longestGap, now.Sub(p.last)), max(p.last, now)
	p.beat.Store(beat)
}

// Stalled reports whether the silence before ctx's deadline was unlike the stream:
// over twice its longest gap, and over a tenth of the time for which it flowed.
func (p *Pace) Stalled(ctx context.Context) bool {
	if p.first == 0 {
		return true
	}
	deadline, _ := ctx.Deadline()
	last := p.pulse.Latest(p.beat.Load(), p.last)
	return last != circuit.Never && deadline.Sub(p.pulse.Clock().Time(last)) > max(2*p.longestGap, p.last.Sub(p.first)/10)
}
