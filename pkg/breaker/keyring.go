package breaker

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/stopwatch"
)

const (
	// evictionSample is how many keys are compared to find one that has not been called lately.
	evictionSample = 8
	// lockedSteps is how many keys are seen to before others get a turn at the lock.
	lockedSteps = 256
)

// keyring is the keys of one breaker: finding, adding and evicting them. keylife.go has
// what becomes of one while it is there.
type keyring struct {
	*family
	table *xsync.Map[string, *Breaker]
	// terms is the parent's latest Effects.KeyTerms.
	terms atomic.Uint64
	// succeeded is whether any key's call has, since the lock was last taken.
	succeeded atomic.Bool
	// called is the first of the keys whose counters have yet to be read.
	called atomic.Pointer[Breaker]
	// tooLong stands for every key over MaxKeyLength. Only the first of them takes the lock.
	tooLong    *Breaker
	sayTooLong sync.Once

	readTimer, sweepTimer *time.Timer
	sweeping              sync.Mutex
	// meters and successes are the calls of all keys, past and present.
	meters meters

	// Under the lock:
	successes uint64
	all       []*Breaker
	// machines and watched count the keys that have a machine, and those that keep it though healthy.
	machines, watched int
	// unpacked is the keys whose machines were last unpacked. The rest stay packed.
	unpacked     [256]*Breaker
	nextUnpacked uint8
	// plainGate is the one gate of all healthy keys that have no lock of their own.
	plainGate *protocol.Gate
	scratch   ledger
	log       struct {
		since          circuit.Instant
		lines, omitted int
		said           []string
	}
}

// followKeys acts on what the breaker's own machine has to say of its keys.
func (b *Breaker) followKeys(e *protocol.Effects, now circuit.Instant) {
	r := b.keys
	if r == nil {
		r = &keyring{family: b.family, table: xsync.NewMap[string, *Breaker]()}
		unowned := weak.Make(r) // sweeps go on for hours, and must not keep a dropped Client's keys alive
		r.readTimer, r.sweepTimer = stopwatch.StoppedTimer(r.readCalled), stopwatch.StoppedTimer(func() {
			if r := unowned.Value(); r != nil {
				r.sweep()
			}
		})
		b.keys = r
		r.tooLong = r.newKey("", now)
	}
	if r.terms.Swap(e.KeyTerms) != e.KeyTerms {
		r.setHealthyGate(r.tooLong, now) // which also renews plainGate
		r.schedule(r.sweepTimer, 0)
	}
	for _, change := range e.KeyChanges {
		key, known := r.table.Load(change.Key)
		if !known && change.Stored.State.Color(now) == Green {
			continue
		} else if !known {
			key = r.insert(change.Key, now)
		}
		now := key.catchUp()
		r.admitMachine(key, MaxKeys*3/4) // the fleet's failing keys have room beyond the pod's own
		key.machine.ApplyKeyChange(now, change.Stored)
		key.wakeProbes()
		key.apply(now)
	}
}

func (r *keyring) schedule(timer *time.Timer, wait time.Duration) {
	if !r.client.clock.IsManual() {
		timer.Reset(wait)
	}
}

// sayOnce logs that a limit has been reached.
func (r *keyring) sayOnce(message string, args ...any) {
	if !slices.Contains(r.log.said, message) {
		r.log.said = append(r.log.said, message)
		r.client.log(slog.LevelWarn, message+"; this is logged once", append([]any{"breaker", r.label}, args...)...)
	}
}

// add returns the breaker of a key that was not in the table.
func (r *keyring) add(key string) *Breaker {
	if len(key) > MaxKeyLength {
		r.sayTooLong.Do(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.sayOnce("a circuit breaker's key is too long, so its calls run uncounted", "bytes", len(key), "limit", MaxKeyLength)
		})
		return r.tooLong
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if known, ok := r.table.Load(key); ok {
		return known
	}
	return r.insert(strings.Clone(key), r.client.clock.Now())
}

func (r *keyring) newKey(key string, now circuit.Instant) *Breaker {
	b := &Breaker{family: r.family, key: key, usedAt: seconds(now)}
	b.tally = &tally{breaker: b}
	r.setHealthyGate(b, now)
	return b
}

func seconds(i circuit.Instant) int32 { return int32(time.Duration(i) / time.Second) }

func (r *keyring) insert(key string, now circuit.Instant) *Breaker {
	b := r.newKey(key, now)
	if len(r.all) < MaxKeys {
		if r.all = append(r.all, b); len(r.all) == 1 {
			r.schedule(r.sweepTimer, r.sweepEvery())
		}
	} else {
		r.sayOnce("a circuit breaker has too many keys, so healthy ones are forgotten before their idle timeout", "limit", MaxKeys)
		i := r.findIdle(now)
		r.evict(r.all[i], now)
		r.all[i] = b
	}
	r.table.Store(key, b)
	return b
}

// findIdle returns the place of the least recently called of a few healthy keys. A
// quarter of a full table is always healthy.
func (r *keyring) findIdle(now circuit.Instant) int {
	best, bestAt := 0, int32(0)
	for found := 0; found < evictionSample; {
		i := rand.IntN(len(r.all))
		if b := r.all[i]; b.engine == nil {
			at := b.usedAt
			if b.listed.Load() {
				at = seconds(now) + 1
			}
			if found++; found == 1 || at < bestAt {
				best, bestAt = i, at
			}
		}
	}
	return best
}

// evict takes a key out of the table. Whoever still holds its breaker is sent on to a new one.
func (r *keyring) evict(b *Breaker, now circuit.Instant) {
	r.table.Delete(b.key)
	b.evicted.Store(true)
	if b.engine == nil {
		r.lendLedger(b)
	}
	b.retireTally(0)
	r.dropMachine(b, now)
}

func (r *keyring) config() *circuit.Config { return r.plainGate.Config }

func (r *keyring) sweepEvery() time.Duration {
	return min(r.config().KeyIdleTimeout(), time.Minute) / 2
}

// sweep evicts the idle keys, and has those with machines follow their parent.
func (r *keyring) sweep() {
	r.sweeping.Lock()
	defer r.sweeping.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	began, terms := r.client.clock.Now(), r.terms.Load()
	for i := len(r.all) - 1; i >= 0; i-- {
		if r.sweepKey(r.all[i], began) {
			last := len(r.all) - 1
			r.all[i], r.all[last] = r.all[last], nil
			r.all = r.all[:last]
		}
		if i%lockedSteps == 0 {
			r.mu.Unlock()
			r.mu.Lock() // others may be waiting
		}
	}
	if len(r.all) < cap(r.all)/4 {
		r.all = slices.Clone(r.all)
	}
	if len(r.all) > 0 && terms == r.terms.Load() { // else the next is already due
		r.schedule(r.sweepTimer, max(r.sweepEvery(), min(50*r.client.clock.Now().Sub(began), time.Minute)))
	}
}

// sweepKey reports whether it has evicted the key.
func (r *keyring) sweepKey(b *Breaker, began circuit.Instant) bool {
	if b.engine == nil {
		idle := !b.listed.Load() && time.Duration(seconds(began)-b.usedAt)*time.Second > r.config().KeyIdleTimeout()
		if idle {
			r.evict(b, began)
		}
		return idle
	}
	now := b.look()
	if !b.listed.Load() && b.machine.Expired(now) {
		r.evict(b, now)
		return true
	}
	if b.watchedSince != 0 && now.Sub(b.watchedSince) > r.config().Span() && !b.machine.Watching(now, r.busyBar()/8) {
		b.watchedSince, r.watched = 0, r.watched-1
	}
	b.apply(now)
	return false
}

// keysWithMachines returns the keys that are not simply healthy.
func (f *family) keysWithMachines() (keys []*Breaker) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.keys == nil || f.keys.machines == 0 {
		return nil
	}
	for _, b := range f.keys.all {
		if b.engine != nil {
			keys = append(keys, b)
		}
	}
	return keys
}

// usedKeys returns the keyring, or nil if there is none.
func (f *family) usedKeys() *keyring {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.keys
}
