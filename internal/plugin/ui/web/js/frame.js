// What surrounds both screens: which cluster this is, and whether to believe the page.

import { Refusal } from "./api.js";
import { byId, el, patch } from "./dom.js";
import { sentence, timeOfDay } from "./format.js";
import { notice, signal } from "./parts.js";

/** Draws the frame from any of the plugin's replies. */
export function drawFrame({ context, server, scope, loaded, lost, stale }) {
  patch(byId("source"), context && [el("b", {}, context), " · "], `${server} · ${scope}`);
  if (lost) {
    drawDisconnected(`Lost the API server at ${timeOfDay(lost.since)} UTC`, `${sentence(lost.error)} The page shows what it last sent, and keeps trying.`);
  } else if (!loaded) {
    draw(signal("Unknown", "Loading"), notice("Unknown", "Loading the breakers"));
  } else if (stale) {
    draw(signal("Yellow", "Stale"), notice("Yellow", "Status is stale", [stale]));
  } else {
    draw(signal("Green", "Live"), null);
  }
  document.body.classList.toggle("out-of-date", Boolean(lost));
}

/** Draws the frame when the plugin gave no reply to draw from. */
export function drawFailure(error) {
  const command = el("code", {}, "kubectl signalbox ui");
  if (error instanceof Refusal && error.status === 401) {
    drawDisconnected("This page needs its token", ["Open the whole address that ", command, " printed. Each run has a new one."]);
  } else {
    drawDisconnected("Lost the plugin", ["Nothing here is being updated. If ", command, " has ended, run it again and open the address that it prints."]);
  }
  document.body.classList.add("out-of-date");
  document.title = "Disconnected · Signalbox";
}

function drawDisconnected(title, ...paragraphs) {
  draw(signal("Red", "Disconnected"), notice("Red", title, paragraphs));
}

function draw(link, warning) {
  patch(byId("link"), link);
  patch(byId("notices"), warning);
}

/** Says what matters most in the tab's title, and to screen readers when it changes. */
export function announce(words) {
  document.title = `${words} · Signalbox`;
  patch(byId("announcer"), words);
}
