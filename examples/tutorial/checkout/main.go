// Command checkout is the tutorial's workload. It calls a URL 50 times a second through
// the breaker "payments", and prints how each call ended.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: checkout URL")
	}
	log.Fatal(run(context.Background(), os.Args[1]))
}

func run(ctx context.Context, url string) error {
	client, err := breaker.New(breaker.WithWorkload("checkout"))
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()

	payments, err := client.Breaker(ctx, "payments")
	if err != nil {
		return err
	}
	web := &http.Client{Transport: breakerhttp.NewTransport(nil, breakerhttp.Fixed(payments)), Timeout: 5 * time.Second}

	for range time.Tick(20 * time.Millisecond) {
		response, err := web.Get(url)
		switch {
		case errors.Is(err, breaker.ErrOpen):
			fmt.Println("rejected:", errors.Unwrap(err))
		case err != nil:
			fmt.Println("failed:", errors.Unwrap(err))
		default:
			fmt.Println("answered:", response.Status)
			_ = response.Body.Close()
		}
	}
	return nil
}
