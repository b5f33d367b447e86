// Package endusers_test holds one property: whatever end users send through a
// proxy to a healthy backend, no failure is counted.
package endusers_test

import (
	"flag"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the requests")
	requests = flag.Int("requests", 400, "how many to send over each protocol")
)

const (
	users = 4
	// The proxy allows more than the backend does, so requests meet both limits.
	proxyBodyLimit, backendBodyLimit     = 1 << 20, 100 << 10
	proxyHeaderLimit, backendHeaderLimit = 256 << 10, 8 << 10
)

// watch returns a breaker that any failure trips, and that keeps its text.
func watch(t *testing.T, name string) *breaker.Breaker {
	client := breakertest.NewClient()
	t.Cleanup(func() { _ = client.Close() })
	return client.Open(name, breaker.WithErrorText(), breaker.WithConfig(breaker.Config{Trip: breaker.Trip{Failures: 1}}))
}

// crowd has several users at once send requests, each made from its own seed.
func crowd(send func(*rand.Rand)) {
	var group sync.WaitGroup
	for user := range users {
		group.Go(func() {
			for i := user; i < *requests; i += users {
				send(rand.New(rand.NewPCG(*seed, uint64(i))))
			}
		})
	}
	group.Wait()
}

// wantNoFailure also checks that both good and bad requests got as far as b.
func wantNoFailure(t *testing.T, b *breaker.Breaker) {
	t.Helper()
	stats := b.Stats()
	t.Logf("%s: %+v", b.Name(), stats)
	if stats.Failures > 0 {
		t.Fatalf("with -seed %d, %s counted %q", *seed, b.Name(), b.Metadata().LastFailure)
	}
	lab.Must(t, lab.Equal("having seen both kinds", stats.Successes > 0 && stats.Ignored > 0, true))
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// sometimes is usual four times in five.
func sometimes[T any](r *rand.Rand, usual T, odd ...T) T {
	if r.IntN(5) > 0 {
		return usual
	}
	return oneOf(r, odd...)
}

func bodySize(r *rand.Rand) int {
	return oneOf(r, 0, 1, r.IntN(5000), backendBodyLimit+1, backendBodyLimit+r.IntN(proxyBodyLimit), proxyBodyLimit+1)
}

// patience is how long a user waits before it leaves.
func patience(r *rand.Rand) time.Duration {
	return oneOf(r, time.Duration(r.IntN(3000))*time.Microsecond, 30*time.Millisecond)
}
