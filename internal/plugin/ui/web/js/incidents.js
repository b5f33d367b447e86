// The timeline of a breaker's incidents, newest first.

import { el } from "./dom.js";
import { count, dateAndTime, number, timeOfDay } from "./format.js";
import { nothing, panel, shape } from "./parts.js";

export function incidents(breaker) {
  if (!breaker.incidents) return panel("Incidents", nothing("None is on record."));
  return panel("Incidents", el("ol", { class: "timeline" }, breaker.incidents.map(incident)));
}

function incident({ start, end, cause, color, length, message, failed, rejected, actions }) {
  const lasted = end ? `Lasted ${length}` : el("b", {}, `Ongoing, ${length}`);
  return el("li", { class: color },
    shape(color),
    el("h3", {}, cause, " ", el("time", { datetime: start }, dateAndTime(start))),
    length && el("p", {}, lasted, ` · ${count(failed, "call")} failed · ${number(rejected)} rejected`),
    message && el("p", { class: "muted" }, message),
    actions?.map(({ time, kind, reason }) => el("p", {}, el("time", { datetime: time }, timeOfDay(time)), ` ${kind}`, reason && `: ${reason}`)));
}
