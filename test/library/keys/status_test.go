package keys_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// names returns a check of the keys that pods name to the operator, each with its rule.
func (f *fleet) names(want ...string) func() error {
	return func() error {
		reply, err := f.Fleet()
		var got []string
		for _, s := range reply.Snapshots {
			for _, k := range s.IsolatedKeys {
				got = append(got, k.Key+" "+k.Rule)
			}
		}
		return errors.Join(err, lab.Equal("the isolated keys", fmt.Sprintf("%q", got), fmt.Sprintf("%q", want)))
	}
}

func TestAPodNamesAKeyThatItRampsUpButNoneThatTheFleetHasTripped(t *testing.T) {
	config := fiveInARow(3 * time.Second)
	config.Recovery.RampUp = forever
	f := newFleet(t, config, 5)
	f.kill(dead)
	p := f.all[0].On(dead)
	lab.Must(t, p.Rejects())
	lab.Consistently(t, 2*time.Second, f.names())
	p.Probe(nil)
	lab.Eventually(t, func() error {
		p.Try(nil)
		return f.names(dead + " RampingUp")()
	})
	f.Reset()
	lab.Eventually(t, f.names())
}

func TestAPodNamesTheLongestKeyThoughRedisRefusesItsTrip(t *testing.T) {
	f := newFleet(t, fiveInARow(forever), 0)
	f.redis.Do("ACL", "SETUSER", "app", "on", ">hunter2", "~*", "&*", "+@all", "-zadd")
	long := strings.Repeat("\xff", breaker.MaxKeyLength)
	p := f.addPod(breaker.WithRedisURL("redis://app:hunter2@"+f.redis.Addr), breaker.WithWorkload(strings.Repeat("w", 253))).On(long)
	p.Fail(5)
	lab.Eventually(t, func() error { return errors.Join(p.Rejects(), f.names(long+" ConsecutiveFailures")()) })
	lab.Eventually(t, f.names()) // once its calls have stopped
}
