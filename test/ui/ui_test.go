//go:build browser

// Package ui_test drives the live page in Chromium, against the built plugin and a real
// API server, Redis and operator. Run it with "make test-ui".
package ui_test

import (
	_ "embed"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/browser"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

var screenshots = flag.String("screenshots", "", "a folder to save each screen in: light, dark and at phone width")

// TestPage follows one cluster, as an API server is too slow to start for each test.
func TestPage(t *testing.T) {
	s := &stack{Cluster: kubelab.Start(t), redis: lab.StartRedis(t), browser: browser.Start(t)}
	s.page = kubelab.StartPage(t, s.Kubeconfig)
	run := func(name string, test func(*testing.T, *stack)) { t.Run(name, func(t *testing.T) { test(t, s) }) }

	// These write status themselves, so they come before the operator.
	run("empty board", testEmptyBoard)
	run("worst first", testWorstFirst)
	run("every part of a breaker", testEveryPart)
	run("text stays text", testTextStaysText)
	run("paging", testPaging)

	s.operator = s.StartOperator(t, s.redis.URL(), "--leader-elect")
	run("a trip appears", testTripAppears)
	run("a failing key appears", testFailingKeyAppears)
	run("a lock reaches a pod", testLockReachesPod)
	run("by keyboard", testByKeyboard)
	run("a caution comes first", testCautionComesFirst)
	run("read-only user", testReadOnlyUser)
	run("replaced breaker", testReplacedBreaker)
	run("other pages", testOtherPages)
	run("API server lost", testAPIServerLost)
	run("plugin ended", testPluginEnded)
	run("operator stopped", testOperatorStopped)
}

// stack is a cluster, a browser, and a page with the administrator's rights.
type stack struct {
	*kubelab.Cluster
	redis    *lab.Redis
	operator *kubelab.Operator
	browser  *browser.Browser
	page     *kubelab.Page
}

// tab is a browser's tab that fails its test if the page has had a fault.
type tab struct {
	*browser.Tab
	t *testing.T
}

func (s *stack) open(t *testing.T, address string) tab {
	t.Helper()
	page := tab{s.browser.NewTab(t), t}
	page.Open(address)
	t.Cleanup(func() {
		if faults := page.Faults(); len(faults) > 0 {
			t.Errorf("the page had faults: %q", faults)
		}
	})
	return page
}

func rowOf(key string) string { return `tr[data-key="` + key + `"]` }

// enter goes from the board to a breaker's screen.
func (page tab) enter(key string) {
	page.t.Helper()
	page.Await(rowOf(key), key)
	// A mouse could miss, as rows move when colors change.
	browser.Eval[bool](page.Tab, "document.querySelector('"+rowOf(key)+" a').click(), true")
	page.Await("h1", "^"+key)
}

// look checks that the screen fits a phone and is legible in both color schemes,
// and saves screenshots if that was asked for.
func (page tab) look(name string) {
	page.t.Helper()
	for _, view := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", 360}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		page.Resize(view.width, 800)
		page.Prefer(view.scheme)
		if flaws := browser.Eval[[]string](page.Tab, findFlaws); len(flaws) > 0 {
			page.t.Errorf("%s, %s: %q", name, view.name, flaws)
		}
		if *screenshots != "" {
			lab.Must(page.t, os.MkdirAll(*screenshots, 0o755))
			lab.Must(page.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+view.name+".png"), page.Screenshot(), 0o644))
		}
	}
}

//go:embed testdata/flaws.js
var findFlaws string

// declare creates a namespace with a breaker "payments", and waits for the operator.
func (s *stack) declare(t *testing.T, namespace, spec string) {
	t.Helper()
	s.Kubectl(t, "create", "namespace", namespace)
	s.Apply(t, kubelab.Manifest(namespace, "payments", spec))
	s.Await(t, namespace, "payments", func(*v1alpha1.CircuitBreaker) error { return nil })
}

// attach declares a breaker that trips on five failures, and starts a pod on it.
func (s *stack) attach(t *testing.T, namespace string) *lab.Pod {
	t.Helper()
	s.declare(t, namespace, "{trip: {consecutiveFailures: 5}, recovery: {coolOff: 10m}}")
	pod := lab.StartPod(t, lab.PodSpec{
		URL: s.redis.URL(), Node: "node-a", Breaker: namespace + "/payments", Client: []breaker.ClientOption{breaker.WithWorkload("checkout")},
	})
	lab.Eventually(t, lab.Sharing(true, pod))
	return pod
}

// viewer returns a kubeconfig that reaches the API server at an address, and may only
// read the breakers of one namespace, which is that of its context.
func (s *stack) viewer(t *testing.T, server, namespace string) string {
	t.Helper()
	s.Kubectl(t, "-n", namespace, "create", "serviceaccount", "viewer")
	s.Kubectl(t, "-n", namespace, "create", "rolebinding", "viewer", "--clusterrole", "signalbox-view", "--serviceaccount", namespace+":viewer")
	kubeconfig := s.KubeconfigAt(t, server, namespace, "viewer")
	s.Kubectl(t, "--kubeconfig", kubeconfig, "config", "set-context", "--current", "--namespace", namespace)
	lab.Eventually(t, func() error {
		_, err := s.TryKubectl("", "--kubeconfig", kubeconfig, "get", "circuitbreakers")
		return err
	})
	return kubeconfig
}

// wantUnchanged fails if anyone has locked or reset the namespace's breaker.
func (s *stack) wantUnchanged(t *testing.T, namespace string) {
	t.Helper()
	cb := s.Await(t, namespace, "payments", func(*v1alpha1.CircuitBreaker) error { return nil })
	if cb.Spec.EmergencyLock != nil || cb.Annotations[v1alpha1.ResetAnnotation] != "" {
		t.Fatalf("the breaker was changed: %+v, %v", cb.Spec, cb.Annotations)
	}
}
