package breaker

import (
	"context"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// meters is a breaker's counts since it was opened, apart from its successes.
type meters struct {
	// late is the successes of calls that began before a transition.
	late, ignored, timed  atomic.Uint64
	latency, deadline     durations
	rejected, wouldReject denials
	// tickets numbers the calls that meet a gate which admits only a share of them.
	tickets atomic.Uint64

	// Under the breaker's lock:
	failures, started uint64
}

// denials counts rejected calls. A key has no stripes of its own.
type denials struct {
	stripes *stripes // made, under the lock, with the first gate that needs them
	ofKey   atomic.Uint64
}

func (d *denials) sum() uint64 { return d.stripes.sum() + d.ofKey.Load() }

// denied returns the counter of rejected calls, or of those that only Observe mode lets run.
func (m *meters) denied(observe bool) *denials {
	if observe {
		return &m.wouldReject
	}
	return &m.rejected
}

func (b *Breaker) meters() *meters {
	if b.counts.Load() == nil {
		m := new(meters)
		m.tickets.Store(rand.Uint64())
		b.counts.CompareAndSwap(nil, m)
	}
	return b.counts.Load()
}

// denials returns the stripes for a gate's rejections. Those of a key are its keyring's.
func (b *Breaker) denials(observe bool) *stripes {
	d := b.meters().denied(observe)
	if b.isKey() {
		d = b.keys.meters.denied(observe)
	}
	if d.stripes == nil {
		d.stripes = new(stripes)
	}
	return d.stripes
}

// A key's calls are counted for itself and for its keyring. The first two need the lock.

func (b *Breaker) countSuccesses(n uint64) {
	if b.successes += n; b.isKey() && n > 0 {
		b.stuck = 0
		b.keys.successes += n
		b.root.wake()
	}
}

func (b *Breaker) countEnding(outcome Outcome) {
	switch outcome {
	case Success:
		b.countSuccesses(1)
	case Failure:
		if b.meters().failures++; b.isKey() {
			b.keys.meters.failures++
			b.root.wake()
		}
	default:
		b.countIgnored()
	}
}

func (b *Breaker) countIgnored() {
	if b.meters().ignored.Add(1); b.isKey() {
		b.keys.meters.ignored.Add(1)
	}
}

func (b *Breaker) countLate() {
	if b.meters().late.Add(1); b.isKey() {
		b.keys.meters.late.Add(1)
	}
}

// addTo adds the meters, and the successes that go with them, to s.
func (m *meters) addTo(s *Stats, successes uint64) {
	s.Successes += successes + m.late.Load()
	s.Failures += m.failures
	s.Ignored += m.ignored.Load()
	s.Rejected += m.rejected.sum()
	s.WouldReject += m.wouldReject.sum()
}

// readMeters is called under the breaker's lock.
func (b *Breaker) readMeters() protocol.Meters {
	var own, keys Stats
	m := b.meters()
	if m.addTo(&own, b.successes); b.keys != nil && !b.isKey() {
		b.keys.meters.addTo(&keys, b.keys.successes)
	}
	return protocol.Meters{
		Ended: own.ended(), Ignored: own.Ignored, Rejected: own.Rejected + own.WouldReject,
		Started: m.started + b.tally.readStarted(), Streams: b.tally.streams.Load(), Timed: m.timed.Load(),
		Latency: m.latency.read(), Deadline: m.deadline.read(),
		Keys: protocol.KeyMeters{Ended: keys.ended(), Failed: keys.Failures, Rejected: keys.Rejected + keys.WouldReject},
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
