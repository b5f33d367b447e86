package breaker

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// wake has the timer look at the tally, after a quiet spell. It takes no lock of
// the breaker's.
func (b *Breaker) wake() {
	if b.watched.CompareAndSwap(false, true) {
		b.hurry()
	}
}

// hurry fires the timer now. An arm at the same moment may undo that, and leave
// the work for the next look.
func (b *Breaker) hurry() {
	if b.client.rig == nil {
		b.timer.Reset(0)
	}
}

// tick runs when the timer fires.
func (b *Breaker) tick() {
	now := b.enter()
	defer b.leave(now)
	b.timerAt = circuit.Never
	if !b.watched.Load() || now < b.lookAt {
		return
	}
	if b.rejectedSinceLastLook() {
		b.poll() // in case the news of a recovery was lost
	}
	if b.sawCalls || b.lookAt == 0 || b.mirror.State.Tripped() && !b.detached {
		// Successes are dated by the look that finds them, so look once a bucket.
		b.sawCalls, b.lookAt = false, now.Add(min(reportPace, b.config.BucketWidth()))
		return
	}
	b.lookAt = 0
	b.watched.Store(false)
	if b.tally.pending() { // a success that still saw the breaker watched
		b.watched.Store(true)
	}
}

// arm sets the timer for the next thing that time alone will change.
func (b *Breaker) arm(now circuit.Instant) {
	if b.client.rig != nil {
		return // time moves only when the test says so
	}
	next := min(b.own.NextChange(now), b.hold.Ends(now), b.heldUntil(), b.nextLinkChange(now))
	if g := b.gate.Load(); g.color == Red && !g.ending && g.retryAt != circuit.Never {
		next = min(next, g.retryAt.Add(-lastStretch))
	}
	watched := b.watched.Load()
	if watched {
		next = min(next, b.lookAt)
	}
	if next >= b.timerAt {
		return // firing early does no harm
	}
	b.timerAt = next
	b.timer.Reset(max(0, min(next.Sub(now), time.Hour)))
	if !watched && b.watched.Load() {
		b.timer.Reset(0) // the Reset above may have undone wake's
	}
}
