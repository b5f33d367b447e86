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
	start                                Instant
	successes, failures, slow, cancelled int64
}

// Window is one pod's own recent calls, in their exact order. Its size has a
// bound, however many there were. The zero Window is empty.
type Window struct {
	buckets []bucket // oldest first
	streak  []Run    // oldest first
	counts  Counts

	ConsecutiveSuccesses              int64
	LastSuccess, LastFailure, lastBad Instant
}

// Succeed enters n successes, of which the newest was no later than at.
func (w *Window) Succeed(c *Config, n int64, at Instant) {
	w.bucketAt(c, at).successes += n
	w.counts.Successes += n
	w.ConsecutiveSuccesses += n
	w.LastSuccess = max(w.LastSuccess, at)
	w.streak, w.counts.ConsecutiveFailures = w.streak[:0], 0
}

// Fail enters a failure.
func (w *Window) Fail(c *Config, at Instant) {
	w.bucketAt(c, at).failures++
	w.counts.Failures++
	w.counts.ConsecutiveFailures++
	w.ConsecutiveSuccesses = 0
	w.LastFailure, w.lastBad = at, at
	if len(w.streak) == MaxRuns {
		w.joinClosestRuns()
	}
	w.streak = append(w.streak, Run{at, 1})
}

// Cancel enters a call that its caller gave up on. Only a slow one is entered.
func (w *Window) Cancel(c *Config, at Instant) {
	w.bucketAt(c, at).cancelled++
	w.counts.Cancelled++
}

// Slow marks the call just entered as slow.
func (w *Window) Slow(c *Config, at Instant) {
	w.bucketAt(c, at).slow++
	w.counts.SlowCalls++
	w.lastBad = at
}

// Clear forgets the counts. The last success stays: it still ends the streaks
// that other processes began before it.
func (w *Window) Clear() {
	*w = Window{buckets: w.buckets[:0], streak: w.streak[:0], LastSuccess: w.LastSuccess, LastFailure: w.LastFailure}
}

// Counts returns what is in the window at now.
func (w *Window) Counts(c *Config, now Instant) Counts {
	w.age(c, now)
	return w.counts
}

// NextChange returns when a call next leaves the window, or Never.
func (w *Window) NextChange(c *Config) Instant {
	if len(w.buckets) == 0 {
		return Never
	}
	return w.buckets[0].start.Add(c.Span())
}

// Snapshot returns the window as a roll call needs it.
func (w *Window) Snapshot(c *Config, now Instant) Snapshot {
	s := Snapshot{Counts: w.Counts(c, now), LastSuccess: w.LastSuccess, LastBad: w.lastBad, AsOf: now}
	if c.Trip.ConsecutiveFailures > 0 || c.Automatic() {
		s.Streak = slices.Clone(w.streak)
	}
	for _, b := range w.buckets {
		if b.failures+b.slow > 0 {
			s.OldestBad = b.start
			break
		}
	}
	return s
}

// BucketWidth returns the step in which the window slides.
func (c *Config) BucketWidth() time.Duration { return c.Span() / Buckets }

func (w *Window) bucketAt(c *Config, at Instant) *bucket {
	w.age(c, at)
	// There would be more than Buckets+1 only after an edit has widened the window.
	if n := len(w.buckets); n == 0 || n <= Buckets && at.Sub(w.buckets[n-1].start) >= c.BucketWidth() {
		w.buckets = append(w.buckets, bucket{start: at})
	}
	return &w.buckets[len(w.buckets)-1]
}

func (w *Window) age(c *Config, now Instant) {
	for len(w.buckets) > 0 && now.Sub(w.buckets[0].start) >= c.Span() {
		old := w.buckets[0]
		w.counts.Sub(Counts{Successes: old.successes, Failures: old.failures, SlowCalls: old.slow, Cancelled: old.cancelled})
		w.buckets = slices.Delete(w.buckets, 0, 1)
	}
	for c.Window > 0 && len(w.streak) > 0 && now.Sub(w.streak[0].At) >= c.Window {
		w.counts.ConsecutiveFailures -= w.streak[0].N
		w.streak = slices.Delete(w.streak, 0, 1)
	}
}

// joinClosestRuns makes room in the streak. The joined run keeps the older
// instant, so a failure may look older than it is but never newer.
func (w *Window) joinClosestRuns() {
	s, best := w.streak, 0
	for i := 1; i+2 < len(s); i++ {
		if s[i+2].At-s[i].At < s[best+2].At-s[best].At {
			best = i
		}
	}
	s[best].N += s[best+1].N
	w.streak = slices.Delete(s, best+1, best+2)
}
