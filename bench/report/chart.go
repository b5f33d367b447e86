package main

import (
	"fmt"
	"os"
	"strings"
)

var charted = map[string]string{
	"Green/rules=rate/goroutines=1":      "A Green call with a listed rule, 1 goroutine",
	"Green/rules=rate/goroutines=8":      "A Green call with a listed rule, 8 goroutines",
	"Green/rules=automatic/goroutines=1": "A Green call with an empty spec, 1 goroutine",
	"Red/rules=rate/goroutines=1":        "A Red rejection, 1 goroutine",
}

// draw writes a bar for each breaker, all on one scale.
func draw(path string, rows []row) error {
	const width, labels, room, line = 760, 190, 490, 20
	var longest float64
	for _, r := range rows {
		for _, e := range r.entries {
			if charted[r.name] != "" {
				longest = max(longest, e.ns)
			}
		}
	}
	var body strings.Builder
	y := 0
	for _, r := range rows {
		if charted[r.name] == "" {
			continue
		}
		y += line * 3 / 2
		fmt.Fprintf(&body, "<text x='10' y='%d' font-weight='bold'>%s</text>\n", y, charted[r.name])
		for _, e := range r.entries {
			color, note := "#6b7280", ""
			if e.ours() {
				color = "#15803d"
			} else if !e.peer() {
				color, note = "#d1d5db", " (not a peer)"
			}
			y += line
			length := e.ns / longest * room
			fmt.Fprintf(&body, "<text x='%d' y='%d' text-anchor='end'>%s</text><rect x='%d' y='%d' width='%.1f' height='14' fill='%s'/><text x='%.1f' y='%[2]d'>%[9]s ns%s</text>\n",
				labels-8, y, e.breaker, labels, y-12, length, color, labels+length+6, figure(e.ns), note)
		}
	}
	return os.WriteFile(path, fmt.Appendf(nil,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13'>\n<rect width='100%%' height='100%%' fill='white'/>\n%s</svg>\n",
		width, y+line, &body), 0o644)
}
