package report

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

func TestDetail(t *testing.T) {
	resetAsked := func(cb *v1alpha1.CircuitBreaker) { cb.Annotations = map[string]string{v1alpha1.ResetAnnotation: "1"} }
	for _, c := range []struct {
		b    Breaker
		want string
	}{
		{fixture(), ""},
		{fixture(trippedOnce), ""},
		{fixture(cooling), "probes in 23s; FailureRate: HTTP 503"},
		{fixture(open("Red", time.Millisecond)), "probes in 1s; FailureRate: HTTP 503"},
		{fixture(open("Red", 59*time.Minute+59*time.Second)), "probes in 59m59s; FailureRate: HTTP 503"},
		{fixture(open("Red", -time.Second)), "cool-off ending; FailureRate: HTTP 503"},
		{fixture(open("Red", -time.Minute)), "stale: the cool-off should have ended; FailureRate: HTTP 503"},
		{fixture(open("Red", -time.Minute), redisBehind), "cool-off ending; FailureRate: HTTP 503; skew: Redis -2m0s"},
		{fixture(open("Yellow", -time.Hour)), "the next call may probe; FailureRate: HTTP 503"},
		{fixture(locked("Red", "maintenance", 30*time.Minute)), "locked, 30m left: maintenance"},
		{fixture(locked("Red", "", 90*time.Minute)), "locked, 1h30m left"},
		{fixture(locked("Red", "", -time.Minute)), "stale: the lock should have ended; locked"},
		{fixture(open("Red", -time.Hour), locked("Red", "", 0)), "locked; tripped beneath"},
		{fixture(cooling, locked("Red", "", 0), redisDown), "Redis refused the connection"},
		{fixture(unknown(v1alpha1.ReasonPrefixTaken, "a long message")), "another cluster holds the key prefix"},
		{fixture(unreconciled), "stale: never reconciled"},
		{fixture(edited(time.Minute)), "pending: an edit is not applied yet"},
		{fixture(resetAsked), "pending: a reset is not carried out yet"},
		{fixture(resetAsked, redisDown), "Redis refused the connection"},
		{fixture(observing, unused), "Observe mode; no clients"},
		{fixture(isolated(30, "a", "b", "c"), skewed("d")), "isolated: a, b and 28 more; skew: d +7s"},
	} {
		wantText(t, c.b.detail(), c.want)
	}
}

func TestColorDoesNotMoveColumns(t *testing.T) {
	breakers := []Breaker{fixture(cooling), fixture(called("search")), fixture(called("new"), unreconciled)}
	const want = `NAMESPACE   NAME       COLOR     SINCE   CLIENTS   TRIPS   DETAIL
shop        payments   Red       60s     12        1       probes in 23s; FailureRate: HTTP 503
shop        search     Green     24h     12        0
shop        new        Unknown   -       -         0       stale: never reconciled
`
	wantText(t, (&Table{Namespaces: true}).Render(breakers), want)
	colored := (&Table{Namespaces: true, Style: Style{Color: true}}).Render(breakers)
	wantWords(t, colored, "\x1b[1;31mRed\x1b[0m", "\x1b[32mGreen\x1b[0m")
	wantText(t, regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(colored, ""), want)
}

func TestFrameFitsAndKeepsTheWorst(t *testing.T) {
	var breakers []Breaker
	for i := range 5000 {
		breakers = append(breakers, fixture(called(fmt.Sprint("b", i))))
	}
	breakers = append(breakers, fixture(called("held"), locked("Green", "", 0)), fixture(cooling))
	wantText(t, (&Table{Style: Style{Width: 70}}).Frame(breakers, 6, noon), `NAME       COLOR     SINCE   CLIENTS   TRIPS   DETAIL
payments   Red       60s     12        1       probes in 23s; Failu...
held       Green     24h     12        0       locked
b0         Green     24h     12        0

12:00:00 UTC   5002 breakers: 1 Red, 5001 Green; 4999 not shown`)

	for columns := 1; columns < 60; columns++ {
		for line := range strings.SplitSeq((&Table{Style: Style{Width: columns}}).Frame(breakers[5000:], 6, noon), "\n") {
			if width(line) > columns {
				t.Errorf("%q does not fit %d columns", line, columns)
			}
		}
	}
}

func TestSummary(t *testing.T) {
	got, err := json.Marshal(fixture(cooling).Summary())
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, string(got), `{"namespace":"shop","name":"payments","color":"Red","since":"2027-03-01T11:59:00Z","mode":"Enforce","clients":12,"trips":1,`+
		`"lastTrip":{"time":"2027-03-01T11:59:00Z","rule":"FailureRate","successes":9,"failures":31,"lastError":"HTTP 503"},`+
		`"coolOffEnds":"2027-03-01T12:00:23Z","coolOffSecondsLeft":23}`)
}

func TestNoControlCharacterIsPrinted(t *testing.T) {
	const hostile = "x\x1b[2J\r\n\u009b\u202e\xffx"
	everywhere := func(cb *v1alpha1.CircuitBreaker) {
		cb.Status.Rules, cb.Status.LastTrip.Rule, cb.Status.LastTrip.LastError = hostile, hostile, hostile
		cb.Status.SkewedNodes[0].Offset = hostile
		cb.Status.Workloads, cb.Status.IsolatedWorkloads = []v1alpha1.Workload{{Name: hostile, Namespace: hostile}}, []string{hostile}
		cb.Status.Incidents = []v1alpha1.Incident{{Cause: hostile, Message: hostile, Actions: []v1alpha1.Action{{Kind: hostile, Reason: hostile}}}}
	}
	for _, last := range []trait{cooling, locked("Red", hostile, 0), unknown(v1alpha1.ReasonRedisUnavailable, hostile)} {
		b := fixture(cooling, last, isolated(1, hostile), skewed(hostile), managed(hostile, "Apply", lockFields, 48*time.Hour), everywhere)
		summary, err := json.Marshal(b.Summary())
		if err != nil {
			t.Fatal(err)
		}
		wantWords(t, string(summary), `!\u00`, `!\r`, `!\n`)
		for _, output := range []string{
			string(summary), (&Table{Wide: true}).Render([]Breaker{b}), b.Explain(Style{}, hostile), b.Explain(Style{Width: 80}, ""),
			new(Table).RenderHistory(History([]Breaker{b}), noon),
			(&Install{Now: noon, Server: hostile, Breakers: []Breaker{b}}).Diagnose().Render(Style{}),
		} {
			wantWords(t, output, "x\ufffd[2J", "!\n\ufffd")
			if strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("there is a control character in %q", output)
			}
		}
	}
}

func TestAppliers(t *testing.T) {
	for _, c := range []struct {
		manager      string
		operation    metav1.ManagedFieldsOperationType
		fields, want string
	}{
		{"kustomize-controller", "Apply", lockFields, "Flux"},
		{"kustomize-controller", "Apply", `{"f:spec":{"f:lock":{}}}`, "Flux"},
		{"kustomize-controller", "Apply", `{"f:spec":{"f:window":{}}}`, ""},
		{"argocd-controller", "Update", lockFields, "Argo CD"},
		{"helm", "Update", lockFields, "Helm"},
		{"our-deployer", "Apply", lockFields, "our-deployer"},
		{"kubectl-edit", "Update", lockFields, ""},
		{FieldManager, "Apply", lockFields, ""},
		{"helm", "Update", `[]`, ""},
	} {
		if got := fixture(managed(c.manager, c.operation, c.fields, 0)).LockApplier(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	reset := fixture(managed("helm", "Update", `{"f:metadata":{"f:annotations":{"f:signalbox.dev/reset":{}}}}`, 0))
	wantText(t, reset.ResetApplier(), "Helm")
}
