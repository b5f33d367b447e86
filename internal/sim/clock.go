package sim

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Clock is virtual time, and what is to happen in it. It starts at zero.
type Clock struct {
	now    time.Duration
	seq    uint64
	events []event // a binary heap
}

type event struct {
	at  time.Duration
	seq uint64 // keeps events of one instant in order
	run func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.seq < other.seq
}

// Now returns the time.
func (c *Clock) Now() time.Duration { return c.now }

// After schedules a function.
func (c *Clock) After(d time.Duration, run func()) { c.At(c.now+max(0, d), run) }

// At schedules a function. The heap is written out because container/heap would
// allocate for each of a run's millions of events.
func (c *Clock) At(at time.Duration, run func()) {
	c.seq++
	c.events = append(c.events, event{max(at, c.now), c.seq, run})
	for i := len(c.events) - 1; i > 0 && c.events[i].before(&c.events[(i-1)/2]); i = (i - 1) / 2 {
		c.events[i], c.events[(i-1)/2] = c.events[(i-1)/2], c.events[i]
	}
}

// Run plays the events up to a time.
func (c *Clock) Run(until time.Duration) {
	for len(c.events) > 0 && c.events[0].at <= until {
		next := c.pop()
		c.now = next.at
		next.run()
	}
	c.now = until
}

func (c *Clock) pop() event {
	h := c.events
	first, last := h[0], len(h)-1
	h[0], c.events = h[last], h[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h[child+1].before(&h[child]) {
			child++
		}
		if !h[child].before(&h[i]) {
			break
		}
		h[i], h[child] = h[child], h[i]
	}
	return first
}

// origin is the wall time at which every run starts.
var origin = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func wallTime(i circuit.Instant) time.Time { return time.Unix(0, int64(i)).UTC() }
