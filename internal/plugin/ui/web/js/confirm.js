// Lock, unlock and reset: ask first, send the change, and say what came of it.

import { changeBreaker, Refusal } from "./api.js";
import { byId, el, patch } from "./dom.js";
import { sentence } from "./format.js";
import { notice } from "./parts.js";

const verbs = {
  lock: { label: "Lock", effect: "Every pod keeps to the color that you choose, whether calls fail or not." },
  unlock: { label: "Unlock", effect: "The breaker shows its real state again, which may be Red." },
  reset: { label: "Reset", effect: "It turns Green at once, with empty counts, and trips again if calls still fail. A lock stays." },
};

const dialog = byId("confirm");
const form = dialog.querySelector("form");
const fields = form.elements;
const warnings = byId("confirm-cautions");

/** The {verb, breaker} that the dialog last asked about. */
let asked;

export async function askToConfirm(verb, breaker, cluster) {
  const question = (asked = { verb, breaker });
  form.reset();
  fields.lock.hidden = fields.lock.disabled = verb !== "lock";
  fields.proceed.textContent = verbs[verb].label;
  patch(byId("confirm-title"), `${verbs[verb].label} ${breaker.namespace}/${breaker.name}?`);
  patch(byId("confirm-effect"), "In ", el("b", {}, cluster), `. ${verbs[verb].effect}`);
  patch(warnings);
  warnings.ariaBusy = true;
  dialog.showModal();

  const warning = await rehearse(question);
  if (asked !== question) return;
  patch(warnings, warning);
  warnings.ariaBusy = false;
}

/** Makes a dry run, so that a refusal or a caution comes before the user decides. */
async function rehearse({ verb, breaker }) {
  try {
    const { cautions } = await changeBreaker(breaker, { verb, color: "Red", for: "30m", dryRun: true });
    return cautions && notice("Yellow", "If you go ahead", cautions);
  } catch (error) {
    return notice("Red", "This is likely to fail", [describe(error)]);
  }
}

fields.cancel.addEventListener("click", () => dialog.close());

form.addEventListener("submit", async () => {
  const { verb, breaker } = asked;
  const what = `The ${verb} of ${breaker.namespace}/${breaker.name}`;
  const lock = { color: fields.color.value, reason: fields.reason.value, for: fields.span.value || null };
  tell("Unknown", `${what} is under way`, ["Waiting for the operator to confirm."]);
  try {
    const { result, cautions } = await changeBreaker(breaker, verb === "lock" ? { verb, ...lock } : { verb });
    tell(cautions ? "Yellow" : "Green", result, cautions);
  } catch (error) {
    tell("Red", `${what} did not complete`, [describe(error)]);
  }
});

const describe = (error) => (error instanceof Refusal ? sentence(error.message) : "The plugin did not answer.");

function tell(color, title, paragraphs) {
  patch(byId("outcome"), notice(color, title, paragraphs, el("button", {}, "Dismiss")));
}

byId("outcome").addEventListener("click", (event) => {
  if (event.target.closest("button")) patch(byId("outcome"));
});
