package store

import (
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// RollCallLimit is the longest that a roll call waits for answers.
const RollCallLimit = 500 * time.Millisecond

// Query says which breaker to read, and what the reader already has of it.
type Query struct {
	Name Name
	// UID is the resource that the reader knows, or "".
	UID string
	// Revision and Token name the config and the state that it knows.
	Revision, Token string
	// Muted is whether a Green lock is in force. Counts are cleared when it changes.
	Muted bool
	// Span is how long a call stays in the counts.
	Span time.Duration
}

// args are the first arguments of every script that includes pool.lua.
func (q *Query) args(more ...any) []any {
	return append([]any{q.UID, q.Revision, q.Token, bit(q.Muted), q.Span.Microseconds(), RollCallLimit.Microseconds()}, more...)
}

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
	// Serial orders the writes of one term, deletions too. The Store sets it.
	Serial int64
	// Revision changes when Spec does.
	Revision string
	// Spec is nil if the reader already has this revision.
	Spec *circuit.Spec
}

// Stored is the state as one reply or message gave it.
type Stored struct {
	// Token names this very write. It is "" if Redis has no state.
	Token string
	// State is nil if there is none, or if the reader already has this token.
	State *circuit.State
}

// Pool is the fleet's running totals, as far as they have been reported.
type Pool struct {
	circuit.Counts
	LastSuccessAt, LastFailureAt time.Time
	LastFailure                  string
	// Unjudged is whether a call has gone badly since the last roll call.
	Unjudged bool
	// RollCallOpen is whether a roll call is under way.
	RollCallOpen bool
	// RollCallWait is how long until a roll call would be allowed.
	RollCallWait time.Duration
	// ManyNodes is whether clients on more than one node have reported lately.
	ManyNodes bool
}

// View is one breaker as Redis had it at one moment.
type View struct {
	// Sample is the round trip, as a reading of Redis's clock.
	Sample skew.Sample
	// Now is Redis's time, and when the reply was heard.
	Now circuit.Moment
	// Accepted is false if the report sent was not applied, and must be redone.
	Accepted bool
	Presence Presence
	Config   Config
	Stored   Stored
	Pool     Pool
}

// Predates reports whether the view is of an earlier resource of the same name,
// or of its deletion, as an old snapshot or a lagging replica would have it.
func (v *View) Predates(known *Config) bool {
	return v.Presence != Absent && v.Config.UID != known.UID && v.Config.Term == known.Term && v.Config.Serial < known.Serial
}

// decodeView reads what view in pool.lua returns. With an unreadable state it
// returns the error and all the rest, the token included.
func (s *Store) decodeView(r *reply, q *Query) (View, error) {
	var v View
	v.Now = circuit.Moment{Watch: r.received, Wall: r.time()}
	v.Sample, v.Accepted = s.sample(r, v.Now.Wall), r.bool()
	configured := r.bool()
	v.Config = Config{UID: r.string(), Generation: r.int(), Term: r.int(), Serial: r.int(), Revision: r.string()}
	spec := r.string()
	token, writtenAt, state := r.string(), r.time(), r.string()
	v.Pool = Pool{
		Counts:        circuit.Counts{Successes: r.int(), Failures: r.int(), SlowCalls: r.int(), ConsecutiveFailures: r.int()},
		LastSuccessAt: r.time(), LastFailureAt: r.time(), LastFailure: text.Clean(r.string(), circuit.MaxText),
		Unjudged: r.bool(), RollCallOpen: r.bool(), RollCallWait: min(r.duration(), time.Second), ManyNodes: r.bool(),
	}
	if r.err != nil {
		return View{}, r.err
	}
	switch {
	case configured && v.Config.UID == "":
		v.Presence = Deleted
		return v, nil
	case configured:
		v.Presence = Present
		if v.Config.UID != q.UID || v.Config.Revision != q.Revision {
			decoded, err := decodeSpec(spec)
			if err != nil {
				return v, err
			}
			v.Config.Spec = &decoded
		}
	}
	var err error
	v.Stored, err = decodeStored(token, q.Token, state, v.Now.Wall.Sub(writtenAt), r.received)
	return v, err
}

func decodeStored(token, knownToken, body string, age time.Duration, heard circuit.Instant) (Stored, error) {
	stored := Stored{Token: token}
	if token == "" || token == knownToken {
		return stored, nil
	}
	state, err := decodeState(body, age, heard)
	if err == nil {
		stored.State = &state
	}
	return stored, err
}
