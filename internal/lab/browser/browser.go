//go:build browser

// Package browser drives a headless Chromium, for the tests and the benchmark of the
// live page. It is behind a build tag, so that other builds do not compile its driver.
package browser

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/signalbox-dev/signalbox/internal/lab"
)

// Browser is a running Chromium. It is closed when its test ends.
type Browser struct{ ctx context.Context }

// Start runs the program that $CHROMIUM names, or else "chromium" from the PATH.
func Start(t lab.T) *Browser {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("%v; install Chromium, or set CHROMIUM to its path", err)
	}
	ctx, cancel := chromedp.NewContext(context.Background(), chromedp.WithAllocatorOptions(
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		// Chromium calls its makers' servers unless it can resolve no name.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	))
	t.Cleanup(cancel)
	lab.Must(t, chromedp.Do(ctx))
	return &Browser{ctx}
}

// Tab is a page in a profile of its own. Its methods end the test if the browser fails.
type Tab struct {
	t   lab.T
	ctx context.Context
}

// NewTab opens an empty tab, as wide as a laptop's.
func (b *Browser) NewTab(t lab.T) *Tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithNewBrowserContext())
	t.Cleanup(cancel)
	lab.Must(t, chromedp.Do(ctx))
	tab := &Tab{t, ctx}
	tab.Resize(1280, 800)
	call(tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	tab.RunFirst(`
		window.faults = [];
		addEventListener("error", (e) => faults.push(e.message ?? "could not load " + e.target.outerHTML), true);
		addEventListener("unhandledrejection", (e) => faults.push(String(e.reason?.stack ?? e.reason)));
		addEventListener("securitypolicyviolation", (e) => faults.push(e.violatedDirective + " blocked " + e.blockedURI));`)
	return tab
}

// Faults returns the page's uncaught exceptions, files that did not load, and breaches of its content policy.
func (tab *Tab) Faults() []string { return Eval[[]string](tab, "faults") }

// RunFirst has a script run before those of each page that is opened from now on.
func (tab *Tab) RunFirst(script string) {
	tab.t.Helper()
	call(tab, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
}

// Open loads a page.
func (tab *Tab) Open(address string) {
	tab.t.Helper()
	run(tab, chromedp.Navigate(address))
}

// Resize sets the size of the window, in CSS pixels.
func (tab *Tab) Resize(width, height int64) {
	tab.t.Helper()
	run(tab, chromedp.EmulateViewport(width, height))
}

// Prefer sets the user's color scheme: "light" or "dark".
func (tab *Tab) Prefer(scheme string) {
	tab.t.Helper()
	call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// Click waits for an element to be visible, and clicks it with the mouse.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	run(tab, chromedp.Click(chromedp.CSS(selector)))
}

// Press sends keys to whatever has the focus. Package kb names those that print nothing.
func (tab *Tab) Press(keys string) {
	tab.t.Helper()
	for _, key := range keys {
		// chromedp.KeyEvent would type the character even if the page prevents that.
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		if len(events) > 2 {
			down.Text = events[1].Text
		}
		call(tab, input.DispatchKeyEvent, *down)
		call(tab, input.DispatchKeyEvent, *up)
	}
}

// Screenshot returns a PNG of the whole page.
func (tab *Tab) Screenshot() []byte {
	tab.t.Helper()
	return run(tab, chromedp.FullScreenshot(100))
}

// Text returns what the user can see of the elements, one on a line, with single spaces.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	return strings.Join(Eval[[]string](tab, fmt.Sprintf(
		`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.innerText.replace(/\s+/g, " ").trim())`, selector)), "\n")
}

// Await waits until the elements' Text matches every regular expression.
func (tab *Tab) Await(selector string, patterns ...string) {
	tab.t.Helper()
	lab.Eventually(tab.t, func() error {
		text := tab.Text(selector)
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(text) {
				return fmt.Errorf("%s has no match for %q in:\n%s\nThe page's faults: %q", selector, pattern, text, tab.Faults())
			}
		}
		return nil
	})
}

// Eval returns the value of a script in the page, and waits for it if it is a promise.
func Eval[V any](tab *Tab, script string) V {
	tab.t.Helper()
	return run(tab, chromedp.Evaluate[V](script, chromedp.EvalAwaitPromise))
}

func run[V any](tab *Tab, action chromedp.Action[V]) V {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, 2*lab.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	lab.Must(tab.t, err)
	return value
}

func call[P, R any](tab *Tab, command cdp.Command[P, R], params P) {
	tab.t.Helper()
	_, err := chromedp.Call(tab.ctx, command, params)
	lab.Must(tab.t, err)
}
