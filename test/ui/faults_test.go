//go:build browser

package ui_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/browser"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/internal/lab/proxy"
)

// The unit tests of package ui have the guards one by one. Here a real browser, on a
// page that the test serves at another port, meets them.
func testOtherPages(t *testing.T, s *stack) {
	s.declare(t, "guarded", "{}")
	origin, token, _ := strings.Cut(s.page.Address, "/#token=")

	page := s.open(t, origin)
	page.Await("#notices", "This page needs its token")
	page.Await("main", "^$")
	page.look("no-token")
	browser.Eval[string](page.Tab, fmt.Sprintf("location.href = %q", s.page.Address))
	page.Await(rowOf("guarded/payments"), "^Green")

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "another site") }))
	defer other.Close()
	page.Open(other.URL)
	cb := s.Await(t, "guarded", "payments", kubelab.HasColor(v1alpha1.ColorGreen))
	got := browser.Eval[string](page.Tab, fmt.Sprintf(
		`fetch(%q, {method: "POST", headers: {Authorization: %q}, body: '{"verb": "reset", "uid": %q}'}).then(() => "answered", () => "refused")`,
		origin+"/api/breakers/guarded/payments", "Bearer "+token, cb.UID))
	lab.Must(t, lab.Equal("the other page's request", got, "refused"))
	s.wantUnchanged(t, "guarded")
}

func testAPIServerLost(t *testing.T, s *stack) {
	pod := s.attach(t, "lost")
	server, err := url.Parse(s.Config.Host)
	lab.Must(t, err)
	link := proxy.Start(t, server.Host)
	page := s.open(t, kubelab.StartPage(t, s.viewer(t, "https://"+link.Addr(), "lost")).Address)
	page.Await(rowOf("lost/payments"), "^Green")

	link.Blackhole() // which closes no connection, and so tells a watch nothing
	pod.Fail(5)
	page.Await("#notices", "Lost the API server", "has not answered")
	page.Await(".masthead", "Disconnected")
	page.Await(rowOf("lost/payments"), "^Green")
	page.look("lost")

	link.Heal()
	page.Await(rowOf("lost/payments"), "^Red")
	page.Await("#notices", "^$")
	page.Await(".masthead", "Live")
}

func testPluginEnded(t *testing.T, s *stack) {
	plugin := kubelab.StartPage(t, s.Kubeconfig)
	page := s.open(t, plugin.Address)
	page.Await(".masthead", "Live")
	plugin.Signal(syscall.SIGINT)
	lab.Must(t, lab.Equal("the exit code", plugin.ExitCode(), 0))
	page.Await("#notices", "Lost the plugin")
	page.look("plugin-ended")
}

func testOperatorStopped(t *testing.T, s *stack) {
	s.declare(t, "stale", "{}")
	page := s.open(t, s.page.Address)
	page.enter("stale/payments")
	page.Await(".masthead", "Live")
	s.operator.Kill()

	page.ask("reset")
	page.Click(proceed)
	page.Await("#outcome", "Waiting for the operator")
	page.Await("#notices", "Status is stale", "No operator has held the Lease")
	page.Await("#outcome", "The change is saved, but the operator did not confirm")
	page.Await(".explanation", "a reset is not carried out yet")
	page.look("stale")
}
