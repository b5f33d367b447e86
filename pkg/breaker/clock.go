package breaker

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// readWallEvery is how often the wall clock is read. A step shows then, and slower
// errors at the next reply after it.
const readWallEvery = 2 * time.Second

// readWallClock keeps the fleet's reading of the wall clock fresh. That clock may be
// the user's function, so nothing else calls it.
func (f *fleet) readWallClock() {
	c := f.client
	ticker := time.NewTicker(readWallEvery)
	defer ticker.Stop()
	var detector skew.StepDetector
	for first := true; ; first = false {
		reading := &protocol.WallReading{Before: c.clock.Now(), Wall: c.options.wall(), After: c.clock.Now()}
		f.wall.Store(reading)
		if detector.Check(c.clock.Time(reading.Before), reading.Wall) != 0 || first {
			c.each(func(m *protocol.Machine, now circuit.Instant) { m.CheckWallClock(now, *reading) })
		}
		select {
		case <-ticker.C:
		case <-f.ctx.Done():
			return
		}
	}
}
