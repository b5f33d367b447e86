package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
)

// The chart has no background, so each color is one that shows on both white and black.
const ink, green = "#737d89", "#1a9f4b"

// pen is how a client is drawn and named.
type pen struct{ client, label, style string }

// pens are in the legend's order. The ideal client is drawn first and Signalbox last.
var pens = []pen{
	{signalbox, "Signalbox, empty spec", "stroke='" + green + "' stroke-width='3'"},
	{ideal, "Ideal client", "stroke='" + ink + "' stroke-opacity='.22' stroke-width='10'"},
	{noBreaker, "No breaker", "stroke='" + ink + "' stroke-dasharray='3 3'"},
	{"gobreaker", "gobreaker", "stroke='#3b82f6'"},
	{"failsafe-go.breaker", "failsafe-go breaker", "stroke='#e5484d'"},
	{"failsafe-go.throttler", "failsafe-go throttler", "stroke='#d98a00'"},
	{"failsafe-go.limiter", "failsafe-go limiter", "stroke='#a56eff'"},
	{"aegis", "kratos aegis", "stroke='#12a5b8'"},
	{"go-zero", "go-zero", "stroke='#e864b7'"},
}

var titles = map[string]string{
	"outage": "Outage: every call fails", "hang": "Hang: no call is answered", "overload": "Overload: half the capacity",
	"cold": "Cold start after a crash", "quota": "Quota: half the traffic",
	"flaky10": "10% of calls fail", "flaky30": "30% of calls fail", "blips": "30 ms blips", "slow": "400 ms slower", "surge": "4× the traffic",
}

// An incident is drawn from the second by which the ideal client's traffic has begun, to its end.
const firstSecond, seconds = 3, 55

func goodput(r *result) (bySecond [seconds]float64) {
	for i := range bySecond {
		bySecond[i] = r.median(fmt.Sprintf("goodput-%02d", i))
	}
	return bySecond
}

// drawPanel draws one incident, under its title and Signalbox's score.
func drawPanel(svg *strings.Builder, in *group, left, top int, width, height float64) {
	const margin, heading = 26, 38
	best, ours := goodput(in.of[ideal]), in.score(signalbox)
	thousands := math.Round(slices.Max(best[:]) / 1000)
	x := func(second float64) float64 {
		return margin + (second-firstSecond)/(seconds-firstSecond)*(width-margin)
	}
	y := func(calls float64) float64 { return height - calls/(1100*thousands)*(height-heading) }
	points := func(client string) string {
		var list []string
		for i, calls := range goodput(in.of[client]) {
			if i >= firstSecond {
				list = append(list, fmt.Sprintf("%.1f,%.1f", x(float64(i)+0.5), y(calls)))
			}
		}
		return strings.Join(list, " ")
	}
	note := fmt.Sprintf("%.1f%% served", ours.served)
	if _, helpable := bars[in.name]; helpable {
		note += fmt.Sprintf(", %.1f%% wasted", ours.wasted)
	}
	fmt.Fprintf(svg, "<g transform='translate(%d %d)'>\n", left, top)
	fmt.Fprintf(svg, "<text x='%d' y='12' font-weight='bold'>%s</text><text x='%[1]d' y='29' fill='%[3]s'>%s</text>\n", margin, titles[in.name], green, note)
	fmt.Fprintf(svg, "<polygon points='%.1f,%.1f %s %.1f,%.1f' fill-opacity='.22'/>\n", x(firstSecond+0.5), y(0), points(ideal), x(seconds-0.5), y(0))
	for _, calls := range []float64{0, 1000 * thousands} {
		fmt.Fprintf(svg, "<text x='%d' y='%.1f' text-anchor='end' font-size='11'>%s</text>", margin-4, y(calls)+4, strings.Replace(figure(calls), "000", "k", 1))
	}
	for _, tick := range []struct {
		second float64
		label  string
	}{{10, "10"}, {25, "25"}, {40, "40 s"}} {
		fmt.Fprintf(svg, "<path d='M%.1f %.1fv4' stroke='%s'/><text x='%.1f' y='%.1f' text-anchor='middle' font-size='11'>%s</text>", x(tick.second), height, ink, x(tick.second), height+16, tick.label)
	}
	for _, p := range slices.Backward(pens) {
		if p.client != ideal {
			fmt.Fprintf(svg, "\n<polyline points='%s' fill='none' %s/>", points(p.client), p.style)
		}
	}
	svg.WriteString("\n</g>\n")
}

// drawArena draws goodput over time: large where rejecting can help, and small where it cannot.
func drawArena(path string, incidents []*group) error {
	const width, height, column, row, smallColumn = 870, 690, 290, 226, 174
	var svg strings.Builder
	fmt.Fprintf(&svg, "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %[1]d %[2]d' role='img' "+
		"font-family='Helvetica,Arial,sans-serif' font-size='13' fill='%s' stroke-width='1.2' stroke-linejoin='round'>\n", width, height, ink)
	svg.WriteString("<title>Successful calls a second in ten incidents, through Signalbox and through other breakers</title>\n" +
		"<text y='18' font-size='16' font-weight='bold'>Successful calls a second, from 20 pods. The fault starts at second 10</text>\n")
	large, small := 0, 0
	for _, in := range incidents {
		if _, helpable := bars[in.name]; helpable {
			drawPanel(&svg, in, large%3*column, 38+large/3*row, column-12, row-36)
			large++
		} else {
			drawPanel(&svg, in, small*smallColumn, 80+2*row, smallColumn-12, 132)
			small++
		}
	}
	fmt.Fprintf(&svg, "<text y='%d' font-size='16' font-weight='bold'>Where rejecting calls cannot help</text>\n", 62+2*row)
	for i, p := range pens {
		x, y := 2*column+40, 62+row+20*i
		fmt.Fprintf(&svg, "<path d='M%d %dh32' %s/><text x='%d' y='%d'>%s</text>\n", x, y-4, p.style, x+42, y, p.label)
	}
	svg.WriteString("</svg>\n")
	return os.WriteFile(path, []byte(svg.String()), 0o644)
}
