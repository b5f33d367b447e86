package protocol

import (
	"iter"
	"maps"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Redis lists a breaker's keys in the order of their states' last changes. A reader
// keeps its place in that list, and each of its reports brings back what is new. So
// pushes are only hints for keys too, and a pod needs no request for each key.

// longestAbsence is how long a pod may go without reading the list and be sure to miss no
// recovery. It leaves a minute for catching up.
const longestAbsence = circuit.RecoveredKeyMemory - time.Minute

// KeyCursor is a place in the list. The zero KeyCursor is before any.
type KeyCursor struct {
	// Series names the list. It changes when Redis has lost it, and is zero while there is none.
	Series int64
	Seq    int64
}

// KeyChange is a key's new state.
type KeyChange struct {
	Key    string
	Stored Stored
}

// KeyPage is the changes after a Query's cursor, or the first of them.
type KeyPage struct {
	// Next is the cursor after this page.
	Next    KeyCursor
	Changes []KeyChange
	// Lost is whether the Query's cursor was of a list that Redis no longer has, or has
	// an older copy of. The page then starts from the beginning.
	Lost bool
	More bool
}

// applyKeyPage takes in the page of a reply.
func (m *Machine) applyKeyPage(now circuit.Instant, asked *KeyCursor, page *KeyPage) {
	if asked != nil && m.keys != nil {
		m.keys.readAt = now
	}
	if asked == nil || page.Next == (KeyCursor{}) && !page.Lost {
		return
	}
	m.UseKeys(now)
	k := m.keys
	lost := page.Lost || k.cursor.Series != 0 && k.cursor.Series != page.Next.Series // as a push may have said meanwhile
	if !lost && k.cursor.Seq < asked.Seq {                                           // rereadKeys or noteAbsence has come between
		return
	}
	if k.cursor, k.changes = page.Next, append(k.changes, page.Changes...); lost {
		k.basis.losses, k.terms = k.basis.losses+1, k.terms+1
	}
	if page.More {
		m.reporter.want(now)
	}
}

// ApplyKeyPush takes in a key's state that Redis has pushed, from the given list.
func (m *Machine) ApplyKeyPush(now circuit.Instant, uid string, series int64, change KeyChange) {
	if m.link.state == closed || !m.resource.attached() || uid != m.resource.stored.UID {
		return
	}
	m.UseKeys(now)
	m.keys.changes = append(m.keys.changes, change)
	m.keys.noteSeries(series)
}

// rereadKeys follows a break in the subscription, which a failover would cause. The pod
// reads the latest changes again, and puts back those that are no longer there. Redis
// numbers changes by its clock, in microseconds.
func (m *Machine) rereadKeys() {
	if k := m.keys; k != nil {
		k.cursor.Seq = max(0, k.cursor.Seq-2*replicaLag.Microseconds())
		k.basis.doubts, k.terms = k.basis.doubts+1, k.terms+1
	}
}

// noteAbsence has a pod that has been away for too long forget the fleet's trips, and
// read the list from its beginning.
func (k *keyring) noteAbsence(now circuit.Instant) {
	if now.Sub(k.readAt) > longestAbsence {
		k.cursor, k.readAt, k.basis.absences = KeyCursor{}, now, k.basis.absences+1
	}
}

// noteSeries makes sure that the loss of a list is noticed, though no page of it has been read.
func (k *keyring) noteSeries(series int64) {
	if k.cursor.Series == 0 {
		k.cursor.Series = series
	}
}

// noteKeySeries takes in which list a key's reply came from.
func (m *Machine) noteKeySeries(now circuit.Instant, series int64) {
	keys := m.key.parent.keys
	if keys.noteSeries(series); series != 0 && series < keys.cursor.Series { // it was overtaken by the news of its loss
		m.doubtRedis(now)
	}
}

// FailingKeys is the tripped keys of one breaker, for a reader that makes no calls.
// The zero FailingKeys has none.
type FailingKeys struct {
	cursor KeyCursor
	states map[string]*circuit.State
}

// Cursor returns what to put in Query.Keys.
func (f *FailingKeys) Cursor() *KeyCursor {
	cursor := f.cursor
	return &cursor
}

// Apply takes in the reply to such a query, and reports whether Redis has more.
func (f *FailingKeys) Apply(v *View, c *circuit.Config) (more bool) {
	if f.cursor = v.Keys.Next; v.Keys.Lost || f.states == nil {
		f.states = make(map[string]*circuit.State)
	}
	for _, change := range v.Keys.Changes {
		f.states[change.Key] = change.Stored.State
	}
	maps.DeleteFunc(f.states, func(_ string, s *circuit.State) bool { return !s.Tripped() || s.KeptUntil(c) <= v.Now.Mono })
	return v.Keys.More
}

// All returns each key with its state, in no order.
func (f *FailingKeys) All() iter.Seq2[string, *circuit.State] { return maps.All(f.states) }

// Has reports whether a key is among them.
func (f *FailingKeys) Has(key string) bool { return f.states[key] != nil }

// Len returns the number of keys.
func (f *FailingKeys) Len() int { return len(f.states) }
