// Command report holds benchmark results up to their bars. It prints a table in
// Markdown, and can draw the calls and the arena as charts.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"
)

// result is every run of one benchmark, by unit.
type result struct {
	name   string
	values map[string][]float64
}

func (r *result) median(unit string) float64 {
	sorted := slices.Sorted(slices.Values(r.values[unit]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func read(paths []string) ([]*result, error) {
	var results []*result
	files := benchfmt.Files{Paths: paths}
	for files.Scan() {
		line, ok := files.Result().(*benchfmt.Result)
		if !ok {
			continue
		}
		base, parts := line.Name.Parts()
		name := string(base)
		for _, part := range parts {
			if part[0] == '/' { // and not the number of cores
				name += string(part)
			}
		}
		i := slices.IndexFunc(results, func(r *result) bool { return r.name == name })
		if i < 0 {
			i, results = len(results), append(results, &result{name, make(map[string][]float64)})
		}
		for _, v := range line.Values {
			if v.OrigUnit != "" {
				v.Unit, v.Value = v.OrigUnit, v.OrigValue
			}
			results[i].values[v.Unit] = append(results[i].values[v.Unit], v.Value)
		}
	}
	return results, files.Err()
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// printFigures lists the figures that were reported with a bar.
func printFigures(results []*result) {
	header := "| Benchmark | Figure | Measured | Bar | |\n|---|---|--:|--:|---|\n"
	for _, r := range results {
		var units []string
		for unit := range r.values {
			if unit, ok := strings.CutPrefix(unit, "bar:"); ok {
				units = append(units, unit)
			}
		}
		slices.Sort(units)
		for _, unit := range units {
			value, bar := r.median(unit), r.median("bar:"+unit)
			fmt.Printf("%s| %s | %s | %s | %s | %s |\n", header, r.name, unit, figure(value), figure(bar), verdict(value <= bar))
			header = ""
		}
	}
}

func figure(v float64) string {
	if v >= 1000 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}

func main() {
	chart := flag.String("chart", "", "SVG file to draw the Green and Red calls in")
	arenaChart := flag.String("arena", "", "SVG file to draw the arena's goodput in")
	flag.Parse()
	results, err := read(flag.Args())
	if err == nil {
		rows, incidents := rowsOf(results), groupsOf(results, "Arena/incident=")
		printArena(incidents)
		printDraws(groupsOf(results, "Draws/helpable="))
		printCalls(rows)
		printProxy(groupsOf(results, "Proxy/"))
		printProxyArena(groupsOf(results, "ProxyArena/incident="))
		printFigures(results)
		if *chart != "" && len(rows) > 0 {
			err = draw(*chart, rows)
		}
		if *arenaChart != "" && len(incidents) > 0 {
			err = errors.Join(err, drawArena(*arenaChart, incidents))
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "report:", err)
		os.Exit(1)
	}
}
