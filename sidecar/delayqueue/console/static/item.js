// The dialog of one item, or of how it ended. It follows the item while it is open.

import * as actions from "./actions.js";
import * as api from "./api.js";
import { readable } from "./body.js";
import { deadButtons } from "./dead.js";
import { $, element, write } from "./dom.js";
import { isBesideId, lookUp, lookUpRow } from "./lookup.js";
import * as notices from "./notices.js";
import { seriesFacts } from "./series.js";
import { inFull, shown } from "./times.js";
import * as view from "./view.js";
import { explainWhen, readWhen, resetWhen } from "./when.js";
import { OUTCOMES, clipped, stateOf } from "./words.js";

const EARLIER = "It is still being tried, apart from whatever came later under its id. It cannot be moved, or cancelled alone.";
const CHANGED = "The row that you chose has changed or ended. This is what its id names now.";

// Each opening has its own object, so that a late answer can tell that its dialog has gone.
let open = null;

export function startItem() {
  $("item-close").onclick = () => $("item").close();
  $("item").onclose = () => {
    if ($("item").open) return; // the event comes late, and the next item may be open by now
    open = null;
    view.set({ item: "", delivery: "", earlier: "" });
  };
  notices.events.addEventListener("busy", showBusy);
}

export function showFound(found) {
  show((found.item ?? found.ending).id, found);
}

/** It has no actions until a look-up has told whether its id names it. */
export function showRow(row) {
  show(row.id, { item: row, unchecked: true }, row);
  refreshItem();
}

/** Brings the open item up to date. After a reload, it opens the one that the address names. */
export async function refreshItem() {
  if (!open && view.get("item")) show(view.get("item"), { missing: "Loading…" }, rowInAddress());
  const mine = open;
  if (!mine || mine.loading) return;
  mine.loading = true;
  const found = await (mine.row ? lookUpRow(mine.row) : lookUp(mine.id)).catch((error) => ({ error }));
  mine.loading = false;
  if (mine !== open) return;
  write($("item-error"), found.error ? `This may be out of date. ${found.error.message}` : "");
  if (!found.error) draw(found);
}

function rowInAddress() {
  const [id, delivery, dueAt] = ["item", "delivery", "earlier"].map(view.get);
  return delivery ? { id, delivery } : dueAt ? { id, dueAt, earlier: true } : null;
}

function show(id, found, row) {
  open = { id, row };
  $("item-queue").textContent = `${api.queueName()} /`;
  $("item-id").textContent = id;
  $("item-error").textContent = "";
  getSelection().removeAllRanges();
  draw(found);
  $("item").showModal();
}

function draw({ item, named = item, ending, missing, changed, unchecked }) {
  if (item && !unchecked) open.row = isBesideId(item) ? item : null; // any other item is followed by its id
  open.changed ||= changed;
  view.set({ item: open.id, delivery: open.row?.delivery, earlier: open.row?.earlier && open.row.dueAt });
  $("item").classList.toggle("ended", !item);
  drawFacts(item ? { Note: open.changed && CHANGED, ...factsOf(item) } : ending ? factsOfEnding(ending) : { State: missing });
  if (item) {
    drawBody(item);
    if (open.dueAt === undefined && !unchecked) resetWhen((open.dueAt = item.dueAt));
    $("waiting-actions").hidden = Boolean(unchecked || item.earlier) || item.state === "dead" || item.state === "inFlight";
    $("item-actions").hidden = Boolean(unchecked);
    drawActions(item, named);
  }
  showBusy();
}

function drawFacts(facts) {
  const rows = Object.entries(facts).filter(([, value]) => value);
  const [list, names] = [$("facts"), rows.map(([name]) => name).join()];
  if (open.facts !== names) list.replaceChildren(...rows.flatMap(([name]) => [element("dt", {}, name), element("dd")]));
  open.facts = names;
  rows.forEach(([, value], index) => (Array.isArray(value) ? drawTags : write)(list.children[2 * index + 1], value));
}

/** Each tag is a link to its items. */
function drawTags(node, tags) {
  if (node.dataset.tags === JSON.stringify(tags)) return;
  node.dataset.tags = JSON.stringify(tags);
  node.replaceChildren(...tags.map((tag) => element("a", { className: "tag", href: view.linkTo(api.queueName(), { tag }) }, tag)));
}

function drawBody(item) {
  const content = JSON.stringify([item.body, item.bodyBase64]);
  if (open.content === content) return;
  open.content = content;
  const body = readable(item);
  $("body-kind").textContent = `Body: ${body.kind}, ${body.size}`;
  $("body").textContent = body.text;
  $("body").classList.toggle("hex", body.kind === "binary");
  $("body-cut").hidden = !body.cut;
}

/** `named` is the item that its id names, which a cancel takes too. */
function drawActions(item, named) {
  const [mine, { id, delivery }] = [open, item];
  const done = () => mine === open && $("item").close();
  const closeIf = async (action) => (await action) && done();
  $("send-now").onclick = () => closeIf(actions.sendNow(item));
  $("reschedule").onsubmit = (event) => {
    event.preventDefault();
    if (explainWhen()) closeIf(actions.reschedule(item, readWhen()));
  };
  const cancel = item.state === "dead" ? null : named.repeat ? "Cancel series" : item.earlier ? "Cancel all with this id" : "Cancel item";
  const offered = JSON.stringify([cancel, delivery]);
  if (open.offered === offered) return; // a new button would lose the focus
  open.offered = offered;
  const scope = delivery
    ? `the dead letter of ${clipped(id, 60)} that was on screen`
    : `every dead letter of ${clipped(id, 60)}, oldest first: this pod is too old to tell them apart`;
  const buttons = cancel
    ? [element("button", { className: "danger", onclick: () => closeIf(actions.cancel(id)) }, cancel)]
    : deadButtons({ ids: [id], delivery }, { subject: id, scope, done });
  $("item-actions").replaceChildren(...buttons);
}

function showBusy() {
  for (const button of $("item").querySelectorAll("#waiting-actions button, #item-actions button")) {
    button.ariaDisabled = notices.isBusy(open?.id);
  }
}

const time = (at) => at && `${shown(at, inFull)}\n${at}`;

function factsOf(item) {
  return {
    State: `${stateOf(item)}${item.lastError && item.state !== "dead" ? ", retrying" : ""}`,
    Earlier: item.earlier && EARLIER,
    Due: time(item.dueAt),
    ...(item.state !== "dead" && !item.earlier && seriesFacts(item)),
    Tags: item.tags,
    "Next try": time(item.retryAt),
    Attempts: String(item.attempts),
    "Last error": item.lastError,
    "Expires after": item.expireAfter,
    Delivery: item.delivery,
    "Content type": item.contentType,
    Key: item.key,
    Headers: Object.entries(item.headers ?? {}).map((pair) => pair.join(": ")).join("\n"),
  };
}

function factsOfEnding({ outcome, at, by, dueAt, attempts, delivery }) {
  return { Outcome: OUTCOMES[outcome], Ended: time(at), By: by, "Was due": time(dueAt), Attempts: String(attempts), Delivery: delivery };
}
