// An HTTP call through the route `payments`. Only the base URL has changed.

const payments = process.env.PAYMENTS_URL ?? "http://127.0.0.1:7480/payments";

const response = await fetch(`${payments}/v1/charges`, { signal: AbortSignal.timeout(10_000) });
const body = await response.text();
const cause = response.headers.get("Signalbox-Rejected");
if (cause) {
  console.log(`rejected: ${cause}, try again in ${response.headers.get("Retry-After")} s`);
} else if (response.ok) {
  console.log("ok:", body);
} else {
  console.log(`failed: ${response.status}`);
}
