package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
)

// sandbox is an install with no breaker and no workload, for the tutorial.
func sandbox(s *stage) {
	fmt.Println("Starting an API server, Redis and the operator on loopback.")
	cluster := kubelab.Start(s)
	redis := lab.StartRedis(s)
	cluster.StartOperator(s, redis.URL())

	// kubectl finds the plugin on the PATH.
	path := filepath.Dir(kubelab.Build(s, "kubectl-signalbox")) + string(filepath.ListSeparator) + lab.Path("bin")
	exports := fmt.Sprintf("export KUBECONFIG=%q PATH=%q:\"$PATH\"\nexport SIGNALBOX_REDIS_URL=%q POD_NAMESPACE=default\n", cluster.Kubeconfig, path, redis.URL())
	file := lab.Path("bin", "sandbox.env")
	lab.Must(s, os.WriteFile(file, []byte(exports), 0o600))
	s.Cleanup(func() { _ = os.Remove(file) })

	fmt.Println("Ready, until Ctrl-C. In another terminal, run: . bin/sandbox.env")
	<-s.ctx.Done()
	s.Helper()
}
