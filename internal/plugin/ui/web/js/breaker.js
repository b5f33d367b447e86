// One breaker's screen: its color and why, and all else that its status holds.

import { askToConfirm } from "./confirm.js";
import { byId, el, patch } from "./dom.js";
import { failingKeys, nodesAndClocks, workloads } from "./fleet.js";
import { dateAndTime, number, percent } from "./format.js";
import { incidents } from "./incidents.js";
import { panel, qualifiedName, shape, signal, tags } from "./parts.js";
import { plots } from "./plot.js";

const screen = byId("breaker");

/** The plugin's reply that is on show. */
let shown;
/** How far back the plots go. */
let minutes = 5;

screen.addEventListener("click", ({ target: { dataset } }) => {
  if (dataset.verb) askToConfirm(dataset.verb, shown.breaker, shown.context || shown.server);
  if (dataset.minutes) minutes = Number(dataset.minutes); // the next refresh draws it
});

/** Draws the plugin's reply about the breaker that was wanted, and returns words that sum it up. */
export function drawBreaker(reply, wanted, boardLink) {
  shown = reply;
  const { breaker, samples, now, scope } = reply;
  const back = el("a", { class: "back", href: boardLink }, el("span", { "aria-hidden": "true" }, "← "), "All breakers");
  if (!breaker) {
    patch(screen, back, missing(wanted, scope));
    return "No such breaker";
  }
  patch(screen, back, summary(breaker),
    el("div", { class: "columns" },
      el("div", { class: "column" }, explanation(breaker), failingKeys(breaker), workloads(breaker), nodesAndClocks(breaker)),
      el("div", { class: "column" }, plots(samples, breaker.incidents ?? [], now, minutes), incidents(breaker))));
  return `${breaker.name} is ${breaker.color}`;
}

function missing({ namespace, name }, scope) {
  return el("div", { class: "card empty" },
    el("h1", { tabindex: -1 }, `There is no breaker ${namespace}/${name}`),
    el("p", { class: "muted" }, `It may have been deleted. This page looks in ${scope}.`));
}

function summary(breaker) {
  const button = (verb, label) => el("button", { "data-verb": verb, "data-key": verb }, label);
  const figure = (label, value) => el("div", {}, el("dt", {}, label), el("dd", {}, value));
  return el("div", { class: `card summary ${breaker.color}` },
    el("header", {},
      shape(breaker.color),
      el("hgroup", {},
        el("h1", { tabindex: -1 }, qualifiedName(breaker), tags(breaker)),
        el("p", {}, breaker.headline.replace(/\d{4}-\S+Z/, dateAndTime), " ", breaker.partlyRejecting && signal("Yellow", "Some calls rejected"))),
      el("div", { class: "actions" }, button("lock", "Lock…"), breaker.unlockable && button("unlock", "Unlock…"), button("reset", "Reset…"))),
    el("dl", { class: "figures" },
      figure("Calls a second", number(breaker.traffic?.callsPerSecond)),
      figure("Failing", percent(breaker.traffic?.failurePercent)),
      figure("Admitted", percent(breaker.admittedPercent)),
      figure("Clients", number(breaker.clients)),
      figure("Trips", number(breaker.trips))));
}

function explanation(breaker) {
  const section = ({ label, warning, passages }) => [
    el("dt", {}, warning ? signal("Yellow", label) : label),
    el("dd", {}, passages.map(({ text, command }) => el(command ? "code" : "p", {}, text))),
  ];
  return panel("What is happening", el("dl", { class: "explanation" }, breaker.explanation.map(section)));
}
