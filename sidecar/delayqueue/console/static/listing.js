// One page of one state, with the filters by error, or of one tag.

import * as api from "./api.js";
import { relative } from "./clock.js";
import { errorGroups } from "./dead.js";
import { $, choices, element, holdsSelection } from "./dom.js";
import { showRow } from "./item.js";
import { cancelTag, emptyQueue } from "./many.js";
import { cursors, hasErrors, mayList, pageQuery, state, tag } from "./page.js";
import { clearSelection, showSelection, tickBox } from "./selection.js";
import { dateAndClock, shown } from "./times.js";
import * as view from "./view.js";
import { STATES, clipped, counted, stateOf } from "./words.js";

const REFRESH_MS = 5000;
const REST = 10; // a listing that goes through many dead letters rests this many times as long as it took
const EMPTY = {
  scheduled: "Nothing is scheduled.",
  due: "Nothing is waiting to be sent.",
  inFlight: "Nothing is being sent right now.",
  retrying: "Nothing is being retried.",
  dead: "There are no dead letters.",
};

let next = null;
let latest = 0; // the answer to any earlier request is dropped
let restUntil = 0;
let press;

export function startListing() {
  press = choices($("states"), STATES, state(), showState);
  $("next").onclick = () => next && change({ pages: [...cursors(), next].join(" ") });
  $("previous").onclick = () => change({ pages: cursors().slice(0, -1).join(" ") });
  $("refresh").onclick = () => load();
  $("filter-text").value = view.get("reason");
  $("filter-text").oninput = () => $("filter-text").value || $("filter").requestSubmit();
  $("filter").onsubmit = (event) => {
    event.preventDefault();
    change({ reason: $("filter-text").value.trim(), error: "", pages: "" });
  };
  $("unfilter").onclick = () => showState(state());
  $("find-tag").value = tag();
  $("by-tag").onsubmit = (event) => {
    event.preventDefault();
    const typed = $("find-tag").value.trim();
    showState(typed ? "" : "scheduled", typed);
  };
  $("untag").onclick = () => showState("scheduled");
  $("cancel-tag").onclick = () => cancelTag(tag());
  $("empty").onclick = emptyQueue;
  api.events.addEventListener("changed", () => load());
}

export function showState(chosen, withTag = "") {
  $("find-tag").value = withTag;
  press(chosen);
  $("filter-text").value = "";
  $("errors").replaceChildren();
  change({ state: chosen, tag: withTag, reason: "", error: "", pages: "" });
}

/** Rows never move under the pointer, the focus, a selection or a dialog. */
export function refreshListing() {
  const inUse = () =>
    $("listing").matches(":hover, :focus-within") || holdsSelection($("listing")) || document.querySelector("dialog[open]");
  if (!latest) load();
  else if (Date.now() >= restUntil && !inUse()) load(inUse);
}

export const reloadListing = () => load();

function change(changes) {
  if (Object.keys(changes).some((name) => name !== "pages")) clearSelection();
  view.set(changes);
  drawPage({ message: "Loading…" });
  load();
}

async function load(inUse = () => false) {
  const [mine, began] = [++latest, Date.now()];
  const which = pageQuery();
  const { reason, error } = which;
  const whenWanted = (draw) => (found) => mine === latest && !inUse() && draw(found);
  const message = cursors().length ? "There are no more." : reason || error ? "None has such an error." : EMPTY[state()] ?? "No item has this tag.";
  if (!mayList(which)) return drawPage({ message: "The role app finds items by id or tag. A listing needs the role read." });
  restUntil = Infinity;
  try {
    // The rows do not wait for the counts by error, which take longer.
    await Promise.all([
      api.list(which)
        .then((page) => ({ ...page, message }), (fault) => ({ message: `The items cannot be listed. ${causeOf(fault)}` }))
        .then(whenWanted(drawPage)),
      state() === "dead" && countErrors(reason, error).then(whenWanted(drawErrors)),
    ]);
  } finally {
    if (mine === latest) restUntil = Date.now() + Math.max(REFRESH_MS, REST * (Date.now() - began));
  }
}

const causeOf = (fault) => (fault.status === 503 ? "The cause is shown above." : fault.message);
const remark = (text) => [element("li", { className: "quiet" }, text)];

function countErrors(reason, chosen) {
  if (!$("errors").children.length) drawErrors(remark("Counting by error…"));
  return api.deadErrors({ reason }).then(
    (found) => errorGroups(found, { reason, chosen, choose: (error) => change({ error, pages: "" }) }),
    (fault) => remark(`The errors cannot be counted. ${causeOf(fault)}`),
  );
}

/** The focus would be lost with the element that has it, so it goes to what names the listing. */
function replace(parent, children) {
  if (parent.matches(":focus-within")) ($("states").querySelector('[aria-pressed="true"]') ?? $("tagged-count")).focus();
  parent.replaceChildren(...children);
}

const drawErrors = (groups) => replace($("errors"), groups);

function drawPage({ items = [], cursor = null, total, message }) {
  next = cursor;
  replace($("rows"), items.map(row));
  showSelection();
  $("tagged").hidden = !tag();
  $("tagged-count").textContent = `${total === undefined ? "Items" : counted(total, "item")} with the tag “${tag()}”`;
  $("cancel-tag").hidden = !total;
  $("table").hidden = !items.length;
  $("filter").hidden = !hasErrors();
  $("unfilter").hidden = !view.get("error") && !view.get("reason");
  $("filtered").textContent = view.get("error") && `Only “${view.get("error")}”`;
  Object.assign($("no-rows"), { hidden: items.length > 0, textContent: message });
  $("page-number").textContent = `Page ${cursors().length + 1}`;
  $("previous").ariaDisabled = !cursors().length;
  $("next").ariaDisabled = !next;
}

function row(item) {
  const marks = [
    item.earlier ? "earlier" : item.repeat && item.state !== "dead" && "repeats",
    tag() && item.state !== "scheduled" && stateOf(item).toLowerCase(),
  ];
  const detail = clipped(item.lastError ?? item.body ?? "binary", 160);
  return element("tr", {},
    element("td", {},
      tickBox(item),
      element("button", { className: "link", onclick: () => showRow(item) }, item.id),
      ...marks.filter(Boolean).map((mark) => element("span", { className: "mark" }, mark)),
    ),
    element("td", { title: item.dueAt },
      element("span", { className: "wide" }, `${shown(item.dueAt, dateAndClock)} `),
      element("span", { className: "quiet" }, shown(item.dueAt, relative)),
    ),
    element("td", { className: "wide" }, String(item.attempts)),
    element("td", { className: `wide ${item.lastError ? "error" : "quiet"}`, title: detail }, element("code", {}, detail)),
  );
}
