package store

import (
	"context"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// Roster is a breaker's view together with its clients' records.
type Roster struct {
	View
	// Attached and Departed have their instants on Redis's timeline. A departed
	// client's record stays for as long as its calls count.
	Attached, Departed []Record
	floor              circuit.Instant
}

// Roster reads a breaker and all its clients. If rollCall is not zero, it also
// closes the roll call that went out then. As with a View, an unreadable state
// leaves the token set.
func (s *Store) Roster(ctx context.Context, q Query, rollCall time.Time) (Roster, error) {
	r, err := s.run(ctx, censusScript, s.keys(q.Name), q.args(rollCall.UnixMicro())...)
	if err != nil {
		return Roster{}, err
	}
	return s.decodeRoster(r, &q)
}

func (s *Store) decodeRoster(r *reply, q *Query) (Roster, error) {
	view, err := s.decodeView(r.array(), q)
	roster := Roster{View: view, floor: circuit.Instant(r.duration())}
	roster.Attached, roster.Departed = decodeRecords(r.array()), decodeRecords(r.array())
	if err == nil {
		err = r.err
	}
	return roster, err
}

// decodeRecords leaves out the records that it cannot read: one bad client must
// not blind the rest.
func decodeRecords(r *reply) []Record {
	records := make([]Record, 0, len(r.values))
	for len(r.values) > 0 && r.err == nil {
		if record, ok := decodeRecord([]byte(r.string())); ok {
			records = append(records, record)
		}
	}
	return records
}

// Census returns the accounts of one epoch, for judging the roll call that went
// out at calledAt.
func (r *Roster) Census(epoch uint64, calledAt time.Time) circuit.Census {
	now := circuit.Instant(r.Now.Wall.UnixNano())
	census := circuit.Census{
		Accounts: make([]circuit.Account, 0, len(r.Attached)+len(r.Departed)),
		CalledAt: circuit.Instant(calledAt.UnixNano()),
		Floor:    r.floor,
	}
	add := func(record Record) {
		// A record from the future is from before a step of Redis's clock.
		if record.Epoch == epoch && !record.Muted && record.Account.AsOf <= now {
			census.Accounts = append(census.Accounts, record.Account)
		}
	}
	for _, record := range r.Attached {
		add(record)
	}
	for _, record := range r.Departed {
		record.Account.IsolatedAt = 0
		add(record)
	}
	return census
}
