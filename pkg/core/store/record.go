package store

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// The header that roster.lua puts before a record, and its flags.
const (
	headerSize    = 33
	flagLeft      = 1
	flagHasCounts = 2
	flagHasStreak = 4
)

// maxAge keeps arithmetic on ages from overflowing.
const maxAge = 50 * 365 * 24 * time.Hour

// Clock is a client's verdict on its own wall clock.
type Clock struct {
	// Measured is false when the client does not report on its clock.
	Measured bool
	Verdict  skew.Verdict
	Offset   skew.Offset
}

// Record is what one client last said. Each report replaces the one before, so
// a resend cannot double it.
type Record struct {
	// Epoch and Muted say which stretch of calls the account covers.
	Epoch   uint64
	Muted   bool
	Account circuit.Account
	Clock   Clock
}

// encode writes the record as varints and then the node's name. Instants become
// ages before Account.AsOf, rounded up, since each is of something that failed.
func (r *Record) encode() []byte {
	a := &r.Account
	out := make([]byte, 0, 64+len(a.Node))
	put := func(values ...int64) {
		for _, v := range values {
			out = binary.AppendVarint(out, v)
		}
	}
	age := func(i circuit.Instant) int64 {
		if i == 0 {
			return -1
		}
		return (a.AsOf.Sub(i) + time.Microsecond - 1).Microseconds()
	}
	verdict := int64(-1)
	if r.Clock.Measured {
		verdict = int64(r.Clock.Verdict)
	}
	put(format, int64(r.Epoch), bit(r.Muted), a.Successes, a.Failures, a.SlowCalls,
		age(a.OldestBad), age(a.LastBad), age(a.IsolatedAt),
		verdict, r.Clock.Offset.Value.Milliseconds(), r.Clock.Offset.Uncertainty.Milliseconds(), int64(len(a.Streak)))
	for _, run := range a.Streak {
		put(age(run.At), run.N)
	}
	return append(out, a.Node...)
}

// decodeRecord reads a record with its header, onto Redis's timeline. It reports
// false for one that is malformed or of another format.
func decodeRecord(raw []byte) (Record, bool) {
	if len(raw) < headerSize {
		return Record{}, false
	}
	valid, rest := true, raw[headerSize:]
	stamp := func(offset int) circuit.Instant {
		micros := binary.BigEndian.Uint64(raw[offset:])
		valid = valid && micros < math.MaxInt64/1000
		return circuit.Instant(micros) * 1000
	}
	get := func(low, high int64) int64 {
		v, size := binary.Varint(rest)
		if size <= 0 || v < low || v > high {
			valid = false
			return low
		}
		rest = rest[size:]
		return v
	}
	count := func() int64 { return get(0, 1<<42) }
	millis := func() time.Duration {
		const limit = math.MaxInt64 / int64(time.Millisecond)
		return time.Duration(get(-limit, limit)) * time.Millisecond
	}

	var r Record
	a := &r.Account
	a.AsOf, a.LastSuccess = stamp(9), stamp(25)
	instant := func() circuit.Instant {
		if age := get(-1, maxAge.Microseconds()); age >= 0 {
			return a.AsOf.Add(-time.Duration(age) * time.Microsecond)
		}
		return 0
	}
	get(format, format)
	r.Epoch, r.Muted = uint64(get(math.MinInt64, math.MaxInt64)), get(0, 1) == 1
	a.Successes, a.Failures, a.SlowCalls = count(), count(), count()
	a.OldestBad, a.LastBad, a.IsolatedAt = instant(), instant(), instant()
	verdict := get(-1, int64(skew.Skewed))
	r.Clock = Clock{verdict >= 0, skew.Verdict(max(0, verdict)), skew.Offset{Value: millis(), Uncertainty: millis()}}
	for range get(0, circuit.MaxRuns) {
		a.Streak = append(a.Streak, circuit.Run{At: instant(), N: count()})
	}
	a.Node = text.Clean(string(rest), circuit.MaxNodeName)
	return r, valid
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
