package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// speedups is how many times faster than the fastest peer each kind of call must be.
var speedups = map[string]float64{"Green": 5, "Red": 5, "Failing": 1, "SlowCallRule": 1, "Lookup": 2, "Keys": 2, "Distributed": 10_000}

// automaticSpeedup is the bar of a Green call with an empty spec, whose peers include the adaptive ones.
const automaticSpeedup = 3

// notPeers are listed for scale. The benchmarks say why.
var notPeers = []string{"go-resiliency", "bytedance.DumpBreakers"}

// row is one workload, with the time that each breaker takes for a call.
type row struct {
	name    string
	entries []entry
}

type entry struct {
	breaker    string
	ns, allocs float64
}

func (e entry) ours() bool { return strings.HasPrefix(e.breaker, "signalbox") }
func (e entry) peer() bool { return !e.ours() && !slices.Contains(notPeers, e.breaker) }

func rowsOf(results []*result) (rows []row) {
	for _, r := range results {
		name, breaker, ok := strings.Cut(r.name, "/breaker=")
		if !ok {
			continue
		}
		if len(rows) == 0 || rows[len(rows)-1].name != name {
			rows = append(rows, row{name: name})
		}
		last := &rows[len(rows)-1]
		last.entries = append(last.entries, entry{breaker, r.median("ns/op"), r.median("allocs/op")})
	}
	return rows
}

func printCalls(rows []row) {
	header := "| Benchmark | Call | ns | Allocations | Fastest peer | ns | Ratio | Bar | |\n|---|---|--:|--:|---|--:|--:|--:|---|\n"
	for _, r := range rows {
		peers := slices.DeleteFunc(slices.Clone(r.entries), func(e entry) bool { return !e.peer() })
		fastest := slices.MinFunc(peers, func(a, b entry) int { return cmp.Compare(a.ns, b.ns) })
		kind, _, _ := strings.Cut(r.name, "/")
		speedup, barred := speedups[kind]
		if strings.HasPrefix(r.name, "Green/rules=automatic/") {
			speedup = automaticSpeedup
		}
		for _, e := range r.entries {
			if !e.ours() {
				continue
			}
			ratio, bar := fastest.ns/e.ns, "none | "
			if barred {
				bar = figure(speedup) + " | " + verdict(ratio >= speedup && e.allocs == 0)
			}
			fmt.Printf("%s| %s | %s | %s | %.0f | %s | %s | %s | %s |\n",
				header, r.name, strings.TrimPrefix(e.breaker, "signalbox."), figure(e.ns), e.allocs, fastest.breaker, figure(fastest.ns), figure(ratio), bar)
			header = ""
		}
	}
	fmt.Println()
}
