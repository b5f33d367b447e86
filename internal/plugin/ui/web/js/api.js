// Requests to the plugin, and the token that they need.

/** The plugin answered, and said no. Any other error means that it did not answer. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * Moves the token out of the address, so that it is in no bookmark or screenshot.
 * Storage is for this port alone, and lets a link open in another tab.
 */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", "#/");
}

async function request(path, options) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(`api/${path}`, { ...options, headers });
  const body = await response.json();
  if (!response.ok) throw new Refusal(body.error, response.status);
  return body;
}

const pathOf = ({ namespace, name }) => `breakers/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;

const read = (path) => request(path, { signal: AbortSignal.timeout(5000) });

export const listBreakers = (filter) => read(`breakers?${new URLSearchParams(filter)}`);

export const getBreaker = (breaker) => read(pathOf(breaker));

/** Resolves once the operator has confirmed the change. */
export function changeBreaker(breaker, change) {
  return request(pathOf(breaker), { method: "POST", body: JSON.stringify({ uid: breaker.uid, ...change }) });
}
