//go:build browser

package ui_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/browser"
)

var relativeTime = regexp.MustCompile(`NOW[-+]\w+`)

// stage creates the breakers of testdata/shop.yaml, and returns them by name.
func (s *stack) stage(t *testing.T) map[string]*v1alpha1.CircuitBreaker {
	t.Helper()
	content, err := os.ReadFile("testdata/shop.yaml")
	lab.Must(t, err)
	now := time.Now().UTC()
	var breakers []*v1alpha1.CircuitBreaker
	lab.Must(t, yaml.UnmarshalStrict(relativeTime.ReplaceAllFunc(content, func(match []byte) []byte {
		offset, err := time.ParseDuration(strings.TrimPrefix(string(match), "NOW"))
		lab.Must(t, err)
		return fmt.Appendf(nil, "%q", now.Add(offset).Format(time.RFC3339))
	}), &breakers))
	byName := make(map[string]*v1alpha1.CircuitBreaker)
	for _, cb := range breakers {
		s.create(t, cb)
		byName[cb.Name] = cb
	}
	return byName
}

// create makes a breaker with its status, for the length of one test.
func (s *stack) create(t *testing.T, cb *v1alpha1.CircuitBreaker) {
	t.Helper()
	lab.Must(t, client.IgnoreAlreadyExists(s.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cb.Namespace}})))
	status := cb.Status.DeepCopy()
	lab.Must(t, s.Client.Create(t.Context(), cb))
	t.Cleanup(func() { lab.Must(t, client.IgnoreNotFound(s.Client.Delete(context.Background(), cb))) })
	cb.Status, cb.Status.ObservedGeneration = *status, cb.Generation
	lab.Must(t, s.Client.Status().Update(t.Context(), cb))
}

func testEmptyBoard(t *testing.T, s *stack) {
	page := s.open(t, s.page.Address)
	page.Await("#rows", "No breakers yet", "all namespaces")
	page.Await(".masthead", "Live", regexp.QuoteMeta(strings.TrimSuffix(s.Config.Host, "/")))
	page.look("empty")
	if address := browser.Eval[string](page.Tab, "location.href"); strings.Contains(address, "token") {
		t.Errorf("the token is still in the address: %s", address)
	}
}

func testWorstFirst(t *testing.T, s *stack) {
	const names = ".breakers tbody a"
	s.stage(t)
	page := s.open(t, s.page.Address)
	page.Await(names, "^shop/payments\nshop/mail\ntravel/quotes\ntravel/geocoder\nshop/webhooks\nshop/catalog\nshop/reviews$")
	page.Await("#tally", "^All 7 Red 2 Yellow 1 Unknown 1 Green 3$")
	page.Await(rowOf("travel/quotes"), `^Yellow travel/quotes \S+ 4,800 6% 35% 18 .*Overloaded`)
	page.Await(rowOf("shop/webhooks"), "^Green .* Some calls rejected")
	page.Await(rowOf("shop/mail"), "Locked", "provider maintenance")
	lab.Must(t, lab.Equal("the title", browser.Eval[string](page.Tab, "document.title"), "2 Red, 1 Yellow, 1 Unknown · Signalbox"))
	page.look("board")

	page.Click(`#tally a[href$="Red"]`)
	page.Await(names, "^shop/payments\nshop/mail$")
	page.Press("/INVOICES") // one of its workloads
	page.Await(names, "^shop/payments$")
	page.Click(rowOf("shop/payments") + " .detail") // the whole row is a link
	page.Await("h1", "^shop/payments$")
	page.Click(".back")
	page.Await(names, "^shop/payments$")

	page.Press("/nothing of the kind")
	page.Await("#rows", "No breaker matches")
	page.look("no-match")
	page.Click("#rows a")
	page.Await(".pager", "^7 breakers")
}

func testEveryPart(t *testing.T, s *stack) {
	const plots = `[...document.querySelectorAll(".plot svg")].map((plot) => plot.ariaLabel).join("; ")`
	breakers := s.stage(t)
	page := s.open(t, s.page.Address)
	page.enter("shop/payments")
	page.Await(".summary", "It is Red, since", "Calls a second 1,200 Failing 100% Admitted 0% Clients 41 Trips 3")
	page.Await(".explanation", "Why It tripped at .* because the dependency seemed dead", "kubectl signalbox reset payments -n shop")
	page.Await(`[aria-label="Workloads"]`, "billing/invoices 12 12")
	page.Await(".timeline li",
		`(?m)\ATripped: Dead .* Ongoing, \S+ so far · 611 calls failed · 301,800 rejected`,
		`(?m)^Shedding: Overloaded .* Lasted 11m .* Locked Green: more capacity is coming .* Unlocked$`,
		`(?m)^Reset \S+ \S+ UTC\z`)

	payments := breakers["payments"]
	payments.Status.Traffic.CallsPerSecond = 1500
	lab.Must(t, s.Client.Status().Update(t.Context(), payments))
	page.Await(".plot figcaption", "Calls a second 1,500")
	lab.Must(t, lab.Equal("the plots", browser.Eval[string](page.Tab, plots),
		"Calls a second: from 1,200 to 1,500; Failing: from 100% to 100%; Admitted: from 0% to 0%"))
	page.Click(`[data-minutes="15"]`)
	page.Await(`[aria-pressed="true"]`, "^15 min$")
	page.look("tripped")

	page.Click(".back")
	page.enter("shop/webhooks")
	page.Await(`[aria-label="Failing keys"]`, "hooks.example.com Dead: timeout Red", "2 of 212")
	page.Await(`[aria-label="Nodes and clocks"]`, "node-c Red by themselves", `node-b \+1m30s`)
	page.look("keys-and-nodes")

	page.Click(".back")
	page.enter("travel/geocoder")
	page.Await(".explanation", "Redis did not answer")
	page.look("unknown")

	lab.Must(t, s.Client.Delete(t.Context(), breakers["geocoder"]))
	page.Await("h1", "There is no breaker travel/geocoder")
	page.look("deleted")
}

func testTextStaysText(t *testing.T, s *stack) {
	const markup, shown = "<b id=\"markup\">&amp;</b>\u202e", `<b id="markup">&amp;</b>\x{fffd}`
	text, now := markup+strings.Repeat("w", 150), metav1.Now()
	lock := &v1alpha1.Lock{Color: v1alpha1.ColorRed, Reason: text}
	name := strings.Repeat("long", 60)
	s.create(t, &v1alpha1.CircuitBreaker{
		ObjectMeta: metav1.ObjectMeta{Namespace: "text", Name: name},
		Spec:       v1alpha1.CircuitBreakerSpec{Lock: lock},
		Status: v1alpha1.CircuitBreakerStatus{
			Color: v1alpha1.ColorRed, Lock: lock.DeepCopy(),
			Workloads:     []v1alpha1.Workload{{Namespace: "text", Name: text, Clients: 1}},
			FailingKeys:   []v1alpha1.FailingKey{{Key: text, Color: v1alpha1.ColorRed, Since: now, LastError: text}},
			Incidents:     []v1alpha1.Incident{{Start: now, Cause: text, Message: text, Actions: []v1alpha1.Action{{Time: now, Kind: text, Reason: text}}}},
			IsolatedNodes: []string{text}, SkewedNodes: []v1alpha1.SkewedNode{{Name: text, Offset: "+7s"}},
		},
	})
	page := s.open(t, s.page.Address)
	page.Await(rowOf("text/"+name), shown)
	page.look("long-text-board")
	page.enter("text/" + name)
	for _, panel := range []string{"What is happening", "Workloads", "Failing keys", "Incidents", "Nodes and clocks"} {
		page.Await(`[aria-label="`+panel+`"]`, shown)
	}
	page.look("long-text")
	if page.Text("#markup") != "" || strings.Contains(page.Text("main"), "\u202e") {
		t.Errorf("the text was not kept as plain text")
	}
}

func testPaging(t *testing.T, s *stack) {
	var last *v1alpha1.CircuitBreaker
	for i := range 101 {
		last = &v1alpha1.CircuitBreaker{ObjectMeta: metav1.ObjectMeta{Namespace: "many", Name: fmt.Sprintf("b-%03d", i)}}
		last.Status.Color = v1alpha1.ColorGreen
		s.create(t, last)
	}
	page := s.open(t, s.page.Address)
	page.Await(".pager", "^101 breakers, worst first. Page 1 of 2. Next$")
	page.Click(".pager a")
	page.Await(".breakers tbody a", "^many/b-100$")
	page.Click(".pager a")

	// The focus stays on its row while a worse one moves in above it.
	page.Await(".pager", "Page 1 of 2")
	page.Press("/" + kb.Tab + kb.Tab)
	page.Await(":focus", "^many/b-001$")
	last.Status.Color = v1alpha1.ColorRed
	lab.Must(t, s.Client.Status().Update(t.Context(), last))
	page.Await(".breakers tbody a", "^many/b-100\nmany/b-000\n")
	page.Await(":focus", "^many/b-001$")
}
