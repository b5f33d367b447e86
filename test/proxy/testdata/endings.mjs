// Makes one call that ends as its argument says, and prints that if the ending reached the caller.
// Given a key as well, it calls with that, and then prints its color.

import { color, withPermit } from "../../../examples/proxy/node/signalbox.mjs";

const [ending, key] = process.argv.slice(2);
const error = {
  mistake: new RangeError(),
  abort: AbortSignal.abort().reason,
  timeout: new DOMException("late", "TimeoutError"),
  error: Object.assign(new Error("hunter2"), { name: "BrokenError" }),
}[ending];
try {
  const call = async () => {
    if (error) throw error;
    return "returns";
  };
  console.log(await withPermit({ breaker: "pay", key, ignore: (e) => e instanceof RangeError }, call));
} catch (thrown) {
  console.log(thrown === error ? ending : thrown);
}
if (key) console.log(await color("pay", key));
