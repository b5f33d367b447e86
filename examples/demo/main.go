// Command demo shows one breaker from kubectl apply to recovery, on real parts:
// an API server, Redis, the operator, an HTTP service that breaks, and three
// pods, one of them in Python. Run it with "make demo".
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	stay := flag.Bool("stay", false, "stay up after the story, for kubectl")
	empty := flag.Bool("sandbox", false, "start the servers and the operator, and tell no story")
	service := flag.String("workload", "", "be a workload that calls this URL")
	skew := flag.Duration("skew", 0, "how wrong the workload's clock is")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	var err error
	switch {
	case *service != "":
		err = workload(ctx, *service, *skew)
	case *empty:
		err = perform(ctx, sandbox)
	default:
		err = perform(ctx, func(s *stage) { story(s, *stay) })
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}
