// A series' rule and runs, in the series' own zone whatever the page's is.

import { relative } from "./clock.js";
import { dateAndClock } from "./times.js";
import { counted } from "./words.js";

const zoneOf = (repeat) => repeat.timeZone ?? repeat.cron?.match(/TZ=(\S+)/i)?.[1] ?? "UTC";

/** The facts that an item's dialog adds for a series. A listing has no `nextRuns`. */
export function seriesFacts({ repeat, dueAt, nextRuns }) {
  if (!repeat) return {};
  const zone = zoneOf(repeat);
  const rule = [
    repeat.cron ?? `every ${repeat.every}`,
    repeat.dialect && `read as in ${repeat.dialect === "quartz" ? "Quartz" : "Spring"}`,
    `in ${zone}`,
    repeat.until && `until ${inZone(repeat.until, zone)}`,
    repeat.count && `at most ${counted(repeat.count, "run")}`,
    repeat.catchUp === "latest" && "sending only the latest missed run",
  ];
  return {
    Repeats: rule.filter(Boolean).join(", "),
    "This run": inZone(dueAt, zone),
    "Next runs": nextRuns && (nextRuns.map(asWritten).join("\n") || "None: this run is the last."),
  };
}

/** What becomes of a series when its pending run is moved, `where` being such as "to now". */
export function effectOfMove({ repeat, dueAt, nextRuns: [next] = [] }, where) {
  const moved = `This moves the run of ${inZone(dueAt, zoneOf(repeat))} ${where}. It is sent once, with the new time as its due time.`;
  return `${moved} ${next ? `Later runs that are due by then are skipped. The next is due ${asWritten(next)}.` : "It is the last run."}`;
}

/** The queue has worked out the offset, from zone data that may be newer than the browser's. */
function asWritten(time) {
  const ms = Date.parse(time);
  return `${withOffset(ms, time.match(/[+-]\d\d:\d\d$/)?.[0])} (${relative(ms)})`;
}

function inZone(time, timeZone) {
  const ms = Date.parse(time);
  try {
    const named = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" }).format(ms);
    return withOffset(ms, named.match(/GMT([+-]\d\d:\d\d)/)?.[1]);
  } catch {
    return time; // the browser does not know the zone
  }
}

function withOffset(ms, text = "+00:00") {
  const offset = -Date.parse(`1970-01-01T00:00:00${text}`);
  return `${dateAndClock(ms, { shift: offset })} UTC${offset ? text : ""}`;
}
