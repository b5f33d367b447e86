package breaker

import (
	"context"
	"testing"
)

//go:noinline
func atDepth(depth int, run func()) {
	if depth == 0 {
		run()
		return
	}
	atDepth(depth-1, run)
}

func TestBusyBreakerTimesOneCallInABeatAtAnyDepthOfTheStack(t *testing.T) {
	client, err := New(WithRedisURL(""))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	b, err := client.Breaker(t.Context(), "payments")
	if err != nil {
		t.Fatal(err)
	}
	const calls = 100
	for depth := range 200 {
		client.pulse.Beat.Store(int64(depth) + 1) // its timer is not running
		before := b.meters().timed.Load()
		for range calls {
			atDepth(depth, func() { _ = b.Do(t.Context(), func(context.Context) error { return nil }) })
		}
		// A stack that is moved, or a first call's mark, makes for another stripe.
		if timed := b.meters().timed.Load() - before; timed == 0 || timed > calls/10 {
			t.Fatalf("at depth %d, %d of %d calls were timed", depth, timed, calls)
		}
	}
}
