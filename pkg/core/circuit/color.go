package circuit

import (
	"fmt"
	"slices"
	"time"
)

// Color is what a breaker does with a call. A greater color is a stricter one.
type Color uint8

// The three colors.
const (
	Green  Color = iota // calls run
	Yellow              // only some calls run: probes, or a share while ramping up or shedding
	Red                 // calls are rejected
)

var colorNames = []string{"Green", "Yellow", "Red"}

func (c Color) String() string {
	if int(c) >= len(colorNames) {
		return fmt.Sprintf("Color(%d)", c)
	}
	return colorNames[c]
}

// MarshalText implements encoding.TextMarshaler.
func (c Color) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Color) UnmarshalText(name []byte) error {
	i := slices.Index(colorNames, string(name))
	if i < 0 {
		return fmt.Errorf("color %.20q is not Green, Yellow or Red", name)
	}
	*c = Color(i)
	return nil
}

// Lock holds a breaker at Red or Green, whatever its state.
type Lock struct {
	Color  Color  `json:"color"`
	Reason string `json:"reason,omitempty"`
	// Until is when the lock ends by Redis's clock. Zero means never.
	Until time.Time `json:"until,omitzero"`
	// Then is the lock that applies once this one has ended, or nil.
	Then *Lock `json:"then,omitempty"`
}

// TimedLock is a Lock as one process times it. The zero TimedLock is no lock.
type TimedLock struct {
	lock *Lock
	ends Instant
	then *TimedLock
}

// Update follows an edit of the lock; now.Wall is Redis's time. An end that is
// already being timed keeps its stopwatch deadline, so a later step of Redis's
// clock neither shortens the lock nor revives it.
func (t TimedLock) Update(lock *Lock, now Moment) TimedLock {
	if lock == nil {
		return TimedLock{}
	}
	next := TimedLock{lock: lock, ends: t.deadline(lock.Until, now)}
	if lock.Then != nil {
		then := t.Update(lock.Then, now)
		next.then = &then
	}
	return next
}

func (t TimedLock) deadline(until time.Time, now Moment) Instant {
	switch {
	case until.IsZero():
		return Never
	case t.lock != nil && t.lock.Until.Equal(until):
		return t.ends
	case t.then != nil:
		return t.then.deadline(until, now)
	}
	return now.Mono.Add(max(0, until.Sub(now.Wall)))
}

// inForce returns the first TimedLock that has not ended, or the zero TimedLock.
func (t TimedLock) inForce(now Instant) TimedLock {
	switch {
	case now < t.ends:
		return t
	case t.then != nil:
		return t.then.inForce(now)
	}
	return TimedLock{}
}

// Active returns the lock in force, or nil.
func (t TimedLock) Active(now Instant) *Lock { return t.inForce(now).lock }

// Ends returns when the lock in force ends, or Never.
func (t TimedLock) Ends(now Instant) Instant {
	if t = t.inForce(now); t.lock == nil {
		return Never
	}
	return t.ends
}

// LockedGreen reports whether a Green lock is in force, under which calls move nothing.
func (t TimedLock) LockedGreen(now Instant) bool {
	lock := t.Active(now)
	return lock != nil && lock.Color == Green
}

// Over returns the color that shows when the lock lies on top of beneath.
func (t TimedLock) Over(beneath Color, now Instant) Color {
	if lock := t.Active(now); lock != nil {
		return lock.Color
	}
	return beneath
}
