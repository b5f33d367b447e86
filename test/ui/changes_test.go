//go:build browser

package ui_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/browser"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
)

const proceed = `dialog button[name="proceed"]`

// ask opens a verb's dialog, and waits for its dry run, whose warning would move the buttons.
func (page tab) ask(verb string) {
	page.t.Helper()
	page.Click(`[data-verb="` + verb + `"]`)
	page.Await(`dialog:has([aria-busy="false"])`, "(?i)^"+verb)
}

// The median of five trips is held to the limit, so that one stall of a busy machine
// does not fail the test. BenchmarkPage holds the slowest change to it.
func testTripAppears(t *testing.T, s *stack) {
	page := s.open(t, s.page.Address)
	browser.Eval[bool](page.Tab, "window.neverReloaded = true")
	var waits []time.Duration
	for i := range 5 {
		namespace := fmt.Sprint("trip-", i)
		pod := s.attach(t, namespace)
		page.Await(rowOf(namespace+"/payments"), "^Green")
		began := time.Now()
		pod.Fail(5)
		page.Await(rowOf(namespace+"/payments"), "^Red", "ConsecutiveFailures")
		waits = append(waits, time.Since(began))
	}
	t.Logf("trips appeared after %v", waits)
	if slices.Sort(waits); waits[2] > 2*time.Second {
		t.Errorf("the median is over 2s")
	}
	lab.Must(t, lab.Equal("never having reloaded", browser.Eval[bool](page.Tab, "Boolean(window.neverReloaded)"), true))
}

func testFailingKeyAppears(t *testing.T, s *stack) {
	const key = "<i>hooks</i>.example.com"
	pod := s.attach(t, "keys")
	page := s.open(t, s.page.Address)
	for range 5 {
		_ = pod.For(key).Do(t.Context(), func(context.Context) error { return lab.ErrDown })
	}
	page.Await(rowOf("keys/payments"), "^Green .* Some calls rejected")
	page.enter("keys/payments")
	page.Await(`[aria-label="Failing keys"]`, key+" ConsecutiveFailures.* Red")
}

func testLockReachesPod(t *testing.T, s *stack) {
	const reason = `provider's <b>outage</b>`
	pod := s.attach(t, "lock")
	page := s.open(t, s.page.Address)
	page.enter("lock/payments")

	page.ask("lock")
	page.Await("dialog h2", `^Lock lock/payments\?$`)
	page.Click(proceed) // with no color chosen
	page.Click(`dialog input[value="Red"]`)
	page.Click(`dialog button[name="cancel"]`)
	page.Await("dialog", "^$")
	page.Await("#outcome", "^$")
	s.wantUnchanged(t, "lock")

	page.ask("lock")
	page.Click(`dialog input[value="Red"]`)
	page.Click(`dialog input[name="reason"]`)
	page.Press(reason)
	page.look("lock-dialog")
	page.Click(proceed)
	page.Await("#outcome", "lock/payments is locked Red until")
	page.Await("h1", "Locked")
	page.look("locked")
	lab.Eventually(t, pod.Rejects)
	_, err := pod.Allow(t.Context())
	if open, ok := errors.AsType[*breaker.OpenError](err); !ok || open.Reason != reason || open.RetryAfter().Round(10*time.Minute) != 30*time.Minute {
		t.Errorf("the pod's rejection is %v, want one with the reason and half an hour to wait", err)
	}

	page.ask("unlock")
	page.Click(proceed)
	page.Await("#outcome", "lock/payments is unlocked, and Green")
	lab.Eventually(t, lab.All(breaker.Green, pod))
	page.Click("#outcome button")
	page.Await("#outcome", "^$")
}

func testByKeyboard(t *testing.T, s *stack) {
	pod := s.attach(t, "keyboard")
	pod.Fail(5)
	page := s.open(t, s.page.Address)
	page.Await(rowOf("keyboard/payments"), "^Red")
	page.Press("/keyboard")
	page.Await(".breakers tbody a", "^keyboard/payments$")
	page.Press(kb.Tab + kb.Enter)
	page.Await("h1:focus", "^keyboard/payments$")

	page.Press(kb.Tab + kb.Tab + kb.Enter)
	page.Await("dialog h2", `^Reset keyboard/payments\?$`)
	page.Await(":focus", "^Cancel$") // so that a second Enter does no harm
	page.Press(kb.Escape)
	page.Await(":focus", "^Reset…$")
	s.wantUnchanged(t, "keyboard")

	page.Press(kb.Enter)
	page.Await(":focus", "^Cancel$")
	page.look("reset-dialog")
	page.Press(kb.Tab + kb.Enter)
	page.Await("#outcome", "keyboard/payments is reset, and Green")
	page.Await(".timeline li", `^Tripped: ConsecutiveFailures .* Lasted .* 5 calls failed .* Reset$`)
	page.Await(`[aria-label="Workloads"]`, "/checkout 1 0")
	lab.Eventually(t, lab.All(breaker.Green, pod))
}

func testCautionComesFirst(t *testing.T, s *stack) {
	s.declare(t, "caution", "{lock: {color: Red}}")
	page := s.open(t, s.page.Address)
	page.enter("caution/payments")
	page.ask("unlock")
	page.Await("dialog .notice", "its lock comes from a manifest that kubectl applies")
	page.look("caution")
	s.Await(t, "caution", "payments", kubelab.HasColor(v1alpha1.ColorRed))
}

func testReadOnlyUser(t *testing.T, s *stack) {
	const refusal = `You may not lock this breaker, and nothing was changed.* cannot patch resource "circuitbreakers"`
	s.declare(t, "read-only", "{}")
	page := s.open(t, kubelab.StartPage(t, s.viewer(t, s.Config.Host, "read-only")).Address)
	page.Await(".masthead", "namespace read-only")
	page.Await(".breakers tbody a", "^read-only/payments$")
	page.enter("read-only/payments")

	page.ask("lock")
	page.Await("dialog .notice", refusal)
	page.look("refused-dialog")
	page.Click(`dialog input[value="Red"]`)
	page.Click(proceed)
	page.Await("#outcome", refusal)
	page.look("refused")
	s.wantUnchanged(t, "read-only")
}

func testReplacedBreaker(t *testing.T, s *stack) {
	s.declare(t, "replaced", "{}")
	page := s.open(t, s.page.Address)
	page.enter("replaced/payments")
	page.ask("reset")
	s.Kubectl(t, "delete", "circuitbreaker", "payments", "-n", "replaced")
	s.Apply(t, kubelab.Manifest("replaced", "payments", "{mode: Observe}"))
	page.Await("h1", "Observe")
	page.Click(proceed)
	page.Await("#outcome", "another has its name")
	s.wantUnchanged(t, "replaced")
}
