package main

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
)

// startWorkloads starts two pods in Go, and one in Python beside the proxy. The demo
// installs no Python, so on a machine without one the third is in Go too.
func startWorkloads(s *stage, redisURL, serviceURL string) []*lab.Process {
	self, err := os.Executable()
	lab.Must(s, err)
	inGo := func(node, skew string) *lab.Process {
		env := []string{"SIGNALBOX_REDIS_URL=" + redisURL, "POD_NAMESPACE=default", "NODE_NAME=" + node, "SIGNALBOX_WORKLOAD=checkout"}
		return lab.Start(s, env, self, "-workload", serviceURL+"/charge", "-skew", skew)
	}
	if exec.Command("python3", "--version").Run() != nil {
		fmt.Println("All are in Go. With python3 on the PATH, one would be in Python.")
		return []*lab.Process{inGo("node-a", "0s"), inGo("node-b", "90s"), inGo("node-c", "0s")}
	}
	fmt.Println("checkout is in Go, on node-a and node-b. billing is in Python, on node-c, and calls through signalbox-proxy.")
	sidecar := lab.StartSidecar(s, kubelab.Build(s, "signalbox-proxy"), redisURL, []string{"NODE_NAME=node-c", "SIGNALBOX_WORKLOAD=billing"}, "--route", "payments="+serviceURL)
	python := lab.Start(s, nil, "python3", "-u", lab.Path("examples", "demo", "workload.py"), sidecar.Addr)
	return []*lab.Process{inGo("node-a", "0s"), inGo("node-b", "90s"), python}
}
