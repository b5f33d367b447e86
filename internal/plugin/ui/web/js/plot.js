// Three plots over one span of time. A sample holds until the next, so they are steps.

import { el } from "./dom.js";
import { number, percent, shortNumber, timeOfDay } from "./format.js";
import { footnote, panel } from "./parts.js";

const spans = [[1, "1 min"], [5, "5 min"], [15, "15 min"], [60, "1 hour"]];

// The plots are drawn in a square of this size, which the page stretches.
const size = 1000;

const series = [
  { label: "Calls a second", value: (s) => (s.counted ? s.callsPerSecond : undefined), format: number, ceiling: roundUp },
  { label: "Failing", value: (s) => (s.counted ? s.failurePercent : undefined), format: percent, ceiling: () => 100, unit: "%" },
  { label: "Admitted", value: (s) => s.admittedPercent, format: percent, ceiling: () => 100, unit: "%" },
];

/** Returns the least of 1, 2, 5, 10, 20, 50 and so on that is at least n. */
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return [1, 2, 5, 10].map((step) => step * power).find((round) => round >= n);
}

export function plots(samples, incidents, now, minutes) {
  const to = Date.parse(now);
  const from = to - minutes * 60_000;
  const x = (time) => Math.round(size * Math.min(Math.max((Date.parse(time) - from) / (to - from), 0), 1));
  const periods = [
    // Before the first sample, all that is known is when there were incidents.
    ...incidents.map(({ start, end, color }) => ({ time: start, color, left: x(start), right: Math.min(x(end ?? now), x(samples[0].time)) })),
    ...samples.map((sample, i) => ({ ...sample, left: x(sample.time), right: x(samples[i + 1]?.time ?? now) })),
  ].filter(({ left, right }) => right > 0 && right >= left);

  return panel("Traffic",
    el("div", { class: "spans", role: "group", "aria-label": "How far back" },
      spans.map(([n, label]) => el("button", { "data-minutes": n, "aria-pressed": String(n === minutes) }, label))),
    series.map((one) => plot(one, periods)),
    el("div", { class: "plot", "aria-hidden": "true" },
      el("div", { class: "times" }, [timeOfDay(from), timeOfDay((from + to) / 2), `${timeOfDay(to)} UTC`].map((time) => el("span", {}, time)))),
    footnote("Rounded figures from status, gathered while the plugin runs. Shaded where calls were rejected, or the color was Unknown."));
}

function plot({ label, value, format, ceiling, unit = "" }, periods) {
  const values = periods.map((period) => (period.color === "Unknown" ? undefined : value(period)));
  const known = values.filter((v) => v !== undefined);
  const top = ceiling(Math.max(0, ...known));
  const line = steps(periods, values.map((v) => (v === undefined ? v : Math.round(size * (1 - v / top)))));
  const range = known.length > 0 ? `from ${format(Math.min(...known))} to ${format(Math.max(...known))}` : "not known";

  return el("figure", { class: "plot" },
    el("figcaption", {}, el("span", { class: "muted" }, label), el("b", {}, format(values.at(-1)))),
    el("div", { class: "scale", "aria-hidden": "true" }, el("span", {}, shortNumber(top), unit), el("span", {}, "0")),
    el("svg", { viewBox: `0 0 ${size} ${size}`, preserveAspectRatio: "none", role: "img", "aria-label": `${label}: ${range}` },
      el("path", { class: "rules", d: `M0 0H${size}M0 ${size / 2}H${size}M0 ${size}H${size}` }),
      el("path", { class: "line", d: line }),
      periods.map(({ color, time, left, right }, i) =>
        el("rect", { class: `period ${color}`, x: left, width: right - left, height: size },
          el("title", {}, `From ${timeOfDay(time)} UTC: ${color}. ${label}: ${format(values[i])}`)))));
}

/** Returns the path of a stepped line, with a gap where y is undefined. */
function steps(periods, ys) {
  const step = ({ left, right }, i) => (ys[i] === undefined ? "" : `${ys[i - 1] === undefined ? "M" : "L"}${left} ${ys[i]}H${right}`);
  return periods.map(step).join("");
}
