//go:build browser

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/internal/lab/browser"
	"github.com/signalbox-dev/signalbox/internal/lab/kubelab"
)

// BenchmarkPage opens the live page on 5,000 breakers, and then types into its search
// while 100 of them change color again and again. The operator writes the first status
// and is then stopped, as its write budget would spread the changes out.
func BenchmarkPage(b *testing.B) {
	const size, changing, rounds = 5000, 100, 10
	s := newSite(b, size)
	kubelab.Build(b, "kubectl-signalbox")
	s.forEach(size, func(i int) error { return s.Client.Create(b.Context(), resource("pay", i)) })
	stopWatching, operator := s.watch(), s.StartOperator(b, s.redis.URL())
	lab.Within(b, 20*lab.Patience, func() error { return lab.Equal("resources that are Ready", s.ready.Load(), size) })
	operator.Kill()
	stopWatching()
	tab := browser.Start(b).NewTab(b)

	began := time.Now()
	page := kubelab.StartPage(b, s.Kubeconfig)
	tab.Open(page.Address)
	tab.Await(".pager", "^5,000 breakers")
	atMost(b, "command-to-board-s", time.Since(began).Seconds(), 2)

	tab.Open("about:blank")
	began = time.Now()
	tab.Open(page.Address)
	tab.Await(".pager", "^5,000 breakers")
	atMost(b, "open-again-s", time.Since(began).Seconds(), 2)

	browser.Eval[bool](tab, `window.stalls = [0];
		new PerformanceObserver((frames) => stalls.push(...frames.getEntries().map((frame) => frame.duration))).observe({type: "long-animation-frame"}); true`)
	tab.Click("#search")
	var changes, searches []time.Duration
	for round := range rounds {
		color, red := v1alpha1.ColorRed, changing
		if round%2 == 1 {
			color, red = v1alpha1.ColorGreen, 0
		}
		written := make(chan time.Time)
		go func() {
			s.forEach(changing, func(i int) error { return s.setColor(resource("pay", i*size/changing), color) })
			written <- time.Now()
		}()

		name := fmt.Sprint("pay-", size-1-round)
		tab.Press(name[:len(name)-1])
		typed := time.Now()
		tab.Press(name[len(name)-1:])
		tab.Await(".breakers tbody a", `^\S+/`+name+"$")
		searches = append(searches, time.Since(typed))
		tab.Press(strings.Repeat("\b", len(name)))

		last := <-written
		tab.Await("#tally, .pager", fmt.Sprintf("Red %d ", red), "5,000 breakers")
		changes = append(changes, time.Since(last))
	}
	atMost(b, "slowest-change-ms", millis(slices.Max(changes)), 2000)
	atMost(b, "slowest-search-ms", millis(slices.Max(searches)), 500)
	atMost(b, "longest-frame-ms", browser.Eval[float64](tab, "Math.max(...stalls)"), 200)
	b.ReportMetric(peakMiB(b, page.PID()), "plugin-peak-MiB")
	b.ReportMetric(0, "ns/op")
}

func (s *site) setColor(cb *v1alpha1.CircuitBreaker, color v1alpha1.Color) error {
	old := cb.DeepCopy()
	cb.Status.Color, cb.Status.Since = color, new(metav1.Now())
	return s.Client.Status().Patch(s.b.Context(), cb, client.MergeFrom(old))
}
