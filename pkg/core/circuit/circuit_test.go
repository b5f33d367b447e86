package circuit_test

import (
	"cmp"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

// TestMain makes the properties repeatable. -rapid.seed and -rapid.checks
// explore further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.steps": "80", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

const (
	ms  = time.Millisecond
	sec = time.Second
)

// at is an instant, counted from the start of a test.
func at(d time.Duration) circuit.Instant { return circuit.Instant(1000*time.Hour + d) }

func moment(d time.Duration) circuit.Moment {
	return circuit.Moment{Mono: at(d), Wall: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).Add(d)}
}

// fataler is a *testing.T or a *rapid.T.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func resolve(t fataler, c circuit.Config) *circuit.Config {
	t.Helper()
	c, err := c.Resolve()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return &c
}

// listed is resolve with rules and a cool-off filled in, so that nothing is automatic.
func listed(t fataler, c circuit.Config) *circuit.Config {
	t.Helper()
	if c.Automatic() {
		c.Trip.ConsecutiveFailures = 5
	}
	if r := &c.Recovery; r.Automatic() {
		r.CoolOff, r.MaxCoolOff = 5*sec, cmp.Or(r.MaxCoolOff, time.Minute)
	}
	return resolve(t, c)
}

func equal[V comparable](t fataler, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %+v, want %+v", what, got, want)
	}
}
