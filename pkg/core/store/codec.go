package store

import (
	"errors"
	"math"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/protocol"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// mixedRounds is for how many rounds reports from two nodes make Totals.ManyNodes.
const mixedRounds = 3

func encodeRequest(n Name, r *protocol.Request, now circuit.Instant) (_ []byte, err error) {
	wire := wireRequest{
		UID: r.UID, Revision: r.Revision, Token: r.Token, Green: r.LockedGreen, Span: floorMicros(r.Span), Expired: r.Expired,
		Client: r.Client, Epoch: r.Epoch, ID: r.ID, RollCall: floorMicros(r.RollCall), Recorded: unlessZero(encodeIncidentCalls(r.Recorded)),
	}
	if key := r.Key; key != nil {
		wire.Key = &wireKey{key.Name, floorMicros(key.IdleTimeout), key.MinimumNodes}
	}
	wire.Keys = (*wireKeyCursor)(r.Keys)
	if r.Report != nil {
		if wire.Report = encodeReport(r.Report); r.Report.Namespace == n.Namespace {
			wire.Report.Snapshot.Namespace = ""
		}
		if c := &r.Report.Counted; r.Key == nil { // a key's calls are counted with its parent's
			wire.Report.Counted = &wireCounted{encodeCalls(c.Own), encodeIncidentCalls(c.Fleet), c.Series}
		}
	}
	if swap := r.Swap; swap != nil {
		wire.Swap = &wireSwap{
			Epoch: swap.State.Last.Epoch, Push: swap.Push, Notify: swap.Notify, Term: swap.Term,
			Reset: swap.Log && swap.State.Last.Kind == circuit.Reset, Tripped: swap.State.Tripped(), Unlisted: swap.Unlisted, Keep: floorMicros(swap.Keep),
		}
		if swap.PutBack && swap.State.Tripped() {
			wire.Swap.TrippedAt = micros(swap.State.LastTrip.Time.UnixMicro())
		}
		if wire.Swap.State, err = encodeState(&swap.State, swap.Unknown, now); err == nil && swap.Log {
			wire.Swap.Log, err = marshal(swap.State.Last)
		}
		if err != nil {
			return nil, err
		}
	}
	return pack(&wire)
}

func encodeReport(r *protocol.Report) *wireReport {
	wire := &wireReport{Snapshot: encodeSnapshot(r), Early: r.Early, Notify: r.Notify, Bad: r.NewBad, Failures: r.NewFailures}
	wire.KeySuccess = floorMicros(r.KeySuccess)
	if f := r.LastFailure; f.At != 0 {
		wire.Failure = &wireFailure{ceilMicros(f.At), f.Class, floorMicros(f.RetryAfter)}
	}
	if r.Traffic != (circuit.Traffic{}) {
		wire.Traffic = &r.Traffic
	}
	if p := r.Probes; p != nil {
		wire.Probes = &wireProbes{p.Hold, p.Want, p.Slots, p.Unused}
	}
	return wire
}

// decodeReply reads what reply in view.lua returns. With an unreadable config or
// state it returns the error and all the rest.
func decodeReply(packed string, q *protocol.Query, heard circuit.Instant) (reply protocol.Reply, err error) {
	var wire wireReply
	var totals wireTotals
	if unpack(packed, &wire) != nil || unpack(wire.Totals, &totals) != nil || !finite(&totals.Traffic) {
		return reply, corrupt("totals", errors.New("a value is of the wrong kind"))
	}
	reply = protocol.Reply{
		Accepted: wire.Accepted, RollCall: wire.RollCall.instant(), Awaited: wire.Awaited, Unlisted: wire.Unlisted, KeyWasReset: wire.KeyWasReset,
		DroppedSuccess: totals.Dropped.instant(), Snapshots: decodeSnapshots(&wire, totals.Tally),
	}
	reply.Now = circuit.Moment{Mono: heard, Wall: time.Unix(0, int64(wire.Now.instant())).UTC()}
	reply.Totals, reply.Stored.Token = decodeTotals(&totals, &wire), wire.Token
	reply.Keys = decodeKeyPage(&wire.Keys, wire.Now, heard)
	if c := wire.Config; c != nil {
		reply.Config = protocol.Config{UID: c.UID, Generation: c.Generation, Term: c.Term, Serial: c.Serial, Revision: c.Revision, ReadOnly: c.ReadOnly}
		if reply.Presence = protocol.Present; c.UID == "" {
			reply.Presence = protocol.Deleted
		} else if q.Key == nil && (c.UID != q.UID || c.Revision != q.Revision) {
			spec, err := decodeSpec(c.Body)
			if err != nil {
				return reply, err
			}
			reply.Config.Spec = &spec
		}
	}
	if wire.Token != "" && wire.Token != q.Token {
		reply.Stored, err = decodeState(wire.Token, wire.State, (wire.Now - wire.StateAt).duration(), heard)
	}
	return reply, err
}

// finite reports whether totals of traffic can be worked with, and written as JSON.
func finite(t *circuit.Traffic) bool {
	sum := 0.0
	for _, n := range []float64{
		t.Started, t.Rejected, t.Successes, t.Failures, t.Ignored, t.Answered, t.Timeouts, t.Throttled,
		t.Latency.N, t.Latency.LogSum, t.Deadline.N, t.Deadline.LogSum,
	} {
		sum += math.Abs(n)
	}
	return sum < 1e30
}

func decodeTotals(wire *wireTotals, reply *wireReply) protocol.Totals {
	t := protocol.Totals{
		Counts: wire.Sums.counts(), Calling: count(wire.Sums.Calling), Isolated: count(wire.Sums.Isolated), Pods: min(count(reply.Pods), 1<<20),
		ManyNodes:   wire.Mixed != nil && wire.Round-*wire.Mixed <= mixedRounds,
		LastSuccess: wire.Success.instant(), KeySuccess: wire.KeySuccess.instant(),
		LastFailure: protocol.Failure{
			At: wire.Failure.At.instant(), Class: text.Clean(wire.Failure.Class, circuit.MaxText), RetryAfter: max(0, wire.Failure.RetryAfter.duration()),
		},
		Unjudged: wire.Bad > wire.Judged, Judged: wire.Judged.instant(),
		Traffic: wire.Traffic, Series: wire.Series, Calls: wire.Calls.totals(), Incidents: wire.incidents(),
		RollCallOpen: wire.RollOpen, RollCallWait: min(reply.RollWait.duration(), time.Second),
		Probes: protocol.ProbeTotals{Successes: int(count(wire.Probes.Successes)), Failures: int(count(wire.Probes.Failures)), Unused: wire.Unused},
	}
	for _, f := range wire.Failures[:min(len(wire.Failures), protocol.FailureLog)] {
		t.NewFailures = append(t.NewFailures, circuit.Run{At: f.At.instant(), N: count(f.N)})
	}
	for _, lease := range wire.Leases[:min(len(wire.Leases), circuit.MaxConcurrentProbes)] {
		t.Probes.Leases = append(t.Probes.Leases, protocol.Grant{ID: lease.ID, Age: (reply.Now - lease.At).duration()})
	}
	return t
}
