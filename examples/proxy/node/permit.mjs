// A call that is not HTTP, through the breaker `mail`: it reads a mail server's greeting.
//
//     node permit.mjs HOST PORT

import { connect } from "node:net";
import { Rejected, color, withPermit } from "./signalbox.mjs";

const [host, port] = process.argv.slice(2);

async function readGreeting() {
  let text = "";
  for await (const piece of connect({ host, port, signal: AbortSignal.timeout(10_000) })) {
    if ((text += piece).includes("\n")) break;
  }
  if (!text.startsWith("220")) throw new Error(text.trim());
  return text.trim();
}

try {
  console.log("ok:", await withPermit({ breaker: "mail", timeoutSeconds: 10 }, readGreeting));
} catch (error) {
  if (error instanceof Rejected) {
    console.log(`rejected: ${error.cause}, try again in ${error.retryAfterSeconds} s`);
  } else {
    console.log("failed:", error.message);
  }
}
console.log("mail is", (await color("mail")) ?? "unknown");
