package proxy_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

// language is one of those in examples/proxy.
type language struct{ name, tool, extension string }

var languages = []language{{"python", "python3", ".py"}, {"node", "node", ".mjs"}}

// launch starts a script, given by its path less the extension, beside a sidecar.
func (l language) launch(t *testing.T, sidecarURL, script string, args ...string) *lab.Process {
	env := []string{
		"SIGNALBOX_PROXY_URL=" + sidecarURL, "PAYMENTS_URL=" + sidecarURL + "/payments", "no_proxy=127.0.0.1", "NO_COLOR=1",
		"PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH=" + lab.Path("examples", "proxy", "python"),
	}
	return lab.Start(t, env, lab.Tool(t, l.tool), append([]string{script + l.extension}, args...)...)
}

func (l language) example(name string) string { return lab.Path("examples", "proxy", l.name, name) }

func outputOf(t *testing.T, p *lab.Process) string {
	t.Helper()
	await(t, "the script's end", p.Exited())
	want(t, "the exit code", p.ExitCode(), 0)
	return p.Output.String()
}

// dependency is an HTTP service and a mail server in one. While it is up, each call
// waits to be released.
type dependency struct {
	up               atomic.Bool
	calls            atomic.Int64
	arrived, release chan struct{}
	url, mailPort    string
}

func startDependency(t *testing.T) *dependency {
	d := &dependency{arrived: make(chan struct{}, 100), release: make(chan struct{}, 100)}
	works := func() bool {
		if d.calls.Add(1); !d.up.Load() {
			return false
		}
		d.arrived <- struct{}{}
		select {
		case <-d.release:
		case <-t.Context().Done():
		}
		return true
	}
	d.url = serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if !works() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}).URL
	mail, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	t.Cleanup(func() { _ = mail.Close() })
	_, d.mailPort, _ = net.SplitHostPort(mail.Addr().String())
	go func() {
		for conn, err := mail.Accept(); err == nil; conn, err = mail.Accept() {
			go func() {
				_, _ = io.WriteString(conn, map[bool]string{true: "220 ready\r\n", false: "421 busy\r\n"}[works()])
				_ = conn.Close()
			}()
		}
	}()
	return d
}

func TestPythonNodeAndGoShareATripAndAProbe(t *testing.T) {
	cluster, redis := kubelab.Start(t), lab.StartRedis(t)
	cluster.StartOperator(t, redis.URL())
	// Python holds the probe of one breaker, and Node that of the other.
	for prober, use := range []struct{ example, breaker string }{{"route", "payments"}, {"permit", "mail"}} {
		t.Run(use.example, func(t *testing.T) {
			cluster.Apply(t, kubelab.Manifest("default", use.breaker, "{trip: {consecutiveFailures: 6}, recovery: {coolOff: 5s, successes: 1, concurrentProbes: 1, probeTimeout: 1m}}"))
			cluster.Await(t, "default", use.breaker, kubelab.HasColor(v1alpha1.ColorGreen))
			d := startDependency(t)
			pod := lab.StartPod(t, lab.PodSpec{URL: redis.URL(), Node: "node-go", Breaker: use.breaker, Client: []breaker.ClientOption{breaker.WithWorkload("go")}})
			var sidecars []*lab.Sidecar
			for _, l := range languages {
				env := []string{"NODE_NAME=node-" + l.name, "POD_NAME=" + l.name + "-5d9c7b6f4d-x2k8p"}
				sidecars = append(sidecars, lab.StartSidecar(t, program(t), redis.URL(), env, "--route", "payments="+d.url))
			}
			launch := func(i int) *lab.Process {
				return languages[i].launch(t, sidecars[i].URL, languages[i].example(use.example), "127.0.0.1", d.mailPort)
			}
			awaitColor := func(color breaker.Color) {
				t.Helper()
				lab.Eventually(t, lab.All(color, pod))
				for _, s := range sidecars {
					lab.Eventually(t, func() error {
						state, _ := lab.Get(s.URL+"/_signalbox/v1/breakers/"+use.breaker, "", nil)
						return lab.Equal(state+" being "+color.String(), strings.Contains(state, color.String()), true)
					})
				}
			}

			// None has more than two failures of its own.
			for range 2 {
				awaitColor(breaker.Green)
				wantIn(t, outputOf(t, launch(0)), "failed:")
				wantIn(t, outputOf(t, launch(1)), "failed:")
				pod.Fail(1)
			}
			awaitColor(breaker.Red)

			d.up.Store(true)
			awaitColor(breaker.Yellow)
			var probe *lab.Process
			for held := false; !held; { // a call is rejected if Redis is slow to give it the lease
				probe = launch(prober)
				select {
				case <-d.arrived:
					held = true
				case <-probe.Exited():
					wantIn(t, probe.Output.String(), "rejected:")
				}
			}
			wantIn(t, outputOf(t, launch(1-prober)), "rejected: Probing, try again in 1 s")
			lab.Must(t, pod.Rejects())
			d.release <- struct{}{}
			wantIn(t, outputOf(t, probe), "ok:")
			awaitColor(breaker.Green)
			want(t, "the calls from Python and Node, of which one was a probe", d.calls.Load(), 5)

			cluster.Await(t, "default", use.breaker, func(cb *v1alpha1.CircuitBreaker) error {
				var workloads []string
				for _, w := range cb.Status.Workloads {
					workloads = append(workloads, fmt.Sprint(w.Name, ":", w.Clients))
				}
				return lab.Equal("the trips and the workloads", fmt.Sprint(cb.Status.Trips, workloads), "1 [go:1 node:1 python:1]")
			})
		})
	}
}

func TestTheHelpersLetACallRunIfTheSidecarIsAway(t *testing.T) {
	t.Parallel()
	frozen, full := start(t, never), start(t, never, "--max-breakers", "0")
	frozen.Freeze()
	for _, l := range languages {
		for name, url := range map[string]string{"absent": "http://" + lab.FreeAddr(t), "frozen": frozen.URL, "full": full.URL} {
			t.Run(l.name+"/"+name, func(t *testing.T) {
				t.Parallel()
				d := startDependency(t)
				d.up.Store(true)
				d.release <- struct{}{}
				output := outputOf(t, l.launch(t, url, l.example("permit"), "127.0.0.1", d.mailPort))
				wantIn(t, output, "ok: 220 ready", "mail is unknown")
				want(t, "the warnings", strings.Count(output, "is not guarding calls"), 1)
			})
		}
	}
}

func TestTheHelpersReportOnlyTheDependencysFaultsAndNoText(t *testing.T) {
	t.Parallel()
	for _, l := range languages {
		s := start(t, inARow(2))
		for _, c := range [][2]string{{"returns", success}, {"mistake", ignored}, {"abort", ignored}, {"timeout", failure}, {"error", failure}} {
			s.wantOutcome(l.name+"'s "+c[0], c[1], func() {
				want(t, "what reached the caller", outputOf(t, l.launch(t, s.URL, "testdata/endings", c[0])), c[0]+"\n")
			})
		}
		s.awaitLastFailure("BrokenError")
	}
}
