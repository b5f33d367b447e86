// Package stopwatch reads the monotonic clock as a circuit.Instant. Every wait
// in the library and the operator is measured with it. It imports only circuit.
package stopwatch

import (
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// head is a new Clock's first reading. It keeps readings clear of zero, which
// means "never", even when an age is subtracted from one.
const head = 1000 * time.Hour

// Clock is a stopwatch. It is safe for concurrent use.
type Clock struct {
	origin time.Time
	// manual is the reading of a clock that only Advance moves; else zero.
	manual atomic.Int64
}

// Start returns a running Clock.
func Start() *Clock { return &Clock{origin: time.Now()} }

// Manual returns a Clock that stands still until Advance moves it.
func Manual() *Clock {
	c := Start()
	c.manual.Store(int64(head))
	return c
}

// IsManual reports whether only Advance moves the clock, so that no timer keeps pace with it.
func (c *Clock) IsManual() bool { return c.manual.Load() != 0 }

// Advance moves a Manual clock forward.
func (c *Clock) Advance(d time.Duration) { c.manual.Add(int64(d)) }

// Now returns the current reading.
func (c *Clock) Now() circuit.Instant {
	if reading := c.manual.Load(); reading != 0 {
		return circuit.Instant(reading)
	}
	return c.Real()
}

// Real returns what the reading would be if the clock were not a Manual one.
func (c *Clock) Real() circuit.Instant { return circuit.Instant(time.Since(c.origin) + head) }

// Moment returns the current reading, with this machine's wall time to name it.
func (c *Clock) Moment() circuit.Moment {
	now := c.Now()
	if c.IsManual() {
		return circuit.Moment{Mono: now, Wall: c.Time(now).Round(0)}
	}
	return circuit.Moment{Mono: now, Wall: time.Now().Round(0)}
}

// Time returns a reading as a time.Time whose differences are monotonic.
func (c *Clock) Time(i circuit.Instant) time.Time {
	return c.origin.Add(time.Duration(i) - head)
}

// StoppedTimer returns a timer that calls fire only once it has been Reset.
func StoppedTimer(fire func()) *time.Timer {
	timer := time.AfterFunc(time.Hour, fire)
	timer.Stop()
	return timer
}
