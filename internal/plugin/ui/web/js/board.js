// The board: all breakers, worst first, a page at a time.

import { byId, el, patch } from "./dom.js";
import { absent, count, number, percent } from "./format.js";
import { colors, qualifiedName, signal, tags } from "./parts.js";
import { boardLink, breakerLink, currentRoute } from "./route.js";

const search = byId("search");

search.addEventListener("input", () => {
  location.replace(boardLink({ ...currentRoute().filter, search: search.value, page: "" }));
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && search.checkVisibility()) {
    event.preventDefault();
    search.select();
  }
});

byId("rows").addEventListener("click", (event) => {
  if (event.target.closest(".pager a")) scrollTo(0, 0);
});

/** Draws one page of the plugin's listing, and returns words that sum it up. */
export function drawBoard(listing, filter) {
  const total = Object.values(listing.tally).reduce((sum, n) => sum + n, 0);
  if (search.value !== filter.search) search.value = filter.search;
  patch(byId("tally"),
    filterLink(filter, "", "All", total),
    colors.map((color) => filterLink(filter, color, signal(color), listing.tally[color] ?? 0)));
  patch(byId("rows"), listing.rows.length > 0 ? [breakers(listing.rows), pager(listing, filter)] : noRows(listing, total));

  const troubled = colors.filter((color) => color !== "Green" && listing.tally[color]);
  return troubled.map((color) => `${number(listing.tally[color])} ${color}`).join(", ") || (total > 0 ? "All Green" : "No breakers");
}

function filterLink(filter, color, label, n) {
  const href = boardLink({ search: filter.search, color });
  return el("a", { href, class: n === 0 ? "card none" : "card", "aria-current": filter.color === color && "true" },
    label, " ", el("b", {}, number(n)));
}

const figures = [
  ["For", (row) => row.age ?? absent],
  ["Calls/s", (row) => number(row.traffic?.callsPerSecond)],
  ["Failing", (row) => percent(row.traffic?.failurePercent)],
  ["Admitted", (row) => percent(row.admittedPercent)],
  ["Clients", (row) => number(row.clients)],
];

function breakers(rows) {
  const heading = (name, words) => el("th", { scope: "col", class: name }, words);
  return el("div", { class: "card" },
    el("table", { class: "breakers", "aria-label": "Breakers, worst first" },
      el("thead", {}, el("tr", {},
        heading("color", "Color"),
        heading("name", "Breaker"),
        figures.map(([label]) => heading("number", label)),
        heading("detail", "Detail"))),
      el("tbody", {}, rows.map(breakerRow))));
}

function breakerRow(row) {
  const figure = (label, text) => el("td", { class: text === absent ? "number muted absent" : "number", "data-label": label }, text);
  return el("tr", { class: row.color, "data-key": `${row.namespace}/${row.name}` },
    el("td", { class: "color" }, signal(row.color)),
    el("th", { class: "name", scope: "row" }, el("a", { href: breakerLink(row) }, qualifiedName(row)), tags(row)),
    figures.map(([label, text]) => figure(label, text(row))),
    el("td", { class: "detail" }, row.partlyRejecting && [signal("Yellow", "Some calls rejected"), " "], row.detail));
}

function pager({ matches, page, pages }, filter) {
  const link = (to, words) => el("a", { href: boardLink({ ...filter, page: to }), "data-key": words }, words);
  return el("nav", { class: "pager", "aria-label": "Pages" },
    el("p", {}, `${count(matches, "breaker")}, worst first.`, pages > 1 && ` Page ${page} of ${pages}.`),
    page > 1 && link(page - 1, "Previous"),
    page < pages && link(page + 1, "Next"));
}

function noRows({ scope }, total) {
  if (total > 0) {
    return el("div", { class: "card empty" }, el("h2", {}, "No breaker matches"), el("a", { href: "#/" }, "Show all breakers"));
  }
  return el("div", { class: "card empty" },
    el("h2", {}, "No breakers yet"),
    el("p", { class: "muted" }, `Looking in ${scope}. A CircuitBreaker appears here as soon as it is applied.`));
}
