package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

// spared is the line that a workload prints for each rejected call.
const spared = "call spared"

// workload is one pod. It calls the service 100 times a second, through the breaker.
func workload(ctx context.Context, url string, skew time.Duration) error {
	client, err := breaker.New(breaker.WithWallClock(func() time.Time { return time.Now().Add(skew) }))
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	payments, err := client.Breaker(ctx, "payments")
	if err != nil {
		return err
	}
	web := &http.Client{Transport: breakerhttp.NewTransport(nil, breakerhttp.Fixed(payments)), Timeout: 10 * time.Second}

	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		go func() {
			response, err := web.Get(url)
			if err == nil {
				_ = response.Body.Close()
			} else if errors.Is(err, breaker.ErrOpen) {
				fmt.Println(spared)
			}
		}()
	}
	return nil
}
