package breaker

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
)

// A healthy key has a gate, a tally and its recent successes, but no machine and no
// timer. It gets a machine when it is entered, as by a failure, and loses it on leaving
// if it is still, or again, healthy. All of this file runs under the lock, unless it says otherwise.

const (
	// readCalledAfter is how soon after a key's call its counters are read.
	readCalledAfter = 250 * time.Millisecond
	// Automatic control must have seen healthy calls to tell when they hang or queue. So
	// a key is watched, and keeps its machine, if it is busy, or if stuckCalls have started
	// and none has succeeded.
	stuckCalls = 8
	// Past freelyWatched keys, each few more must be twice as busy.
	freelyWatched, watchedPerDoubling = 32, 4
)

// busyBar returns the calls in its window for which one more key would be watched.
func (r *keyring) busyBar() int64 {
	return protocol.BusyKeyCalls << min(max(0, r.watched-freelyWatched)/watchedPerDoubling, 32)
}

// noteCall has a key's counters read soon. It takes no lock.
func (r *keyring) noteCall(b *Breaker) {
	if !b.listed.CompareAndSwap(false, true) {
		return
	}
	for {
		next := r.called.Load()
		if b.next = next; r.called.CompareAndSwap(next, b) {
			if next == nil {
				r.schedule(r.readTimer, readCalledAfter)
			}
			return
		}
	}
}

// noteSuccess takes no lock.
func (r *keyring) noteSuccess() {
	if !r.succeeded.Load() {
		r.succeeded.Store(true)
	}
}

// tellSuccesses keeps the keys' successes and failures in order for their parent, since
// every failure takes the lock.
func (r *keyring) tellSuccesses(now circuit.Instant) {
	r.root.machine.KeysSucceeded(now, r.succeeded.Load() && r.succeeded.Swap(false))
}

// readCalled reads the counters of the keys that have been called. It takes the lock.
func (r *keyring) readCalled() {
	for b := r.called.Swap(nil); b != nil; r.root.wake() {
		r.mu.Lock()
		now := r.client.clock.Now()
		r.tellSuccesses(now)
		for steps := 0; b != nil && steps < lockedSteps; steps++ {
			called := b
			b, called.next = called.next, nil
			called.listed.Store(false)
			if called.engine != nil || !r.readHealthy(called, now) {
				called.apply(called.look())
			}
		}
		r.mu.Unlock()
	}
}

// lendLedger lets a healthy key's tally be read.
func (r *keyring) lendLedger(b *Breaker) {
	r.scratch = ledger{stripes: noStripes}
	b.tally.ledger = &r.scratch
}

// readHealthy moves a healthy key's new successes to its history. If the key needs a
// machine instead, it gives it one and reports false.
func (r *keyring) readHealthy(b *Breaker, now circuit.Instant) bool {
	r.lendLedger(b)
	c, history := r.config(), b.history
	n, newest := b.tally.drain(r.client.pulse)
	fits := n == 0 || history.Add(c, int64(n), min(newest, r.client.clock.Now()))
	if b.usedAt = seconds(now); n > 0 {
		b.tally.readStarted()
		b.stuck = 0
	} else {
		b.noteStarts()
	}
	watch := c.Automatic() && (b.stuck >= stuckCalls || history.Count(c, now) >= r.busyBar())
	if fits && !watch {
		b.history = history
		b.countSuccesses(n)
		b.tally.closeLedger()
		return true
	}
	if r.giveMachine(b, now); watch {
		b.watchedSince, b.stuck, r.watched = now, 0, r.watched+1
	}
	return false
}

func (b *Breaker) noteStarts() {
	b.stuck = uint32(min(uint64(b.stuck)+b.tally.readStarted(), stuckCalls))
}

func (r *keyring) giveMachine(b *Breaker, now circuit.Instant) {
	b.engine, b.tally.ledger = &engine{timerAt: circuit.Never}, &ledger{stripes: noStripes}
	b.noteStarts()
	b.machine = r.root.machine.NewKey(b.key, &b.history, b.readMeters(), now)
	r.noteUnpacked(b)
}

// admitMachine reports whether a key may keep its machine, and counts it if it is new.
func (r *keyring) admitMachine(b *Breaker, limit int) bool {
	if !b.admitted && r.machines < limit && b != r.tooLong && !b.evicted.Load() {
		b.admitted, r.machines = true, r.machines+1
	}
	return b.admitted
}

// refuseMachine drops a key's new machine if there is no room for it, and reports whether it did.
func (r *keyring) refuseMachine(b *Breaker, now circuit.Instant) bool {
	if r.admitMachine(b, MaxFailingKeys) {
		return false
	}
	if r.machines >= MaxFailingKeys {
		r.sayOnce("a circuit breaker has too many failing keys, so the failures of further keys are not counted", "limit", MaxFailingKeys)
	}
	r.dropMachine(b, now)
	return true
}

// dropIfHealthy drops the machine of a key that has no more need of it, and reports whether it did.
func (r *keyring) dropIfHealthy(b *Breaker, now circuit.Instant) bool {
	if b.watchedSince != 0 {
		return false
	}
	history, healthy := b.machine.Healthy(now)
	if healthy {
		b.history = history
		r.dropMachine(b, now)
	}
	return healthy
}

func (r *keyring) dropMachine(b *Breaker, now circuit.Instant) {
	if e := b.engine; e != nil {
		if e.timer != nil {
			e.timer.Stop()
		}
		if e.machine != nil {
			e.machine.Discard()
		}
		if e.admitted {
			r.machines--
		}
		if e.watchedSince != 0 {
			r.watched--
		}
		b.wakeProbes()
	}
	if b.tally.generation != 0 || b.tally.stripes != noStripes {
		b.retireTally(0)
	}
	b.awake.Store(false)
	if b.tally.unseen() {
		r.noteCall(b)
	}
	b.tally.closeLedger()
	b.engine, b.usedAt = nil, seconds(now)
	r.setHealthyGate(b, now)
}

// evictedGate has Terms that are never current, and so sends calls on to For.
var evictedGate = protocol.Gate{Share: 1, Config: new(circuit.Config)}

func (r *keyring) setHealthyGate(b *Breaker, now circuit.Instant) {
	if b.evicted.Load() {
		b.gate.Store(&gate{Gate: &evictedGate, keyed: true, marks: true, stripes: noStripes, pulse: r.client.pulse, tally: b.tally})
		return
	}
	wanted, shared := r.root.machine.KeyGate(b.key, now), r.plainGate
	if shared == nil || *shared != wanted {
		own := wanted
		if shared = &own; r.plainGate == nil || own.Terms != r.plainGate.Terms || own.Lock == nil {
			r.plainGate = shared
		}
	}
	if !b.gate.Load().serves(shared, b, now) {
		b.gate.Store(b.newGate(shared, now))
	}
}

// refresh brings a key's gate up to date with its parent.
func (r *keyring) refresh(b *Breaker) {
	if b.engine == nil {
		r.setHealthyGate(b, r.client.clock.Now())
	} else {
		b.apply(b.catchUp())
	}
}

// noteUnpacked packs the machine that has been unpacked for longest, so that however
// many keys fail at once, few machines take their full size.
func (r *keyring) noteUnpacked(b *Breaker) {
	oldest := r.unpacked[r.nextUnpacked]
	r.unpacked[r.nextUnpacked] = b
	if r.nextUnpacked++; oldest != nil && oldest != b && oldest.engine != nil && oldest.machine != nil {
		oldest.pack()
	}
}
