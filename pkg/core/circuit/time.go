package circuit

import (
	"math"
	"time"
)

// Instant is a point on one timeline, in nanoseconds: a process's stopwatch or,
// in a Fleet, Redis's clock. Zero means "never happened".
type Instant int64

// Never is later than every other Instant.
const Never Instant = math.MaxInt64

// Add returns i+d, or Never if that overflows.
func (i Instant) Add(d time.Duration) Instant {
	if d > 0 && i > Never-Instant(d) {
		return Never
	}
	return i + Instant(d)
}

// Sub returns i-j.
func (i Instant) Sub(j Instant) time.Duration { return time.Duration(i - j) }

// Moment is the present as the state machine needs it. Mono decides; Wall
// only names the instant for people.
type Moment struct {
	Mono Instant
	Wall time.Time
}

// WallAt names another instant of the same stopwatch.
func (m Moment) WallAt(i Instant) time.Time {
	if i == 0 {
		return time.Time{}
	}
	return m.Wall.Add(i.Sub(m.Mono))
}
