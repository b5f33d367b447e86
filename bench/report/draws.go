package main

import (
	"cmp"
	"fmt"
	"slices"
)

// printDraws lists the scores in the random incidents, whose groups are named by
// whether rejecting can help.
func printDraws(groups []*group) {
	if len(groups) == 0 {
		return
	}
	slices.SortFunc(groups, func(a, b *group) int { return cmp.Compare(b.name, a.name) })
	draws := 0
	for _, g := range groups {
		n := len(g.of[signalbox].values[served])
		draws += n
		g.printHeader("Random incidents, %")
		lost := func(c string) float64 { return 100 - mean(g.of[c].values[served]) }
		enough, often := 96.0, 99.0
		if g.name == "true" {
			enough, often = 85, 90
			bar := lost(g.bestPeer(lost)) / 2
			g.printRow(fmt.Sprintf("Rejecting can help (%d): mean lost", n), tenths(lost), fmt.Sprintf("%.1f", bar), verdict(lost(signalbox) < bar))
			g.printRow("Mean wasted", tenths(func(c string) float64 { return mean(g.of[c].values[wasted]) }), "none", "")
		} else {
			g.printRow(fmt.Sprintf("Rejecting cannot help (%d): mean lost", n), tenths(lost), "none", "")
		}
		share := func(c string) float64 {
			good := slices.DeleteFunc(slices.Clone(g.of[c].values[served]), func(v float64) bool { return v < enough })
			return 100 * float64(len(good)) / float64(n)
		}
		g.printRow(fmt.Sprintf("Incidents with %.0f%% or more served", enough), tenths(share), figure(often), verdict(share(signalbox) >= often))
		fmt.Println()
	}
	fmt.Printf("%d incidents in virtual time, of up to %.0f calls a second. The bar of the mean lost is half the best peer's.\n\n", draws, groups[0].of[signalbox].median("max-rate"))
}
