package breakertest_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

func TestAnAutomaticKeyTripsWhenItHangs(t *testing.T) {
	for name, c := range map[string]struct {
		otherKeys, healthyCalls int
		gap, limit              time.Duration
	}{
		"a busy key":                  {0, 500, 50 * time.Millisecond, 3 * time.Second},
		"the busiest key among many":  {200, 500, 50 * time.Millisecond, 3 * time.Second},
		"a new key":                   {0, 0, 50 * time.Millisecond, 70 * time.Second},
		"a key that is rarely called": {0, 0, time.Second, 90 * time.Second},
	} {
		client := breakertest.NewClient()
		b := client.Open("hooks")
		for i := range c.otherKeys {
			repeat(20, b.For(strconv.Itoa(i)), nil)
		}
		client.Settle()
		key := b.For("shard-1")
		for range c.healthyCalls {
			permit, _ := key.Allow(t.Context())
			client.Advance(10 * time.Millisecond)
			permit.Done(nil)
		}
		for waited := time.Duration(0); key.Stats().Color == breaker.Green; waited += c.gap {
			wantKey(t, name+" tripping in time", waited < c.limit, true)
			_, _ = key.Allow(t.Context())
			client.Advance(c.gap)
		}
		wantKey(t, "the rule", key.FailingKeys()[0].Rule, "Hung")
	}
}

func TestIgnoredCallsAndOpenStreamsAreNoHang(t *testing.T) {
	client := breakertest.NewClient()
	b := client.Open("hooks")
	for range 120 {
		repeat(10, b.For("ignored"), breaker.Ignore(errDead))
		for range 10 {
			permit, _ := b.For("streams").Allow(t.Context())
			permit.Answered()
		}
		client.Advance(time.Second)
		wantKey(t, "the failing keys", len(b.FailingKeys()), 0)
	}
}
