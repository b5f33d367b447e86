package adapter

import (
	"context"
	"time"
)

var epoch = time.Now()

// Now reads the monotonic clock, as a number.
func Now() time.Duration { return time.Since(epoch) }

// Pace tells a stream that had stalled when its deadline came from one that was
// still flowing. It reads the clock only if there is a deadline. It is not safe
// for concurrent use, but Timed is.
type Pace struct {
	// The times are Now's. first and last are when those pieces came.
	deadline, first, last, longestGap time.Duration
}

// NewPace returns the Pace of a stream that runs under ctx.
func NewPace(ctx context.Context) Pace {
	if deadline, ok := ctx.Deadline(); ok {
		return Pace{deadline: deadline.Sub(epoch)}
	}
	return Pace{}
}

// Timed reports whether the stream has a deadline.
func (p *Pace) Timed() bool { return p.deadline != 0 }

// Note records that a piece of the stream has passed.
func (p *Pace) Note() {
	if p.Timed() {
		p.note()
	}
}

func (p *Pace) note() {
	now := Now()
	if p.first == 0 {
		p.first, p.last = now, now
	}
	p.longestGap, p.last = max(p.longestGap, now-p.last), now
}

// Stalled reports whether the silence before the deadline was unlike the stream:
// over twice its longest gap, and over a tenth of the time for which it flowed.
func (p *Pace) Stalled() bool {
	return p.first == 0 || p.deadline-p.last > max(2*p.longestGap, (p.last-p.first)/10)
}
