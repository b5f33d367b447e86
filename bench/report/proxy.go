package main

import "fmt"

// printProxy holds the proxy up to the faster of Traefik and Caddy, and to the lower
// of their p99s. nginx is the floor, and no peer.
func printProxy(loads []*group) {
	const rate, p99 = "requests/s", "p99-ms"
	for i, load := range loads {
		if i == 0 {
			load.printHeader("Proxy: requests a second / p99, ms")
		}
		ours, traefik, caddy := load.of[signalbox], load.of["traefik"], load.of["caddy"]
		ratio := ours.median(rate) / max(traefik.median(rate), caddy.median(rate))
		load.printRow(load.name, func(c string) string {
			return fmt.Sprintf("%.0f / %.1f", load.of[c].median(rate), load.of[c].median(p99))
		}, fmt.Sprintf("%.2f times the faster peer: the bar is 1, and the goal 2", ratio),
			verdict(ratio >= 1 && ours.median(p99) <= min(traefik.median(p99), caddy.median(p99))))
		if i == len(loads)-1 {
			fmt.Println()
		}
	}
}

func printProxyArena(incidents []*group) {
	text := func(s score) string { return fmt.Sprintf("%.1f / %.1f", s.served, s.wasted) }
	for i, in := range incidents {
		if i == 0 {
			in.printHeader("Through the proxy: served / wasted, %")
		}
		ours, bar := in.score(signalbox), bars[in.name]
		in.printRow(in.name, func(string) string { return text(ours) }, text(bar), verdict(ours.served >= bar.served && ours.wasted <= bar.wasted))
		if i == len(incidents)-1 {
			fmt.Println()
		}
	}
}
