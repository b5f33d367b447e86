package protocol

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// Op is the kind of a Request.
type Op uint8

// The requests. All but the last two run a script and return a View.
const (
	OpReport        Op = iota // make a report, or only read if there is none
	OpSwap                    // replace the state
	OpStartRollCall           // ask every pod to report at once
	OpReadFleet               // read every pod's snapshot, and close a roll call
	OpAnswer                  // answer a roll call with "nothing new"
	OpCountAwaited            // count the pods that have yet to answer
)

// Request is one exchange with Redis about one breaker. Each is safe to repeat.
type Request struct {
	Op Op
	Query
	// Client names the pod.
	Client string
	// Epoch is that of the state as the pod knows it.
	Epoch uint64
	// ID tells a resend of OpStartRollCall or OpSwap from a new one. For a swap it
	// becomes the state's token.
	ID string
	// RollCall is the one being answered or closed, by its time on Redis's clock.
	RollCall circuit.Instant
	Report   *Report
	Swap     *Swap
	// Recorded is, in the operator's OpReadFleet, the least that Totals.Incidents can be.
	Recorded IncidentCalls
}

// Query says what the reader already has, so that a reply can leave it out.
type Query struct {
	// UID is the resource that the reader knows, or "".
	UID string
	// Revision and Token name the config and the state that it knows.
	Revision, Token string
	// LockedGreen is whether a Green lock is in force. Counts are cleared when it changes.
	LockedGreen bool
	// Span is how long a call stays in the counts.
	Span time.Duration
	// Expired is the leases that have run out by the reader's stopwatch. Redis frees
	// none by its own clock, which may step.
	Expired []uint64

	// Keys asks for the keys whose states have changed since that cursor.
	Keys *KeyCursor
	// Key makes the request one about that key of the breaker.
	Key *KeyQuery
}

// KeyQuery names a key. A reader that is no pod needs only the Name.
type KeyQuery struct {
	Name string
	// IdleTimeout is how long Redis keeps what pods report of it.
	IdleTimeout time.Duration
	// MinimumNodes is the config's, for choosing who must answer a roll call.
	MinimumNodes int
}

// Snapshot is what Redis keeps of one pod. Each report replaces the last, so a
// resend cannot double it.
type Snapshot struct {
	circuit.Snapshot
	// Namespace is the pod's. In a reply it is "" for the breaker's own.
	Namespace string
	Clock     Clock
	// CallTotals is the pod's calls since it opened the breaker.
	CallTotals
	// IsolatedKeys is some of the keys whose calls the pod has lately rejected by itself.
	IsolatedKeys []IsolatedKey
}

// Clock is a pod's verdict on its own wall clock.
type Clock struct {
	// Measured is false when the pod does not report on its clock.
	Measured bool
	Verdict  skew.Verdict
	Offset   skew.Offset
}

// Report is what a pod tells Redis.
type Report struct {
	// Seq grows with each report, so that Redis can tell a resend.
	Seq uint64
	// Snapshot has its instants on Redis's clock. Gone detaches the pod.
	Snapshot
	// Calling is whether the pod has made or rejected a call within the window.
	Calling bool
	// Early is whether failures brought the report forward. Redis refuses it from a
	// pod that has answered the open roll call, since failures would otherwise be
	// counted up to a later time than successes.
	Early bool
	// Notify has the operator look at the breaker.
	Notify bool

	// These are since the last report. NewFailures is only those in the pod's streak.
	NewBad      bool
	NewFailures int64
	LastFailure Failure
	Traffic     circuit.Traffic

	// KeySuccess is when a call of any of the breaker's keys last succeeded, or earlier.
	KeySuccess circuit.Instant

	Counted Counted

	// Probes is set while the shared state is tripped.
	Probes *ProbeReport
}

// Failure describes a failed call.
type Failure struct {
	At         circuit.Instant
	Class      string
	RetryAfter time.Duration
}

// ProbeReport is all of one pod's part in a Yellow.
type ProbeReport struct {
	// Hold is the leases that the pod keeps; Redis frees its others. Want is those
	// that it asks for, which Redis grants while fewer than Slots are taken.
	Hold, Want []uint64
	Slots      int
	// Successes and Failures are the pod's results in this Yellow.
	Successes, Failures int
	// Unused is whether a call gave up waiting for a lease, and no other came to use it.
	Unused bool
}

// Swap replaces the state, if Redis still holds the write named by Query.Token.
type Swap struct {
	State circuit.State
	// Unknown is Stored.Unknown of the state that this one was computed from.
	Unknown string
	// Log records State.Last for the operator's Events.
	Log bool
	// Push sends the state to every pod, and Notify tells the operator.
	Push, Notify bool
	// Term fences an operator's swap. It is zero for a pod's.
	Term int64

	// Keep is how long Redis keeps a key's state, and Unlisted leaves it out of the list of changes.
	Keep     time.Duration
	Unlisted bool
	// PutBack is whether a key's state is one that Redis seems to have lost.
	PutBack bool
}
