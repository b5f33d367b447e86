// Who a breaker's trouble touches: its workloads, nodes and keys.

import { el } from "./dom.js";
import { number } from "./format.js";
import { footnote, nothing, panel, qualifiedName, signal, table } from "./parts.js";

/** A table of one of status's lists, which names only the first of its items. */
function listed({ items, total }, columns) {
  if (items.length === 0) return null;
  return [table(columns, items), total > items.length && footnote(`These are ${items.length} of ${number(total)}.`)];
}

export function workloads(breaker) {
  const color = (w) => (w.rejecting < w.clients || breaker.color === "Yellow" ? "Yellow" : "Red");
  const rejecting = (w) => (w.rejecting === 0 ? "0" : signal(color(w), number(w.rejecting)));
  const rows = listed(breaker.workloads, [
    { heading: "Workload", content: qualifiedName },
    { heading: "Clients", class: "number", content: (w) => number(w.clients) },
    { heading: breaker.tags?.includes("Observe") ? "Would reject" : "Rejecting", class: "number", content: rejecting },
  ]);
  return panel("Workloads", rows ?? nothing(breaker.clients === 0 ? "None has opened this breaker." : "Not known."));
}

export function nodesAndClocks(breaker) {
  const isolated = listed(breaker.isolatedNodes, [
    { heading: "Isolated node", content: (name) => name },
    { heading: "Its pods", class: "number", content: () => signal("Red", "Red by themselves") },
  ]);
  const skewed = listed(breaker.skewedNodes, [
    { heading: "Node with a wrong clock", content: (node) => node.name },
    { heading: "Offset from Redis's", class: "number", content: (node) => signal("Yellow", node.offset) },
  ]);
  if (breaker.color === "Unknown") return panel("Nodes and clocks", nothing("Not known."));
  return panel("Nodes and clocks",
    isolated ?? nothing("No node is isolated."),
    skewed ?? nothing(breaker.clocks ?? "Clocks are not checked."));
}

/** Most breakers have no keys, so this panel is there only while one is failing. */
export function failingKeys(breaker) {
  const rows = listed(breaker.keys, [
    { heading: "Key", content: (key) => [el("code", {}, key.key), el("p", { class: "muted" }, key.detail)] },
    { heading: "Color", content: (key) => signal(key.color) },
    { heading: "For", class: "number", content: (key) => key.age },
  ]);
  return rows && panel("Failing keys", rows);
}
