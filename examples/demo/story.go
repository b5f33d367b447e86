package main

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
)

func story(s *stage, stay bool) {
	say("Starting an API server, Redis and the operator on loopback.")
	cluster := kubelab.Start(s)
	redis := lab.StartRedis(s)
	cluster.StartOperator(s, redis.URL())
	var page *kubelab.Page
	if stay {
		page = kubelab.StartPage(s, cluster.Kubeconfig) // now, so that its plots have the whole story
	}
	payments := new(service)
	payments.set("mend")
	server := httptest.NewServer(payments.handler())
	s.Cleanup(server.Close)

	// kubectl finds the plugin on the PATH.
	lab.Must(s, os.Setenv("PATH", filepath.Dir(kubelab.Build(s, "kubectl-signalbox"))+string(filepath.ListSeparator)+os.Getenv("PATH")))
	kubectl := func(args ...string) {
		output := cluster.Kubectl(s, args...)
		fmt.Printf("$ kubectl %s\n%s", strings.ReplaceAll(strings.Join(args, " "), lab.Path()+"/", ""), output)
	}
	show := func(color v1alpha1.Color) {
		cluster.Await(s, "default", "payments", kubelab.HasColor(color))
		kubectl("get", "circuitbreakers")
	}

	say("The breaker's spec is empty, so it is automatic.")
	kubectl("apply", "-f", lab.Path("config", "samples", "payments.yaml"))
	show(v1alpha1.ColorGreen)

	say("Starting three pods, each making 100 calls a second. node-b's clock is 90 s fast.")
	workloads := startWorkloads(s, redis.URL(), server.URL)
	cluster.Await(s, "default", "payments", func(cb *v1alpha1.CircuitBreaker) error {
		if cb.Status.Clients == nil || *cb.Status.Clients < 3 || len(cb.Status.SkewedNodes) == 0 {
			return errors.New("the workloads have not all attached")
		}
		return nil
	})
	show(v1alpha1.ColorGreen)
	s.pause(3 * time.Second)

	say("The payments service starts answering 503.")
	payments.set("break")
	show(v1alpha1.ColorRed)
	s.pause(5 * time.Second)

	say("The service is back, but can take only 100 of the 300 calls a second. Probes find it, and calls ramp up to what it bears.")
	payments.set("strain")
	cluster.Await(s, "default", "payments", func(cb *v1alpha1.CircuitBreaker) error {
		return lab.Equal("Shedding", kubelab.Condition(cb, v1alpha1.ConditionShedding), "True")
	})
	s.pause(3 * time.Second)
	show(v1alpha1.ColorYellow)
	fmt.Println()
	kubectl("signalbox", "explain", "payments")

	say("The service is mended. Every call is let back in, and status follows once that has lasted.")
	payments.set("mend")
	show(v1alpha1.ColorGreen)
	s.pause(time.Second)
	fmt.Println()
	kubectl("events", "--for", "circuitbreaker/payments")

	rejected := 0
	for _, w := range workloads {
		rejected += strings.Count(w.Output.String(), spared)
	}
	say("%d calls failed at the service, and %d were spared.", payments.failed.Load(), rejected)
	if !stay {
		return
	}
	say("The live page is at %s", page.Address)
	say("Staying up until Ctrl-C. In another terminal:")
	fmt.Printf("export KUBECONFIG=%s PATH=%s:$PATH\nkubectl get cb --watch\nkubectl signalbox explain payments\ncurl -X POST %s/break\ncurl -X POST %[3]s/strain\ncurl -X POST %[3]s/mend\n",
		cluster.Kubeconfig, lab.Path("bin"), server.URL)
	fmt.Printf("# for a workload of your own:\nexport SIGNALBOX_REDIS_URL=%s\n", redis.URL())
	<-s.ctx.Done()
	s.Helper()
}

func say(format string, args ...any) { fmt.Printf("\n== "+format+"\n", args...) }
