package breakerprom_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/signalbox-dev/signalbox/internal/lab"
	"github.com/signalbox-dev/signalbox/pkg/breaker"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakerprom"
	"github.com/signalbox-dev/signalbox/pkg/breaker/breakertest"
	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
)

var headers = map[string]string{
	"calls_total":      "counter Calls that the breaker let through in this process, by how they ended.",
	"rejections_total": "counter Calls that the breaker rejected in this process. Those not enforced ran anyway, in Observe mode.",
	"color":            "gauge 1 for the color that calls meet in this process, and 0 for the other two.",
	"admitted_percent": "gauge The share of this process's calls that the breaker lets through, probes aside.",
	"alone":            "gauge 1 while the breaker runs on this process's calls only, and 0 while it is shared through Redis.",
}

var listed = breaker.WithConfig(lab.FiveInARow(0))

// shows returns an error unless the metric has exactly these samples.
func shows(c prometheus.Collector, metric string, samples ...string) error {
	name := "signalbox_client_" + metric
	kind, help, _ := strings.Cut(headers[metric], " ")
	want := fmt.Sprintf("# HELP %s %s\n# TYPE %[1]s %[3]s\n%[1]s%[4]s\n", name, help, kind, strings.Join(samples, "\n"+name))
	return testutil.CollectAndCompare(c, strings.NewReader(want), name)
}

func call(b *breaker.Breaker, n int, result error) {
	for range n {
		_ = b.Do(context.Background(), func(context.Context) error { return result })
	}
}

func TestEachCallIsCountedUnderOneLabel(t *testing.T) {
	client := breakertest.NewClient()
	defer func() { _ = client.Close() }()
	collector := breakerprom.NewCollector(client.Client)
	enforced := client.Open("shop/payments", listed)
	observed := client.Open("search", breaker.WithConfig(breaker.Config{Trip: lab.FiveInARow(0).Trip, Observe: true}))

	call(enforced, 7, nil)
	call(enforced, 2, breaker.Ignore(lab.ErrDown))
	call(enforced, 5+3, lab.ErrDown)
	call(observed, 5+4, lab.ErrDown)

	lab.Must(t, shows(collector, "calls_total",
		`{breaker="default/search",outcome="success"} 0`,
		`{breaker="default/search",outcome="failure"} 9`,
		`{breaker="default/search",outcome="ignored"} 0`,
		`{breaker="shop/payments",outcome="success"} 7`,
		`{breaker="shop/payments",outcome="failure"} 5`,
		`{breaker="shop/payments",outcome="ignored"} 2`))
	lab.Must(t, shows(collector, "rejections_total",
		`{breaker="default/search",enforced="true"} 0`,
		`{breaker="default/search",enforced="false"} 4`,
		`{breaker="shop/payments",enforced="true"} 3`,
		`{breaker="shop/payments",enforced="false"} 0`))
	if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
}

func TestColorIsReadAtScrapeTime(t *testing.T) {
	client := breakertest.NewClient()
	defer func() { _ = client.Close() }()
	collector, b := breakerprom.NewCollector(client.Client), client.Open("payments", listed)
	want := func(green, yellow, red string) {
		t.Helper()
		lab.Must(t, shows(collector, "color",
			`{breaker="default/payments",color="Green"} `+green,
			`{breaker="default/payments",color="Yellow"} `+yellow,
			`{breaker="default/payments",color="Red"} `+red))
	}
	want("1", "0", "0")
	call(b, 5, lab.ErrDown)
	want("0", "0", "1")
	client.Advance(5 * time.Second)
	want("0", "1", "0")
	call(b, 1, nil)
	want("1", "0", "0")
}

func TestAloneUntilTheBreakerIsShared(t *testing.T) {
	redis := lab.StartRedis(t)
	pod := lab.StartPod(t, lab.PodSpec{URL: redis.URL(), Node: "a", Breaker: "payments"})
	collector := breakerprom.NewCollector(pod.Client)
	lab.Must(t, shows(collector, "alone", `{breaker="default/payments"} 1`))

	lab.Define(t, lab.OpenStore(t, redis.URL()), "payments", circuit.Spec{})
	lab.Eventually(t, func() error { return shows(collector, "alone", `{breaker="default/payments"} 0`) })
}

func TestAdmittedPercentFollowsARampUp(t *testing.T) {
	client := breakertest.NewClient()
	defer func() { _ = client.Close() }()
	collector, config := breakerprom.NewCollector(client.Client), lab.FiveInARow(time.Second)
	config.Recovery.RampUp = 10 * time.Second
	b := client.Open("payments", breaker.WithConfig(config))
	wantPercent := func(percent int) {
		t.Helper()
		lab.Must(t, shows(collector, "admitted_percent", fmt.Sprint(`{breaker="default/payments"} `, percent)))
	}
	wantPercent(100)
	call(b, 5, lab.ErrDown)
	wantPercent(0)
	client.Advance(time.Second)
	call(b, 1, nil)
	client.Advance(5 * time.Second)
	if percent := b.AdmittedPercent(); percent <= 0 || percent >= 100 {
		t.Fatalf("half way up the ramp, %d%% are admitted", percent)
	}
	wantPercent(b.AdmittedPercent())
}
