// Package stopwatch reads the monotonic clock as a circuit.Instant. Every wait
// in the library and the operator is measured with it. It imports only circuit.
package stopwatch

import (
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// head is a new Watch's first reading. It keeps readings clear of zero, which
// means "never", even when an age is subtracted from one.
const head = 1000 * time.Hour

// Watch is a stopwatch. It is safe for concurrent use.
type Watch struct {
	origin time.Time
	// manual is the reading of a watch that only Advance moves; else zero.
	manual atomic.Int64
}

// Start returns a running Watch.
func Start() *Watch { return &Watch{origin: time.Now()} }

// Manual returns a Watch that stands still until Advance moves it.
func Manual() *Watch {
	w := Start()
	w.manual.Store(int64(head))
	return w
}

// IsManual reports whether only Advance moves the watch, so that no timer keeps pace with it.
func (w *Watch) IsManual() bool { return w.manual.Load() != 0 }

// Advance moves a Manual watch forward.
func (w *Watch) Advance(d time.Duration) { w.manual.Add(int64(d)) }

// Now returns the current reading.
func (w *Watch) Now() circuit.Instant {
	if reading := w.manual.Load(); reading != 0 {
		return circuit.Instant(reading)
	}
	return circuit.Instant(time.Since(w.origin) + head)
}

// Moment returns the current reading, with this machine's wall time to name it.
func (w *Watch) Moment() circuit.Moment {
	now := w.Now()
	if w.IsManual() {
		return circuit.Moment{Watch: now, Wall: w.Time(now).Round(0)}
	}
	return circuit.Moment{Watch: now, Wall: time.Now().Round(0)}
}

// Time returns a reading as a time.Time whose differences are monotonic.
func (w *Watch) Time(i circuit.Instant) time.Time {
	return w.origin.Add(time.Duration(i) - head)
}
