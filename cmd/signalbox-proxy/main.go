// Command signalbox-proxy is the sidecar that gives programs in any language the
// library's breakers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/signalbox-dev/signalbox/internal/sidecar"
	"github.com/signalbox-dev/signalbox/internal/version"
)

func main() {
	config, err := sidecar.ParseFlags(os.Args[1:], os.Stdout)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return
	case err != nil:
		fmt.Fprintln(os.Stderr, "signalbox-proxy:", err)
		os.Exit(2)
	case config.Version:
		fmt.Println("signalbox-proxy", version.Version)
		return
	}
	// net/http's client and httputil quote what upstreams send in the standard log.
	log.SetOutput(io.Discard)
	logger := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: config.LogLevel, ReplaceAttr: dropKeys}))

	go tendHeap()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal does not wait for the drain
	if err := sidecar.Run(ctx, config, logger); err != nil {
		logger.Error("the proxy has stopped", "error", err)
		os.Exit(1)
	}
}

// dropKeys keeps a breaker's keys out of the log, since they come from headers and bodies.
func dropKeys(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == "key" {
		return slog.Attr{}
	}
	return attr
}
