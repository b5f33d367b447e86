// Numbers and times as the page writes them. Times are in UTC, as in the plugin's output.

export const absent = "–";

const exact = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const number = (n) => (n === undefined ? absent : exact.format(n));

export const shortNumber = (n) => (n === undefined ? absent : compact.format(n));

export const percent = (n) => (n === undefined ? absent : `${n}%`);

/** Returns "1 call" or "2 calls". */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Makes a sentence of one of Go's errors. */
export const sentence = (words) => `${words[0].toUpperCase()}${words.slice(1)}.`;

export const timeOfDay = (time) => new Date(time).toISOString().slice(11, 19);

export const dateAndTime = (time) => `${new Date(time).toISOString().slice(0, 10)} ${timeOfDay(time)} UTC`;
