package store

import (
	"math"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// wireSnapshot is a pod's snapshot. Redis keeps one for each pod and breaker, so
// its names are short.
type wireSnapshot struct {
	Node      string `msgpack:"n"`
	Workload  string `msgpack:"w"`
	Namespace string `msgpack:"ns,omitempty"` // if it is not the breaker's
	Seq       uint64 `msgpack:"q"`
	Gone      bool   `msgpack:"z,omitempty"`
	// Redis sets Tally, if the snapshot counts in the totals, and also "o", the round.
	Tally *int64 `msgpack:"g,omitempty"`

	// It was taken at At, or up to Uncertainty later.
	At          micros `msgpack:"t"`
	Uncertainty micros `msgpack:"u"`
	// LastSuccess is an age at At+Uncertainty, and the others at At.
	LastSuccess  age    `msgpack:"ok,omitempty"`
	LastCall     age    `msgpack:"lc,omitempty"`
	OldestBad    age    `msgpack:"ob,omitempty"`
	LastBad      age    `msgpack:"lb,omitempty"`
	IsolatedAt   age    `msgpack:"ia,omitempty"`
	IsolatedRule string `msgpack:"ir,omitempty"`

	Counts *wireCounts  `msgpack:"c,omitempty"`
	Streak []wireRun    `msgpack:"k,omitempty"`
	Recent *wireRecent  `msgpack:"r,omitempty"`
	Probes *wireResults `msgpack:"p,omitempty"`

	Calls        wireCalls         `msgpack:"a"`
	IsolatedKeys []wireIsolatedKey `msgpack:"ik,omitempty"`

	// ClockVerdict is one more than the skew.Verdict, or zero if the clock is not
	// measured. The other two are in milliseconds.
	ClockVerdict     int64 `msgpack:"cv,omitempty"`
	ClockOffset      int64 `msgpack:"co,omitempty"`
	ClockUncertainty int64 `msgpack:"cu,omitempty"`
}

// wireCounts is the part of a snapshot that Redis adds up over the pods.
type wireCounts struct {
	Successes int64 `msgpack:"s,omitempty"`
	Failures  int64 `msgpack:"f,omitempty"`
	Slow      int64 `msgpack:"w,omitempty"`
	Cancelled int64 `msgpack:"x,omitempty"`
	Streak    int64 `msgpack:"k,omitempty"`
	Calling   int64 `msgpack:"c,omitempty"`
	Isolated  int64 `msgpack:"i,omitempty"`
}

func (c *wireCounts) counts() circuit.Counts {
	return circuit.Counts{
		Successes: count(c.Successes), Failures: count(c.Failures), SlowCalls: count(c.Slow),
		Cancelled: count(c.Cancelled), ConsecutiveFailures: count(c.Streak),
	}
}

type wireRun struct {
	At age   `msgpack:"t"`
	N  int64 `msgpack:"n"`
}

// wireRecent is circuit.Recent, in tenths of a call.
type wireRecent struct {
	Calls      int64 `msgpack:"c,omitempty"`
	Failures   int64 `msgpack:"f,omitempty"`
	Slow       int64 `msgpack:"w,omitempty"`
	Unanswered int64 `msgpack:"u,omitempty"`
}

type wireResults struct {
	Successes int64 `msgpack:"s,omitempty"`
	Failures  int64 `msgpack:"f,omitempty"`
}

// age is one more than the microseconds before some time, so that zero means never.
type age int64

func ageOf(at, before micros) age {
	if at == 0 {
		return 0
	}
	return age(max(0, before-at) + 1)
}

func (a age) before(t micros) circuit.Instant {
	if a <= 0 {
		return 0
	}
	return t.instant() - micros(a-1).instant()
}

// unlessZero returns a pointer to a value, or nil if that would say nothing.
func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func encodeSnapshot(r *protocol.Report) wireSnapshot {
	at, latest := floorMicros(r.AsOf), ceilMicros(r.AsOf.Add(r.Uncertainty))
	earliest := func(i circuit.Instant) age { return ageOf(floorMicros(i), at) }
	tenths := func(n float64) int64 { return int64(math.Round(10 * n)) }
	counts := wireCounts{Successes: r.Successes, Failures: r.Failures, Slow: r.SlowCalls, Cancelled: r.Cancelled, Streak: r.ConsecutiveFailures}
	if r.Calling {
		counts.Calling = 1
	}
	if r.IsolatedRule != "" && !r.Gone {
		counts.Isolated = 1
	}
	wire := wireSnapshot{
		Node: r.Node, Workload: r.Workload, Seq: r.Seq, Gone: r.Gone, At: at, Uncertainty: latest - at,
		LastSuccess: ageOf(ceilMicros(r.LastSuccess), latest), LastCall: earliest(r.LastCall),
		OldestBad: earliest(r.OldestBad), LastBad: earliest(r.LastBad), IsolatedAt: earliest(r.IsolatedAt), IsolatedRule: r.IsolatedRule,
		Counts:    unlessZero(counts),
		Recent:    unlessZero(wireRecent{tenths(r.Recent.Calls), tenths(r.Recent.Failures), tenths(r.Recent.Slow), tenths(r.Recent.Unanswered)}),
		Namespace: r.Namespace, Calls: encodeCalls(r.CallTotals),
	}
	for _, run := range r.Streak {
		wire.Streak = append(wire.Streak, wireRun{earliest(run.At), run.N})
	}
	for _, k := range r.IsolatedKeys {
		wire.IsolatedKeys = append(wire.IsolatedKeys, wireIsolatedKey{k.Key, text.Clean(k.Rule, maxID), k.Tripped, earliest(k.RejectedAt)})
	}
	if p := r.Probes; p != nil {
		wire.Probes = unlessZero(wireResults{int64(p.Successes), int64(p.Failures)})
	}
	if c := r.Clock; c.Measured {
		wire.ClockVerdict, wire.ClockOffset, wire.ClockUncertainty = int64(c.Verdict)+1, c.Offset.Value.Milliseconds(), c.Offset.Uncertainty.Milliseconds()
	}
	return wire
}

// decodeSnapshots leaves out those that it cannot read: one bad pod must not blind the rest.
func decodeSnapshots(reply *wireReply, tally int64) (snapshots []protocol.Snapshot) {
	for i, packed := range append(reply.Present, reply.Gone...) {
		var wire wireSnapshot
		if unpack(packed, &wire) == nil {
			wire.Gone = i >= len(reply.Present)
			snapshots = append(snapshots, decodeSnapshot(&wire, tally))
		}
	}
	return snapshots
}

func decodeSnapshot(wire *wireSnapshot, tally int64) protocol.Snapshot {
	const maxMillis = math.MaxInt64 / int64(time.Millisecond)
	millis := func(n int64) time.Duration {
		return time.Duration(min(max(n, -maxMillis), maxMillis)) * time.Millisecond
	}
	s := protocol.Snapshot{Namespace: text.Clean(wire.Namespace, maxNamespace), CallTotals: wire.Calls.totals(), Snapshot: circuit.Snapshot{
		Node: text.Clean(wire.Node, circuit.MaxNodeName), Workload: text.Clean(wire.Workload, circuit.MaxNodeName), Gone: wire.Gone,
		AsOf: wire.At.instant(), Uncertainty: max(0, wire.Uncertainty.duration()),
		LastCall: wire.LastCall.before(wire.At), LastSuccess: wire.LastSuccess.before(wire.At + wire.Uncertainty),
	}}
	if verdict := wire.ClockVerdict - 1; verdict >= 0 && verdict <= int64(skew.Skewed) {
		s.Clock = protocol.Clock{Measured: true, Verdict: skew.Verdict(verdict), Offset: skew.Offset{Value: millis(wire.ClockOffset), Uncertainty: millis(wire.ClockUncertainty)}}
	}
	s.IsolatedKeys = decodeIsolatedKeys(wire.IsolatedKeys, wire.At)
	if wire.Tally == nil || *wire.Tally != tally {
		return s
	}
	s.OldestBad, s.LastBad, s.IsolatedAt = wire.OldestBad.before(wire.At), wire.LastBad.before(wire.At), wire.IsolatedAt.before(wire.At)
	s.IsolatedRule = text.Clean(wire.IsolatedRule, maxID)
	if wire.Counts != nil {
		s.Counts = wire.Counts.counts()
	}
	for _, run := range wire.Streak[:min(len(wire.Streak), circuit.MaxRuns)] {
		s.Streak = append(s.Streak, circuit.Run{At: run.At.before(wire.At), N: count(run.N)})
	}
	if r := wire.Recent; r != nil {
		calls := func(tenths int64) float64 { return float64(count(tenths)) / 10 }
		s.Recent = circuit.Recent{Calls: calls(r.Calls), Failures: calls(r.Failures), Slow: calls(r.Slow), Unanswered: calls(r.Unanswered)}
	}
	return s
}
