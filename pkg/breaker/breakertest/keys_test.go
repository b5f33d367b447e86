package breakertest_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

var errDead = errors.New("the host is dead")

// try makes a call that returns result, and reports whether it ran.
func try(b *breaker.Breaker, result error) (ran bool) {
	_ = b.Do(context.Background(), func(context.Context) error {
		ran = true
		return result
	})
	return ran
}

func repeat(n int, b *breaker.Breaker, result error) (ran int) {
	for range n {
		if try(b, result) {
			ran++
		}
	}
	return ran
}

func wantKey[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func threeInARow() breaker.Option {
	return breaker.WithConfig(breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 3}, Recovery: breaker.Recovery{CoolOff: time.Minute}})
}

func TestAKeyTripsAndRecoversByItself(t *testing.T) {
	var told []string
	client := breakertest.NewClient(breaker.OnTransition(func(t breaker.Transition) { told = append(told, fmt.Sprint(t.Key, " ", t.Reason)) }))
	b := client.Open("hooks", threeInARow())
	wantKey(t, "the calls that ran", repeat(5, b.For("a"), errDead), 3)
	wantKey(t, "another key and the parent", repeat(2, b.For("b"), nil)+repeat(1, b, nil), 3)
	wantKey(t, "the failing keys", len(b.FailingKeys()), 1)
	client.Advance(time.Minute)
	wantKey(t, "the calls after the cool-off", repeat(2, b.For("b").For("a"), nil), 2)
	client.Settle()
	wantKey(t, "the transitions", strings.Join(told, ", "), "a Tripped, a CoolOffEnded, a Recovered")
	wantKey(t, "the key's stats", b.For("a").Stats(), breaker.Stats{Successes: 2, Failures: 3, Rejected: 2})
	wantKey(t, "the parent's stats", b.Stats(), breaker.Stats{Successes: 5, Failures: 3, Rejected: 2})

	client.Force(b.For("c"), breaker.Red)
	wantKey(t, "the colors", fmt.Sprint(b.For("c").Color(), b.Color()), "Red Green")
}

func TestAHealthyKeysSuccessesCountForAsLongAsTheWindow(t *testing.T) {
	client := breakertest.NewClient()
	b := client.Open("hooks", breaker.WithConfig(breaker.Config{Window: 10 * time.Second, Trip: breaker.Trip{FailureRate: breaker.FailureRate{MinimumCalls: 4}}}))
	for _, key := range []string{"recent", "old"} {
		repeat(10, b.For(key), nil)
	}
	repeat(100_000, b.For("busy"), nil) // more than a healthy key can note
	client.Advance(8 * time.Second)
	wantKey(t, "failures beside recent successes", repeat(20, b.For("recent"), errDead), 10)
	wantKey(t, "the busy key's successes", b.For("busy").Metadata().Successes, 100_000)
	client.Advance(2 * time.Second)
	wantKey(t, "failures after old ones", repeat(20, b.For("old"), errDead), 4)
}

func TestASlowKeyTrips(t *testing.T) {
	client := breakertest.NewClient()
	b := client.Open("hooks", breaker.WithConfig(breaker.Config{
		Trip: breaker.Trip{SlowCallRate: breaker.SlowCallRate{SlowerThan: time.Second, MinimumCalls: 2}}, Recovery: breaker.Recovery{CoolOff: time.Hour},
	}))
	for range 2 {
		_ = b.For("slow").Do(t.Context(), func(context.Context) error {
			client.Advance(2 * time.Second)
			return nil
		})
	}
	wantKey(t, "the color", b.For("slow").Color(), breaker.Red)
}

func TestADeadKeyIsProbedEverMoreRarelyUpToALimit(t *testing.T) {
	for gap, calls := range map[time.Duration]int{2 * time.Second: 2000, 10 * time.Minute: 600} {
		client := breakertest.NewClient()
		key := client.Open("hooks").For("gone")
		var probes []int
		for i := range calls {
			if try(key, errDead) {
				probes = append(probes, i)
			}
			client.Advance(gap)
		}
		lastWait := time.Duration(probes[len(probes)-1]-probes[len(probes)-2]) * gap
		if len(probes) > calls/4 || lastWait < min(50*gap, time.Hour) || lastWait > time.Hour+gap {
			t.Errorf("with a call every %v, %d of %d ran, the last after %v", gap, len(probes), calls, lastWait)
		}
		client.Advance(time.Hour)
		wantKey(t, "the calls once it is back", repeat(10, key, nil), 10)
	}
}

func TestIdleKeysAreEvictedAndTheirHandlesStillWork(t *testing.T) {
	client := breakertest.NewClient()
	b := client.Open("hooks", threeInARow())
	kept, flaky, red := b.For("kept"), b.For("flaky"), b.For("red")
	underWay, _ := kept.Allow(t.Context())
	repeat(2, flaky, errDead)
	repeat(3, red, errDead)
	client.Advance(59 * time.Minute)
	wantKey(t, "being kept before the timeout", b.For("kept") == kept && b.For("flaky") == flaky, true)
	client.Advance(2 * time.Minute)
	wantKey(t, "being evicted, unless tripped", b.For("kept") != kept && b.For("flaky") != flaky && b.For("red") == red, true)

	underWay.Done(errDead)
	repeat(1, kept, errDead)
	repeat(1, b.For("kept"), errDead)
	wantKey(t, "the old and the new handle", fmt.Sprint(kept.Color(), b.For("kept").Color(), try(kept, nil)), "Red Red false")
	client.Advance(25 * time.Hour)
	wantKey(t, "the failing keys after a day with no call", len(b.FailingKeys()), 0)
}

func TestAKeyUsedTwiceInACallCountsOnce(t *testing.T) {
	client := breakertest.NewClient()
	b := client.Open("hooks", threeInARow())
	nested := func(result error) error {
		return b.For("a").Do(t.Context(), func(ctx context.Context) error {
			return b.For("a").Do(ctx, func(context.Context) error { return result })
		})
	}
	for range 3 {
		wantKey(t, "a failure", nested(errDead), errDead)
	}
	client.Advance(time.Minute)
	wantKey(t, "the probe", nested(nil), nil)
	wantKey(t, "the stats", b.For("a").Stats(), breaker.Stats{Successes: 1, Failures: 3})
}

func TestPastTheLimitsCallsRunAndThatIsSaidOnce(t *testing.T) {
	var log bytes.Buffer
	client := breakertest.NewClient(breaker.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	b := client.Open("hooks", threeInARow())
	repeat(2, b.For("failing"), errDead)
	first := b.For("0")
	for i := range 2 * breaker.MaxKeys {
		wantKey(t, "a new key's call", try(b.For(strconv.Itoa(i)), nil), true)
	}
	wantKey(t, "the failing key's calls after the flood", repeat(5, b.For("failing"), errDead), 1)
	wantKey(t, "an early handle", repeat(5, first, errDead), 3)
	for _, letter := range []string{"a", "b"} {
		wantKey(t, "a long key's calls", repeat(5, b.For(strings.Repeat(letter, breaker.MaxKeyLength+1)), errDead), 5)
	}
	client.Settle()
	wantKey(t, "the successes", b.Stats().Successes, 2*breaker.MaxKeys)
	wantKey(t, "the lines in "+log.String(), fmt.Sprint(strings.Count(log.String(), "too many keys"), strings.Count(log.String(), "too long")), "1 1")
}

func TestKeysCountEveryCallUnderContention(t *testing.T) {
	client, err := breaker.New(breaker.WithRedisURL(""), breaker.WithLogger(slog.New(slog.DiscardHandler)))
	wantKey(t, "opening", err, nil)
	b, err := client.Breaker(t.Context(), "hooks", breaker.WithConfig(breaker.Config{PerKey: breaker.PerKey{IdleTimeout: time.Second}, Window: time.Second}))
	wantKey(t, "opening", err, nil)
	const workers = 4
	var calls [workers]uint64
	var running sync.WaitGroup
	for w := range workers {
		running.Go(func() {
			kept := b.For("kept")
			for began := time.Now(); time.Since(began) < 3*time.Second; time.Sleep(time.Millisecond) {
				for i := range 20 {
					key, result := b.For(strconv.Itoa(int(calls[w])/500+i)), error(nil)
					if calls[w]++; calls[w]%4000 == 0 {
						key = kept
					}
					if calls[w]%7 == 0 || i == 3 {
						result = errDead
					}
					try(key, result)
				}
				b.FailingKeys()
			}
		})
	}
	running.Wait()
	var counted uint64
	for began := time.Now(); counted != calls[0]+calls[1]+calls[2]+calls[3]; time.Sleep(10 * time.Millisecond) {
		s := b.Stats()
		counted = s.Successes + s.Failures + s.Rejected
		wantKey(t, fmt.Sprint("counting ", calls, " as ", s), time.Since(began) < 10*time.Second, true)
	}
}

func TestTheKeysOfADroppedClientAreFreed(t *testing.T) {
	key := func() weak.Pointer[breaker.Breaker] {
		client, err := breaker.New(breaker.WithRedisURL(""))
		wantKey(t, "opening", err, nil)
		b, err := client.Breaker(t.Context(), "hooks", threeInARow())
		wantKey(t, "opening", err, nil)
		try(b.For("a"), nil)
		wantKey(t, "closing", client.Close(), nil)
		return weak.Make(b.For("a"))
	}()
	for began := time.Now(); key.Value() != nil; time.Sleep(100 * time.Millisecond) {
		wantKey(t, "being freed in time", time.Since(began) < 20*time.Second, true)
		runtime.GC()
	}
}
