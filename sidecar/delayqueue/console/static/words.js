// Names, numbers and durations, for people.

export const STATES = { scheduled: "Scheduled", due: "Due", inFlight: "In flight", retrying: "Retrying", dead: "Dead letters" };
export const stateOf = ({ state }) => (state === "dead" ? "Dead letter" : STATES[state]);
export const OUTCOMES = {
  delivered: "Delivered. The sink confirmed it.",
  purged: "Purged. It was a dead letter.",
  cancelled: "Cancelled. What was pending never reached the sink, and never will. Any past runs may have.",
  stopped: "Stopped. It may have been sent already; no further send starts.",
};
export const ALL_UNDER_ID = "Any earlier run or scheduling that is still being tried under the same id is stopped too.";

const [WHOLE, TENTHS] = [0, 1].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));
export const number = (value) => (value < 10 ? TENTHS : WHOLE).format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const roundToEven = (value) => (value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value));

/** In its two largest units, such as 1h30m. A test holds this to the server's `show_rounded`. */
export function span(seconds) {
  let rest = seconds < 1 ? roundToEven(seconds * 1000) : roundToEven(seconds) * 1000;
  const parts = [];
  for (const [unit, size] of Object.entries(UNITS)) {
    const count = Math.floor(rest / size);
    rest %= size;
    if (count || parts.length) parts.push(count ? count + unit : "");
  }
  return parts.slice(0, 2).join("") || "0s";
}
