// Parts that more than one screen uses.

import { el } from "./dom.js";

/** The colors, worst first. */
export const colors = ["Red", "Yellow", "Unknown", "Green"];

// Each color has an outline of its own, for those who cannot tell the hues apart.
const shapes = {
  Red: "M5 .8h6L15.2 5v6L11 15.2H5L.8 11V5zM4 6.8v2.4h8V6.8z", // an octagon with a bar
  Yellow: "M8 .8l7.8 13.8H.2zM7.1 5.6v4.6h1.8V5.6zM7.1 11.3v1.8h1.8v-1.8z", // a triangle with a "!"
  Unknown: "M8 .2L15.8 8 8 15.8.2 8zM8 3.4L3.4 8 8 12.6 12.6 8z", // a hollow diamond
  Green: "M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1zM11 5l1.2 1.2L7 11.4 3.8 8.2 5 7l2 2z", // a disc with a tick
};

export const shape = (color) => el("svg", { class: "shape", viewBox: "0 0 16 16", "aria-hidden": "true" }, el("path", { d: shapes[color] }));

/** A color's shape, with its name or other words beside it. */
export const signal = (color, words = color) => el("span", { class: `signal ${color}` }, shape(color), words);

export const qualifiedName = ({ namespace, name }) => [el("span", { class: "muted" }, `${namespace}/`), name];

export const tags = (row) => row.tags?.map((tag) => [" ", el("span", { class: "tag" }, tag)]);

/** A box with a title in bold, paragraphs, and perhaps a button. */
export function notice(color, title, paragraphs = [], button = null) {
  return el("div", { class: `notice ${color}` },
    shape(color),
    el("div", {}, el("p", {}, el("b", {}, title)), paragraphs.map((paragraph) => el("p", {}, paragraph))),
    button);
}

export const panel = (title, ...content) => el("section", { class: "card panel", "aria-label": title }, el("h2", {}, title), content);

export const footnote = (words) => el("p", { class: "footnote" }, words);

export const nothing = (words) => el("p", { class: "muted" }, words);

/**
 * A table with a row for each item. A column is {heading, class, content(item)}, and
 * the first heads its row.
 */
export function table(columns, items) {
  const cell = (item) => (column, i) => el(i === 0 ? "th" : "td", { scope: i === 0 && "row", class: column.class }, column.content(item));
  return el("table", {},
    el("thead", {}, el("tr", {}, columns.map((column) => el("th", { scope: "col", class: column.class }, column.heading)))),
    el("tbody", {}, items.map((item) => el("tr", {}, columns.map(cell(item))))));
}
