package plugin

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
	"github.com/signalbox-dev/signalbox/internal/plugin/report"
	"github.com/signalbox-dev/signalbox/pkg/skew"
)

// The kubeconfig is missing, so each of these is refused before any request.
func TestBadInputNamesItsCause(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "missing")
	for line, want := range map[string]string{
		"status":                           "reading the kubeconfig",
		"status -o yaml":                   `--output is "yaml", and must be json or wide`,
		"status a -A":                      "use -n, not --all-namespaces",
		"status a -l x=y":                  "names or --selector, not both",
		"status -l x=(":                    `--selector "x=("`,
		"status shop/payments":             "write: payments -n shop",
		"status a\x1b":                     `"a\x1b" is not a breaker's name`,
		"status cb/":                       `"" is not a breaker's name`,
		"explain":                          "name of one breaker, and was given 0",
		"explain a b":                      "name of one breaker, and was given 2",
		"doctor a":                         "doctor takes no names",
		"ui a":                             "ui takes no names",
		"ui --port 70000":                  `"70000" for "--port"`,
		"reset":                            "say which breakers",
		"reset -A":                         "say which breakers",
		"reset --selector=":                "say which breakers",
		"reset --selector=\t":              "say which breakers",
		"unlock a --all":                   "not both",
		"unlock a --timeout 0s":            "--wait=false",
		"lock a":                           "give --color Red",
		"lock a Red":                       "given as --color Red",
		"lock a --color yellow":            `--color is "yellow", and must be Red`,
		"lock a --color red --for 60":      `--for is "60", and must be 1s or more with a unit`,
		"lock a --color red --for 1d":      "such as 30m or 48h",
		"lock a --color red --for=-5m":     `--for is "-5m"`,
		"lock a --color red --for=":        `--for is ""`,
		"lock a --color red --until=":      `--until is ""`,
		"lock a --color red --until 04:00": "RFC 3339 time with a zone",
		"lock a --color red --for 1m --until 04:00":               "--for or --until, not both",
		"lock a --color red --reason " + strings.Repeat("é", 257): "has 257 characters, and may have 256",
	} {
		var stdout, stderr strings.Builder
		args := append(strings.Split("kubectl-signalbox "+line, " "), "--kubeconfig", kubeconfig)
		if code := Run(t.Context(), args, &stdout, &stderr); code != 1 || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%q gave %d, %q and %q; want 1, nothing and %q", line, code, &stdout, &stderr, want)
		}
	}
}

func TestServerClock(t *testing.T) {
	for _, ahead := range []time.Duration{0, time.Hour, -time.Hour} {
		var clock serverClock
		before := time.Now()
		clock.estimator.Observe(skew.Sample{Sent: before, Received: before, Remote: before.Add(ahead).Truncate(time.Second), Resolution: time.Second})
		got, slack := clock.now().Add(-ahead), time.Second
		if ahead == 0 {
			slack = 0 // a right clock loses nothing to the header's whole seconds
		}
		if got.Before(before.Add(-slack)) || got.After(time.Now().Add(slack)) {
			t.Errorf("with the server %v ahead, the time is off by %v", ahead, got.Sub(before))
		}
	}
}

// These are the races with other writers that a real cluster shows too rarely.
func TestConfirmation(t *testing.T) {
	type cb = v1alpha1.CircuitBreaker
	red := v1alpha1.Lock{Color: v1alpha1.ColorRed}
	for name, c := range map[string]struct {
		verb   verb
		latest func(*cb)
		want   string
	}{
		"locked":        {locking(red), func(*cb) {}, "is locked Red with no end"},
		"an old status": {locking(red), func(cb *cb) { cb.Generation++ }, ""},
		"lock replaced": {locking(red), func(cb *cb) { cb.Spec.EmergencyLock = nil }, "error: someone changed the lock again"},
		"re-created":    {locking(red), func(cb *cb) { cb.UID = "another" }, "error: it was deleted"},
		"locked again":  {unlocking{}, func(*cb) {}, "error: someone changed the lock again"},
		"reset waiting": {resetting{"mine"}, func(*cb) {}, ""},
		"reset lost":    {resetting{"mine"}, func(cb *cb) { cb.Annotations = nil }, "error: someone changed signalbox.dev/reset"},
		"tripped again": {resetting{"mine"}, func(cb *cb) { cb.Status.LastHandledReset, cb.Status.Lock = "mine", nil }, "was reset, and is Red again"},
	} {
		written := &cb{Spec: v1alpha1.CircuitBreakerSpec{EmergencyLock: &red}, Status: v1alpha1.CircuitBreakerStatus{Color: red.Color, Lock: &red}}
		written.Annotations = map[string]string{v1alpha1.ResetAnnotation: "mine"}
		latest := written.DeepCopy()
		c.latest(latest)
		ch := change{Breaker: report.Breaker{CircuitBreaker: written}}
		ch.judge(c.verb, report.Breaker{CircuitBreaker: latest})
		got := ch.result
		if ch.err != nil {
			got = "error: " + ch.err.Error()
		}
		if !strings.HasPrefix(got, c.want) || ch.settled() != (c.want != "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRemarksStayShort(t *testing.T) {
	var r remarks
	for i := range 5000 {
		r.add(fmt.Sprint("b", i), "not confirmed")
	}
	for i := range 30 {
		r.add(fmt.Sprint("c", i), fmt.Sprint("refused\n", i))
	}
	lines := r.lines()
	got := []string{lines[0], lines[1], lines[len(lines)-1]}
	want := []string{"b0, b1, b2 and 4997 more: not confirmed", "c0: refused 0", "21 more of these are not shown"}
	if len(lines) != mostRemarks+1 || !slices.Equal(got, want) {
		t.Errorf("got %q", lines)
	}
}
