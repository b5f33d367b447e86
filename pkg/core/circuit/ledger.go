package circuit

import (
	"slices"
	"time"
)

const (
	// Buckets is how many parts a window slides in. A call counts for at most
	// the window, and for at least all but one part of it.
	Buckets = 10
	// MaxRuns is how many failures of a streak keep an instant of their own.
	MaxRuns = 16
)

// Run is a part of a streak: N failures, of which the oldest was at At.
type Run struct {
	At Instant
	N  int64
}

type bucket struct {
	start                     Instant
	successes, failures, slow int64
}

// Ledger is one process's own calls, in their exact order. Its size does not
// depend on how many there were. The zero Ledger is empty.
type Ledger struct {
	buckets [Buckets + 1]bucket // oldest first
	used    int
	streak  []Run // oldest first
	counts  Counts

	ConsecutiveSuccesses              int64
	LastSuccess, LastFailure, lastBad Instant
}

// Succeed enters n successes, of which the newest was no later than at.
func (l *Ledger) Succeed(c *Config, n int64, at Instant) {
	l.bucketAt(c, at).successes += n
	l.counts.Successes += n
	l.ConsecutiveSuccesses += n
	l.LastSuccess = max(l.LastSuccess, at)
	l.streak, l.counts.ConsecutiveFailures = l.streak[:0], 0
}

// Fail enters a failure.
func (l *Ledger) Fail(c *Config, at Instant) {
	l.bucketAt(c, at).failures++
	l.counts.Failures++
	l.counts.ConsecutiveFailures++
	l.ConsecutiveSuccesses = 0
	l.LastFailure, l.lastBad = at, at
	if len(l.streak) == MaxRuns {
		l.joinClosestRuns()
	}
	l.streak = append(l.streak, Run{at, 1})
}

// Slow marks the call just entered as slow.
func (l *Ledger) Slow(c *Config, at Instant) {
	l.bucketAt(c, at).slow++
	l.counts.SlowCalls++
	l.lastBad = at
}

// Clear forgets the counts. The last success stays: it still ends the streaks
// that other processes began before it.
func (l *Ledger) Clear() {
	*l = Ledger{streak: l.streak[:0], LastSuccess: l.LastSuccess, LastFailure: l.LastFailure}
}

// Counts returns what is in the window at now.
func (l *Ledger) Counts(c *Config, now Instant) Counts {
	l.age(c, now)
	return l.counts
}

// Account returns the ledger as a roll call needs it.
func (l *Ledger) Account(c *Config, now Instant) Account {
	a := Account{Counts: l.Counts(c, now), LastSuccess: l.LastSuccess, LastBad: l.lastBad}
	if c.Trip.ConsecutiveFailures > 0 {
		a.Streak = slices.Clone(l.streak)
	}
	for _, b := range l.buckets[:l.used] {
		if b.failures+b.slow > 0 {
			a.OldestBad = b.start
			break
		}
	}
	return a
}

// BucketWidth returns the step in which the window slides.
func (c *Config) BucketWidth() time.Duration { return c.Span() / Buckets }

func (l *Ledger) bucketAt(c *Config, at Instant) *bucket {
	l.age(c, at)
	// The array is full only after an edit has widened the window.
	if l.used == 0 || l.used < len(l.buckets) && at.Sub(l.buckets[l.used-1].start) >= c.BucketWidth() {
		l.buckets[l.used] = bucket{start: at}
		l.used++
	}
	return &l.buckets[l.used-1]
}

func (l *Ledger) age(c *Config, now Instant) {
	for l.used > 0 && now.Sub(l.buckets[0].start) >= c.Span() {
		old := l.buckets[0]
		l.counts.Add(Counts{Successes: -old.successes, Failures: -old.failures, SlowCalls: -old.slow})
		l.used = copy(l.buckets[:], l.buckets[1:l.used])
	}
	for c.Window > 0 && len(l.streak) > 0 && now.Sub(l.streak[0].At) >= c.Window {
		l.counts.ConsecutiveFailures -= l.streak[0].N
		l.streak = slices.Delete(l.streak, 0, 1)
	}
}

// joinClosestRuns makes room in the streak. The joined run keeps the older
// instant, so a failure may look older than it is but never newer.
func (l *Ledger) joinClosestRuns() {
	s, best := l.streak, 0
	for i := 1; i+2 < len(s); i++ {
		if s[i+2].At-s[i].At < s[best+2].At-s[best].At {
			best = i
		}
	}
	s[best].N += s[best+1].N
	l.streak = slices.Delete(s, best+1, best+2)
}
