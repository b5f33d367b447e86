package breaker

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// meters is a breaker's counts since it was opened, apart from what is still in its tally.
type meters struct {
	// late is the successes of calls that began before a transition.
	late, ignored, timed atomic.Uint64
	latency, deadline    durations

	// Under the breaker's lock:
	successes, failures, started uint64
	rejected, wouldReject        *stripes // made with the first gate that needs them
}

// denials returns the counter of rejected calls, or of those that only Observe mode lets run.
func (m *meters) denials(observe bool) *stripes {
	counter := &m.rejected
	if observe {
		counter = &m.wouldReject
	}
	if *counter == nil {
		*counter = new(stripes)
	}
	return *counter
}

func (m *meters) count(outcome Outcome) {
	switch outcome {
	case Success:
		m.successes++
	case Failure:
		m.failures++
	default:
		m.ignored.Add(1)
	}
}

// readMeters is called under the breaker's lock.
func (b *Breaker) readMeters() protocol.Meters {
	m := &b.meters
	ignored := m.ignored.Load()
	return protocol.Meters{
		Ended: m.successes + m.late.Load() + m.failures + ignored, Ignored: ignored, Rejected: m.rejected.sum() + m.wouldReject.sum(),
		Started: m.started + b.tally.readStarted(), Streams: b.tally.streams.Load(), Timed: m.timed.Load(),
		Latency: m.latency.read(), Deadline: m.deadline.read(),
	}
}

// startTiming notes the deadline of a call whose latency will be noted too.
func (m *meters) startTiming(ctx context.Context, now time.Time) {
	m.timed.Add(1)
	if deadline, ok := ctx.Deadline(); ok {
		m.deadline.add(deadline.Sub(now))
	}
}

// durations is a circuit.Durations that calls add to with no lock. The number and
// the sum of the unread ones share a word, so that they are always read together.
type durations struct {
	unread atomic.Uint64
	total  circuit.Durations // under the breaker's lock
}

const (
	countBits = 24
	// logScale is the fixed point of the sum, and logFloor makes its terms positive.
	logScale, logFloor = 256, -14
)

func (d *durations) add(value time.Duration) {
	d.unread.Add(uint64(math.Round((circuit.LogSeconds(value)-logFloor)*logScale))<<countBits + 1)
}

func (d *durations) read() circuit.Durations {
	word := d.unread.Swap(0)
	n := float64(word & (1<<countBits - 1))
	d.total.N += n
	d.total.LogSum += float64(word>>countBits)/logScale + n*logFloor
	return d.total
}
