package ui

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signalbox-dev/signalbox/api/v1alpha1"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// newBoard returns a board whose time is what the test sets.
func newBoard() (*Board, *time.Time) {
	now := noon
	return NewBoard(Source{}, func() time.Time { return now }), &now
}

func resource(name string, color v1alpha1.Color, callsPerSecond int64) *v1alpha1.CircuitBreaker {
	return &v1alpha1.CircuitBreaker{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: "first", CreationTimestamp: metav1.NewTime(noon)},
		Status:     v1alpha1.CircuitBreakerStatus{Color: color, Traffic: &v1alpha1.Traffic{CallsPerSecond: callsPerSecond}},
	}
}

func TestListing(t *testing.T) {
	board, _ := newBoard()
	labelled := resource("ledger", v1alpha1.ColorGreen, 0)
	labelled.Labels = map[string]string{"team": "books"}
	board.Put(labelled)
	board.Put(resource("catalog", v1alpha1.ColorGreen, 0))
	board.Put(resource("quotes", v1alpha1.ColorYellow, 0))
	board.Put(resource("search", v1alpha1.ColorRed, 0))
	for q, want := range map[query]string{
		{}:                               "search quotes catalog ledger",
		{page: -1}:                       "search quotes catalog ledger",
		{page: 9}:                        "search quotes catalog ledger",
		{color: "Green"}:                 "catalog ledger",
		{search: " SHOP/  green  cat "}:  "catalog",
		{search: "team=books"}:           "ledger",
		{search: "ledger", color: "Red"}: "",
		{search: ".*"}:                   "",
	} {
		var names []string
		for _, row := range board.list(q).Rows {
			names = append(names, row.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%+v lists %q, want %q", q, got, want)
		}
	}
}

func plotted(board *Board) (words string) {
	for _, s := range board.show("shop/payments").Samples {
		words += fmt.Sprintf("%v %s %v; ", s.Time.Sub(noon), s.Color, s.CallsPerSecond)
	}
	return words
}

func TestAPlotHasEachChangeAndAGapWhileTheServerIsLost(t *testing.T) {
	board, now := newBoard()
	for _, step := range []func(){
		func() { board.Put(resource("payments", v1alpha1.ColorGreen, 100)) },
		func() { board.Put(resource("payments", v1alpha1.ColorGreen, 100)) },
		func() { board.Put(resource("payments", v1alpha1.ColorRed, 200)) },
		func() { board.SetLink(errors.New("refused")) },
		func() { board.SetLink(errors.New("still refused")) },
		func() { board.SetLink(nil) },
	} {
		*now = now.Add(time.Second)
		step()
	}
	if got, want := plotted(board), "0s Green 100; 3s Red 200; 4s Unknown 0; 6s Red 200; "; got != want {
		t.Errorf("the plot is %q, want %q", got, want)
	}

	*now = now.Add(2 * plotSpan)
	if got, want := plotted(board), "6s Red 200; "; got != want {
		t.Errorf("much later the plot is %q, want %q", got, want)
	}
	replacement := resource("payments", v1alpha1.ColorGreen, 7)
	replacement.UID = "second"
	board.Put(replacement)
	if got, want := plotted(board), "0s Green 7; "; got != want {
		t.Errorf("a new breaker of the same name has the plot %q, want %q", got, want)
	}
}

func TestSamplesAreBounded(t *testing.T) {
	board, _ := newBoard()
	for i := range int64(2 * maxSamples) {
		board.Put(resource("payments", v1alpha1.ColorGreen, i))
	}
	if kept := board.entries["shop/payments"].samples; len(kept) != maxSamples || kept[maxSamples-1].CallsPerSecond != 2*maxSamples-1 {
		t.Errorf("%d samples are kept, and the last is %+v", len(kept), kept[len(kept)-1])
	}
}

func TestLateStatusIsBlamedOnTheOperatorOnlyWhileTheServerAnswers(t *testing.T) {
	board, now := newBoard()
	board.Put(resource("payments", "", 0))
	if stale := board.list(query{}).Stale; stale != "" {
		t.Errorf("a breaker that was just made is stale: %s", stale)
	}
	*now = now.Add(time.Minute)
	if stale := board.list(query{}).Stale; !strings.Contains(stale, "late with the status of 1 breaker") {
		t.Errorf("a minute later the board says %q", stale)
	}
	board.SetLink(errors.New("refused"))
	if l := board.list(query{}); l.Stale != "" || l.Lost == nil {
		t.Errorf("with the server lost the board says %q and %+v", l.Stale, l.Lost)
	}
}
