package upgrade

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// knowledge is what a pod of the release knew of each breaker before the upgrade.
type knowledge map[string]breaker.Metadata

// sameTime allows for a status's whole seconds, and for the trip of a reply.
func sameTime(what string, got, wanted time.Time) error {
	if got.Sub(wanted).Abs() > 2*time.Second {
		return fmt.Errorf("%s is %v, want %v", what, got, wanted)
	}
	return nil
}

// knownTo checks that a new pod has the trips and times that the old pod had.
func (k knowledge) knownTo(name string, p *lab.Pod) error {
	got, old := p.Metadata(), k[name]
	return errors.Join(
		lab.Equal("the trips of "+name, got.Trips, old.Trips),
		sameTime("the trip of "+name, got.BreachedAt, old.BreachedAt), sameTime("the recovery of "+name, got.RecoveredAt, old.RecoveredAt),
	)
}

// obeyedBy checks that a new pod has the color, the deadline and the lock that the old pod had.
func (k knowledge) obeyedBy(name string, p *lab.Pod) error {
	got, old := p.Metadata(), k[name]
	err := errors.Join(
		lab.Equal("the color", got.Color, old.Color),
		sameTime("the deadline", got.RecoveryScheduledAfter, old.RecoveryScheduledAfter),
		lab.Equal("being locked", got.Lock != nil, name == "locked"),
	)
	if got.Lock != nil && old.Lock != nil {
		err = errors.Join(err, lab.Equal("the lock's reason", got.Lock.Reason, "maintenance"), sameTime("the lock's end", got.Lock.Until, old.Lock.Until))
	}
	if old.Color == breaker.Red {
		err = errors.Join(err, p.Rejects())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func want[V comparable](t *testing.T, what string, got, wanted V) {
	t.Helper()
	lab.Must(t, lab.Equal(what, got, wanted))
}
