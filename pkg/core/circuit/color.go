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
	Yellow              // a few calls probe, the rest are rejected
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

// Hold is a Lock as one process times it. The zero Hold is no lock.
type Hold struct {
	lock *Lock
	ends Instant
	then *Hold
}

// Update follows an edit of the lock; now.Wall is Redis's time. An end that is
// already being timed keeps its stopwatch deadline, so a later step of Redis's
// clock neither shortens the lock nor revives it.
func (h Hold) Update(lock *Lock, now Moment) Hold {
	if lock == nil {
		return Hold{}
	}
	next := Hold{lock: lock, ends: h.deadline(lock.Until, now)}
	if lock.Then != nil {
		then := h.Update(lock.Then, now)
		next.then = &then
	}
	return next
}

func (h Hold) deadline(until time.Time, now Moment) Instant {
	switch {
	case until.IsZero():
		return Never
	case h.lock != nil && h.lock.Until.Equal(until):
		return h.ends
	case h.then != nil:
		return h.then.deadline(until, now)
	}
	return now.Watch.Add(max(0, until.Sub(now.Wall)))
}

// inForce returns the first Hold that has not ended, or the zero Hold.
func (h Hold) inForce(now Instant) Hold {
	switch {
	case now < h.ends:
		return h
	case h.then != nil:
		return h.then.inForce(now)
	}
	return Hold{}
}

// Active returns the lock in force, or nil.
func (h Hold) Active(now Instant) *Lock { return h.inForce(now).lock }

// Ends returns when the lock in force ends, or Never.
func (h Hold) Ends(now Instant) Instant {
	if h = h.inForce(now); h.lock == nil {
		return Never
	}
	return h.ends
}

// Mutes reports whether a Green lock is in force, under which calls move nothing.
func (h Hold) Mutes(now Instant) bool {
	lock := h.Active(now)
	return lock != nil && lock.Color == Green
}

// Over returns the color that shows when the lock lies on top of beneath.
func (h Hold) Over(beneath Color, now Instant) Color {
	if lock := h.Active(now); lock != nil {
		return lock.Color
	}
	return beneath
}
