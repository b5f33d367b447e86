package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The clients that are not peers, and the units of a score.
const (
	signalbox, ideal, noBreaker = "signalbox", "ideal", "none"
	served, wasted              = "served-%", "wasted-%"
)

// score is in percent: of the ideal client's successes, and of the calls offered.
type score struct{ served, wasted float64 }

// bars are the least served and the most wasted, in the incidents where rejecting can help.
var bars = map[string]score{"outage": {93, 1.5}, "hang": {92, 4}, "overload": {92, 4}, "cold": {92, 3}, "quota": {95, 6}}

const (
	// servedBar is that of the incidents where rejecting cannot help.
	servedBar = 98
	// lostBar is for the mean of all incidents, and wastedBar for that of those in bars.
	// Each is a third of the best peer's.
	lostBar, wastedBar = 3.5, 2.9
)

// group is every client's results in one incident, or in one kind of incident.
type group struct {
	name    string
	clients []string
	of      map[string]*result
}

// groupsOf gathers the results that are named prefix + group + "/client=" + client.
func groupsOf(results []*result, prefix string) (groups []*group) {
	for _, r := range results {
		rest, ok := strings.CutPrefix(r.name, prefix)
		if !ok {
			continue
		}
		name, client, _ := strings.Cut(rest, "/client=")
		i := slices.IndexFunc(groups, func(g *group) bool { return g.name == name })
		if i < 0 {
			i, groups = len(groups), append(groups, &group{name: name, of: make(map[string]*result)})
		}
		if groups[i].of[client] = r; client != ideal {
			groups[i].clients = append(groups[i].clients, client)
		}
	}
	return groups
}

func (g *group) score(client string) score {
	return score{g.of[client].median(served), g.of[client].median(wasted)}
}

// bestPeer returns the peer with the least of something.
func (g *group) bestPeer(amount func(client string) float64) string {
	peers := slices.DeleteFunc(slices.Clone(g.clients), func(c string) bool { return c == signalbox || c == noBreaker })
	return slices.MinFunc(peers, func(a, b string) int { return cmp.Compare(amount(a), amount(b)) })
}

func (g *group) printHeader(first string) {
	fmt.Printf("| %s | %s | Bar | |\n|---|%s---|\n", first, strings.Join(g.clients, " | "), strings.Repeat("--:|", len(g.clients)+1))
}

// printRow prints a cell for each client, and then the bar and whether Signalbox meets it.
func (g *group) printRow(name string, cell func(client string) string, bar, verdict string) {
	fmt.Printf("| %s |", name)
	for _, client := range g.clients {
		fmt.Printf(" %s |", cell(client))
	}
	fmt.Printf(" %s | %s |\n", bar, verdict)
}

func tenths(amount func(client string) float64) func(string) string {
	return func(client string) string { return fmt.Sprintf("%.1f", amount(client)) }
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

func printArena(incidents []*group) {
	if len(incidents) == 0 {
		return
	}
	first := incidents[0]
	first.printHeader("Incident: served / wasted, %")
	lostBy, wastedBy := make(map[string][]float64), make(map[string][]float64)
	var lateP99, lateMax float64
	for _, in := range incidents {
		bar, helpable := bars[in.name]
		if !helpable {
			bar = score{servedBar, 100}
		}
		text := func(s score) string {
			if helpable {
				return fmt.Sprintf("%.1f / %.1f", s.served, s.wasted)
			}
			return fmt.Sprintf("%.1f", s.served)
		}
		ours := in.score(signalbox)
		in.printRow(in.name, func(c string) string { return text(in.score(c)) }, text(bar), verdict(ours.served >= bar.served && ours.wasted <= bar.wasted))
		for _, c := range in.clients {
			if lostBy[c] = append(lostBy[c], 100-in.score(c).served); helpable {
				wastedBy[c] = append(wastedBy[c], in.score(c).wasted)
			}
			lateP99, lateMax = max(lateP99, slices.Max(in.of[c].values["late-p99-ms"])), max(lateMax, slices.Max(in.of[c].values["late-max-ms"]))
		}
	}
	meanLost, meanWasted := func(c string) float64 { return mean(lostBy[c]) }, func(c string) float64 { return mean(wastedBy[c]) }
	first.printRow("Lost, mean of all", tenths(meanLost), figure(lostBar), verdict(meanLost(signalbox) <= lostBar))
	first.printRow("Wasted, mean where rejecting can help", tenths(meanWasted), figure(wastedBar), verdict(meanWasted(signalbox) <= wastedBar))
	leastLost, leastWasted := first.bestPeer(meanLost), first.bestPeer(meanWasted)
	fmt.Printf("\nMedians of %d runs. The best peer loses %.1f times as much as Signalbox (%s), and wastes %.1f times as much (%s).\n",
		len(first.of[signalbox].values[served]), meanLost(leastLost)/meanLost(signalbox), leastLost, meanWasted(leastWasted)/meanWasted(signalbox), leastWasted)
	fmt.Printf("In the worst fleet of the worst run, 99 calls in 100 started within %.1f ms of their time. The latest was %.0f ms late.\n\n", lateP99, lateMax)
}
