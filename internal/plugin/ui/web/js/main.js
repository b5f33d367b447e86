// Asks the plugin for the screen that the address names, twice a second, and draws it.

import { getBreaker, listBreakers, takeToken } from "./api.js";
import { drawBoard } from "./board.js";
import { drawBreaker } from "./breaker.js";
import { byId } from "./dom.js";
import { announce, drawFailure, drawFrame } from "./frame.js";
import { boardLink, currentRoute } from "./route.js";

const pause = 500;
const pauseWhileLoading = 100;

let timer;
/** Counts refreshes, so that the reply to an overtaken one is dropped. */
let latest = 0;
/** The board as the user left it, to go back to. */
let back = "#/";

async function refresh() {
  clearTimeout(timer);
  takeToken();
  const turn = ++latest;
  const address = location.hash;
  const route = currentRoute();
  const reply = await (route.breaker ? getBreaker(route.breaker) : listBreakers(route.filter)).catch((error) => error);
  if (turn !== latest || address !== location.hash) return;
  timer = setTimeout(refresh, reply.loaded === false ? pauseWhileLoading : pause);
  if (reply instanceof Error) drawFailure(reply);
  else draw(route, reply);
}

function draw({ breaker, filter }, reply) {
  drawFrame(reply);
  if (!reply.loaded) return; // part of the board could hide the worst
  if (filter) back = boardLink(filter);
  const summary = breaker ? drawBreaker(reply, breaker, back) : drawBoard(reply, filter);
  announce(reply.lost ? "Disconnected" : summary);
  switchTo(byId(breaker ? "breaker" : "board"));
}

/** Shows one screen in place of the other, and takes the keyboard's focus along. */
function switchTo(screen) {
  if (!screen.hidden) return;
  for (const each of [byId("board"), byId("breaker")]) each.hidden = each !== screen;
  scrollTo(0, 0);
  screen.querySelector("h1").focus({ preventScroll: true });
}

addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh); // a hidden tab's timers are slowed
refresh();
