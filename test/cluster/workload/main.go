// Command workload is the pod of test/cluster. Ten times a second it calls
// $DEPENDENCY/NAME through each breaker NAME of its arguments. It is also built
// against the last release, and so uses nothing newer.
package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerhttp"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	client, err := breaker.New()
	if err != nil {
		return err
	}
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		for _, name := range os.Args[1:] {
			b, err := client.Breaker(context.Background(), name)
			if err != nil {
				return errors.Join(err, client.Close())
			}
			web := http.Client{Transport: breakerhttp.NewTransport(nil, breakerhttp.Fixed(b)), Timeout: 5 * time.Second}
			if response, err := web.Get(os.Getenv("DEPENDENCY") + "/" + name); err == nil {
				_ = response.Body.Close()
			}
		}
	}
	return client.Close()
}
