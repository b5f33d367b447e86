package breakertest_test

import (
	"context"
	"fmt"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

func Example() {
	ctx := context.Background()
	charge := func(context.Context) error { return nil }

	client := breakertest.NewClient()
	defer func() { _ = client.Close() }()
	b := client.Open("payments")

	client.Force(b, breaker.Red)
	fmt.Println(b.Do(ctx, charge)) // rejected

	client.Advance(5 * time.Second) // past the cool-off
	fmt.Println(b.Color())          // Yellow

	// Output:
	// circuit breaker default/payments is open (Red by rule Forced)
	// Yellow
}
