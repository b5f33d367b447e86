package breaker_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
)

func Example() {
	charge := func(context.Context) error { return nil }
	run := func(ctx context.Context) error {
		client, err := breaker.New()
		if err != nil {
			return err
		}
		defer func() { _ = client.Close() }()

		b, err := client.Breaker(ctx, "payments")
		if err != nil {
			return err
		}
		return b.Do(ctx, charge)
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func ExampleBreaker_Do() {
	rules := breaker.Config{Trip: breaker.Trip{ConsecutiveFailures: 5}, Recovery: breaker.Recovery{CoolOff: 5 * time.Second}}
	ctx, b := context.Background(), breakertest.NewClient().Open("payments", breaker.WithConfig(rules))
	charge := func(context.Context) error { return errors.New("no answer") }
	for range 5 {
		_ = b.Do(ctx, charge)
	}

	err := b.Do(ctx, charge)
	var open *breaker.OpenError
	if errors.As(err, &open) {
		fmt.Println(open.Name, open.Cause, open.RetryAfter())
	}
	// Output: default/payments Tripped 5s
}

func ExampleCall() {
	ctx, b := context.Background(), breakertest.NewClient().Open("prices")
	fetchPrice := func(context.Context, string) (int, error) { return 42, nil }

	price, err := breaker.Call(ctx, b, func(ctx context.Context) (int, error) {
		return fetchPrice(ctx, "tea")
	})

	fmt.Println(price, err)
	// Output: 42 <nil>
}

func ExampleCallWithFallback() {
	ctx, b := context.Background(), breakertest.NewClient().Open("prices")
	livePrice := func(context.Context) (int, error) { return 0, errors.New("no answer") }
	const cachedPrice = 40

	price, err := breaker.CallWithFallback(ctx, b, livePrice,
		func(_ context.Context, err error, rejected bool) (int, error) {
			if !rejected {
				fmt.Println("the call ran and failed:", err)
			}
			return cachedPrice, nil
		})

	fmt.Println(price, err)
	// Output:
	// the call ran and failed: no answer
	// 40 <nil>
}

func ExampleBreaker_Allow() {
	b := breakertest.NewClient().Open("queue")
	publish := func(_ string, acknowledged func(error)) { acknowledged(nil) }
	send := func(ctx context.Context, message string) error {
		permit, err := b.Allow(ctx)
		if err != nil {
			return err
		}
		publish(message, func(err error) { permit.Done(err) })
		return nil
	}
	fmt.Println(send(context.Background(), "hello"), b.Stats().Successes)
	// Output: <nil> 1
}

func ExampleIgnore() {
	ctx, b := context.Background(), breakertest.NewClient().Open("orders")
	loadOrder := func(context.Context) error { return sql.ErrNoRows }

	err := b.Do(ctx, func(ctx context.Context) error {
		err := loadOrder(ctx)
		if errors.Is(err, sql.ErrNoRows) {
			return breaker.Ignore(err)
		}
		return err
	})

	fmt.Println(err, b.Stats().Failures)
	// Output: sql: no rows in result set 0
}

func ExampleWithClassifier() {
	ctx, client := context.Background(), breakertest.NewClient()

	b, err := client.Breaker(ctx, "archive", breaker.WithClassifier(func(err error) breaker.Outcome {
		if errors.Is(err, fs.ErrNotExist) {
			return breaker.Success // the store did answer
		}
		return breaker.Default
	}))
	if err != nil {
		log.Fatal(err)
	}

	err = b.Do(ctx, func(context.Context) error { return fs.ErrNotExist })
	fmt.Println(err, b.Stats().Successes)
	// Output: file does not exist 1
}

func ExampleWithConfig() {
	ctx, client := context.Background(), breakertest.NewClient()

	b, err := client.Breaker(ctx, "search", breaker.WithConfig(breaker.Config{
		Window:   30 * time.Second,
		Trip:     breaker.Trip{FailureRate: breaker.FailureRate{Percent: 25, MinimumCalls: 4}},
		Recovery: breaker.Recovery{CoolOff: 10 * time.Second, Successes: 3},
	}))
	if err != nil {
		log.Fatal(err)
	}

	for _, result := range []error{nil, nil, nil, context.DeadlineExceeded} {
		_ = b.Do(ctx, func(context.Context) error { return result })
	}
	m := b.Metadata()
	fmt.Println(m.Color, m.Successes, m.Failures, m.LastFailure)
	// Output: Red 3 1 timeout
}

func ExampleWithTripRule() {
	ctx, client := context.Background(), breakertest.NewClient()

	b, err := client.Breaker(ctx, "ledger", breaker.WithTripRule("NothingWorks", func(m breaker.Metadata) bool {
		return m.Successes == 0 && m.Failures >= 2
	}))
	if err != nil {
		log.Fatal(err)
	}

	for range 3 {
		fmt.Println(b.Do(ctx, func(context.Context) error { return errors.New("no answer") }))
	}
	// Output:
	// no answer
	// no answer
	// circuit breaker default/ledger is open (Red by rule NothingWorks)
}

func ExampleOnTransition() {
	announce := breaker.OnTransition(func(t breaker.Transition) {
		fmt.Printf("%s went from %v to %v: %s\n", t.Name, t.From, t.To, t.Reason)
	})

	client := breakertest.NewClient(announce)
	b := client.Open("payments")
	client.Force(b, breaker.Red)
	client.Advance(time.Minute)
	_ = b.Do(context.Background(), func(context.Context) error { return nil })
	client.Settle()
	// Output:
	// default/payments went from Green to Red: Tripped
	// default/payments went from Red to Yellow: CoolOffEnded
	// default/payments went from Yellow to Green: Recovered
}
