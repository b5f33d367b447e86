package circuit

import (
	"math"
	"time"
)

// Successes is a Window that holds nothing but successes, in 32 bytes. It is all the
// history that a healthy key has. The zero Successes is empty.
type Successes struct {
	last Instant
	// buckets begins with the one that last is in. They start at multiples of their width.
	buckets [Buckets]uint16
}

// Add enters n successes, of which the newest was no later than at. It reports false,
// and enters nothing, if they do not fit.
func (s *Successes) Add(c *Config, n int64, at Instant) bool {
	next := Successes{last: max(s.last, at)}
	if passed := bucketNumber(c, next.last) - bucketNumber(c, s.last); passed < Buckets {
		copy(next.buckets[passed:], s.buckets[:])
	}
	if n += int64(next.buckets[0]); n > math.MaxUint16 {
		return false
	}
	next.buckets[0] = uint16(n)
	*s = next
	return true
}

func bucketNumber(c *Config, at Instant) int64 { return int64(time.Duration(at) / c.BucketWidth()) }

// Count returns the successes that are in the window at now.
func (s *Successes) Count(c *Config, now Instant) (n int64) {
	passed := max(0, bucketNumber(c, now)-bucketNumber(c, s.last))
	for _, count := range s.buckets[:max(0, Buckets-passed)] {
		n += int64(count)
	}
	return n
}

// Window returns the same calls as a Window.
func (s *Successes) Window(c *Config) (w Window) {
	for age := Buckets - 1; age >= 0; age-- {
		if n := int64(s.buckets[age]); n > 0 {
			w.Succeed(c, n, Instant(time.Duration(bucketNumber(c, s.last)-int64(age))*c.BucketWidth()))
		}
	}
	w.LastSuccess = s.last
	return w
}

// Successes returns the window in that form. It reports false if that would lose something.
func (w *Window) Successes(c *Config, now Instant) (s Successes, ok bool) {
	if counts := w.Counts(c, now); counts != (Counts{Successes: counts.Successes}) {
		return s, false
	}
	for _, b := range w.buckets {
		if !s.Add(c, b.successes, b.start) {
			return s, false
		}
	}
	return s, s.Add(c, 0, w.LastSuccess)
}
