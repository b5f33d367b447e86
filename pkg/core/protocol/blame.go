package protocol

import (
	"slices"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// A pod that is broken fails on every key. Many a key has no other caller for minutes,
// so its own verdict cannot tell that from a dead host. The keys' parent can: it is to
// blame if key after key fails here, while other pods go on succeeding on theirs.

const (
	// manyKeys is how many keys must fail, with no success between, to cast doubt on a pod.
	manyKeys = 5
	// A pod in doubt trips no key for the fleet until it has totals that would show others'
	// successes. The first of those is reported within firstWord, and later ones within nextWord.
	firstWord, nextWord = 1500 * time.Millisecond, 3 * time.Second
	// lateSuccess is how long into an outage a success may still end.
	lateSuccess = 250 * time.Millisecond
)

// blame follows a pod's calls across all keys of a breaker.
type blame struct {
	// failing is the first keys that have failed since the last success, and since when.
	failing []string
	since   circuit.Instant
	// lastSuccess is the earliest that the last success can have been, and toldAt the last KeysSucceeded.
	lastSuccess, toldAt circuit.Instant
	// until is when the pod was last found to be to blame.
	until circuit.Instant
}

// noteTrouble tells a key's parent that it has had a bad call, or has tripped by itself.
func (m *Machine) noteTrouble(now circuit.Instant) {
	if m.key == nil {
		return
	}
	b := &m.key.parent.keys.blame
	if m.key.troubledAt = now; len(b.failing) == 0 {
		b.since = now
	}
	if len(b.failing) < manyKeys && !slices.Contains(b.failing, m.key.name) {
		b.failing = append(b.failing, m.key.name)
	}
}

// KeysSucceeded says whether a call of any key has succeeded since it was last called. That
// must be before each event of the breaker or a key, to keep successes and failures in order.
func (m *Machine) KeysSucceeded(now circuit.Instant, succeeded bool) {
	b := &m.keys.blame
	after := max(b.toldAt, now.Add(-time.Second))
	if b.toldAt = now; !succeeded {
		return
	}
	if b.lastSuccess == 0 || after.Sub(b.lastSuccess) > circuit.DefaultSpan {
		m.reporter.want(after) // a pod in doubt waits only firstWord for it
	}
	b.failing, b.lastSuccess = b.failing[:0], after
}

// pollInDoubt has a pod in doubt ask for totals, though it may be making no more calls.
func (m *Machine) pollInDoubt() {
	if b := &m.keys.blame; len(b.failing) >= manyKeys && m.reporter.totalsAt.Mono < b.since.Add(nextWord) {
		m.Poll()
	}
}

// reviewBlame notes whether the pod is to blame now. It returns how long the pod must
// still wait to know that it is not.
func (m *Machine) reviewBlame(now circuit.Instant) time.Duration {
	b, totals := &m.keys.blame, &m.reporter.totals
	if len(b.failing) < manyKeys {
		return 0
	}
	success, knownAt := m.clock.fromRedis(totals.KeySuccess, now), b.since.Add(firstWord)
	if age := now.Sub(success); totals.KeySuccess != 0 && age < circuit.DefaultSpan {
		knownAt = b.since.Add(nextWord)
		// The longer that others went on succeeding, the longer their silence may last.
		if lasted := success.Sub(b.since); lasted > lateSuccess && age < nextWord+calmPace+lasted {
			b.until = now
		}
	}
	if m.reporter.totalsAt.Mono >= knownAt {
		return 0
	}
	return max(0, knownAt.Sub(now)) + calmPace/2
}

// blamed reports whether a key's last trouble was the pod's own fault. The fleet is not told of it.
func (m *Machine) blamed() bool {
	return m.key.troubledAt != 0 && m.key.troubledAt <= m.key.parent.keys.blame.until
}
