// Permits from signalbox-proxy, for calls that are not HTTP. Copy this file.
//
// It needs Node.js 20 and nothing else. If the sidecar is away, calls run unguarded.

const sidecar = process.env.SIGNALBOX_PROXY_URL ?? "http://127.0.0.1:7480";
// Milliseconds. The first use of a breaker may wait a second for Redis.
const patience = 2000;

/** The breaker did not let the call run. */
export class Rejected extends Error {
  constructor(problem) {
    super(problem.detail, { cause: problem.cause });
    this.name = "Rejected";
    this.retryAfterSeconds = problem.retryAfterSeconds;
  }
}

/**
 * Runs `call` through a breaker or one of its keys and returns its result, or throws Rejected.
 *
 * An error from `call` is a failure, unless it is an abort or `ignore(error)` is true:
 * say so of your own mistakes. `timeoutSeconds` tells the breaker how long the call
 * allows itself, and does not enforce that.
 */
export async function withPermit({ breaker, key, timeoutSeconds, ignore = () => false }, call) {
  const answer = await ask("POST", "/permits", { breaker, key, timeoutSeconds });
  if (answer.code === "Rejected") throw new Rejected(answer);
  let report = { outcome: "ignored" };
  try {
    const result = await call();
    report = { outcome: "success" };
    return result;
  } catch (error) {
    const timedOut = error?.code === "ETIMEDOUT" || [error?.name, error?.cause?.name].includes("TimeoutError");
    const aborted = error?.name === "AbortError" && !timedOut;
    if (!(error instanceof Rejected || aborted || ignore(error))) {
      // Only its kind is sent, since its message may hold a secret.
      const kind = String(typeof error?.code === "string" ? error.code : (error?.name ?? "Error"));
      report = { outcome: timedOut ? "timeout" : "failure", class: kind.replace(/[^ -~]/g, "?").slice(0, 64) };
    }
    throw error;
  } finally {
    if (answer.id) await ask("POST", `/permits/${answer.id}`, report);
  }
}

/** Returns "Green", "Yellow" or "Red", or undefined if the sidecar is away. */
export async function color(breaker, key = "") {
  return (await ask("GET", `/breakers/${encodeURIComponent(breaker)}?${new URLSearchParams({ key })}`)).color;
}

let lastTrouble;

// Returns the sidecar's answer, or {}. It logs a trouble once, and not for every call.
async function ask(method, path, body) {
  let answer = {};
  let trouble;
  try {
    const response = await fetch(`${sidecar}/_signalbox/v1${path}`, {
      method,
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(patience),
    });
    answer = JSON.parse((await response.text()) || "{}");
    if (response.headers.has("Signalbox-Error")) trouble = answer.detail;
  } catch (error) {
    trouble = String(error.cause ?? error);
  }
  if (trouble && trouble !== lastTrouble) console.warn(`signalbox-proxy is not guarding calls: ${trouble}`);
  lastTrouble = trouble;
  return answer;
}
