package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// FailureLog is how many reports of failures Totals.Failures holds.
const FailureLog = 16

// Presence is what Redis says of a breaker's resource.
type Presence uint8

// A resource is Absent if there never was one, or Redis has lost it.
const (
	Absent Presence = iota
	Present
	Deleted
)

// Config is a resource's config as stored.
type Config struct {
	UID        string
	Generation int64
	// Term is that of the operator that wrote it.
	Term int64
	// Serial orders the writes of one term, deletions too.
	Serial int64
	// Revision changes when Spec does.
	Revision string
	// Spec is nil if the reader already has this revision, or asked about a key.
	Spec *circuit.Spec
	// ReadOnly is set on a config of an earlier format. Pods obey it, but cannot
	// share the breaker until the operator has written it again.
	ReadOnly bool
}

// Stored is the state as one reply or push gave it.
type Stored struct {
	// Token names this very write. It is "" if Redis has no state.
	Token string
	// State is nil if there is none, or if the reader already has this token.
	State *circuit.State
	// Unknown is the stored document, if it has fields that this release does not
	// know. A swap carries them over.
	Unknown string
}

// Totals is what Redis has added up of the pods' reports. Its instants are on
// Redis's clock. Failures are reported sooner than successes, so totals are never
// enough for a trip: they only prompt a roll call.
type Totals struct {
	// Counts, Calling and Isolated are sums over the snapshots of this epoch.
	circuit.Counts
	Calling, Isolated int64
	// Pods is the number of snapshots.
	Pods int64
	// ManyNodes is whether pods on more than one node have reported lately.
	ManyNodes bool

	LastSuccess circuit.Instant
	LastFailure Failure
	// NewFailures is the last reports of failures that are newer than LastSuccess.
	NewFailures []circuit.Run
	// KeySuccess is the newest Report.KeySuccess.
	KeySuccess circuit.Instant
	// Unjudged is whether there has been bad news since the last roll call.
	Unjudged bool
	// Judged is the time of that roll call.
	Judged circuit.Instant

	// Traffic is the sum of all that has been reported since Series began. A later
	// series begins when Redis loses data.
	Traffic circuit.Traffic
	Series  int64
	// Calls is the calls of all pods since then, present or gone. Incidents also has
	// those of earlier series.
	Calls     CallTotals
	Incidents IncidentCalls

	RollCallOpen bool
	// RollCallWait is how long until a roll call would be allowed.
	RollCallWait time.Duration

	Probes ProbeTotals
}

// ProbeTotals is the fleet's probes in this Yellow.
type ProbeTotals struct {
	Leases              []Grant
	Successes, Failures int
	// Unused is whether a lease has gone unused since the last one was granted.
	Unused bool
}

// Grant is a lease, with its age by Redis's clock.
type Grant struct {
	ID  uint64
	Age time.Duration
}

// Pooled returns the fleet's counts, with the streak across pods in place of the
// sum of their own streaks.
func (t *Totals) Pooled() circuit.Counts {
	counts := t.Counts
	if len(t.NewFailures) < FailureLog { // else the log is too short, and the sum stands in
		var logged int64
		for _, run := range t.NewFailures {
			logged += run.N
		}
		counts.ConsecutiveFailures = min(counts.ConsecutiveFailures, logged)
	}
	return counts
}

// View is one breaker as Redis had it at one moment.
type View struct {
	// Now is Redis's time, and when the reply was heard.
	Now      circuit.Moment
	Presence Presence
	Config   Config
	Stored   Stored
	Totals   Totals
	// Keys answers Query.Keys. For a Query.Key it has only the series.
	Keys KeyPage
}

// RedisTime returns Now on Redis's clock.
func (v *View) RedisTime() circuit.Instant { return circuit.Instant(v.Now.Wall.UnixNano()) }

// predates reports whether the view is of an earlier resource of the same name,
// or of its deletion, as an old backup or a lagging replica would have it.
func (v *View) predates(known *Config) bool {
	return v.Presence != Absent && v.Config.UID != known.UID && v.Config.Term == known.Term && v.Config.Serial < known.Serial
}

// Reply is Redis's answer to a Request.
type Reply struct {
	// Accepted is whether the request took effect.
	Accepted bool
	View
	// RollCall is the time of the one that OpStartRollCall began.
	RollCall circuit.Instant
	// Awaited is the number of pods that have yet to answer it.
	Awaited int64
	// Unlisted is whether it also reached pods that have no snapshot, as after a
	// loss of data. Their answers cannot be counted, so they get the full time.
	Unlisted bool
	// KeyWasReset refuses to put back a key's trip, since its parent has been reset after it.
	KeyWasReset bool
	// Snapshots and DroppedSuccess answer OpReadFleet. A snapshot from an earlier
	// epoch keeps only what outlives a transition.
	Snapshots      []Snapshot
	DroppedSuccess circuit.Instant
}

// Fleet returns the snapshots for judging the roll call that went out at calledAt.
func (r *Reply) Fleet(calledAt circuit.Instant) circuit.Fleet {
	fleet := circuit.Fleet{Snapshots: make([]circuit.Snapshot, 0, len(r.Snapshots)), CalledAt: calledAt, DroppedSuccess: r.DroppedSuccess}
	for i := range r.Snapshots {
		// One from the future is from before a step of Redis's clock.
		if s := &r.Snapshots[i]; s.AsOf <= r.RedisTime() {
			fleet.Snapshots = append(fleet.Snapshots, s.Snapshot)
		}
	}
	return fleet
}

// Fault is why a request got no reply.
type Fault struct {
	// Cause is fit for a log.
	Cause string
	// OneBreaker is whether it is about this breaker's keys, not all of Redis.
	OneBreaker bool
}
