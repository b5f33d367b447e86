package ui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/internal/plugin/report"
)

// pageSize bounds the browser's work, however many breakers there are.
const pageSize = 100

// query chooses rows. The zero query is the first page of all.
type query struct {
	// search is words, of which a breaker must have every one.
	search string
	color  string
	// page counts from 1.
	page int
}

// listing is one page of the board.
type listing struct {
	overview
	Rows    []report.Row `json:"rows"`
	Matches int          `json:"matches"`
	Page    int          `json:"page"`
	Pages   int          `json:"pages"`
}

// list returns the breakers that match, the worst first and then by name.
func (b *Board) list(q query) listing {
	o, breakers := b.snapshot()
	type ranked struct {
		report.Breaker
		urgency int
	}
	words := strings.Fields(strings.ToLower(q.search))
	var matches []ranked
	for _, breaker := range breakers {
		if (q.color == "" || q.color == string(breaker.Color())) && hasAll(breaker, words) {
			matches = append(matches, ranked{breaker, breaker.Urgency()})
		}
	}
	slices.SortFunc(matches, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.urgency, a.urgency), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})

	l := listing{overview: o, Rows: []report.Row{}, Matches: len(matches), Pages: max(1, (len(matches)+pageSize-1)/pageSize)}
	l.Page = min(max(1, q.page), l.Pages)
	for _, match := range matches[(l.Page-1)*pageSize : min(l.Page*pageSize, len(matches))] {
		l.Rows = append(l.Rows, match.Row())
	}
	return l
}

func hasAll(breaker report.Breaker, words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(breaker.SearchText())
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
