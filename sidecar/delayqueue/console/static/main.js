// Signs in, picks the queue or all of them, and polls while the tab is visible.

import * as api from "./api.js";
import { follow, now } from "./clock.js";
import { refreshComing, startComing } from "./coming.js";
import { $, choices, element, holdsSelection, write } from "./dom.js";
import { startFind } from "./find.js";
import { refreshItem, startItem } from "./item.js";
import { refreshListing, reloadListing, showState, startListing } from "./listing.js";
import { showPause, showReport, showUnreachable } from "./overview.js";
import { showQueues, startQueues } from "./queues.js";
import { startSelection } from "./selection.js";
import { clock, inUtc, localZone, zone } from "./times.js";
import * as token from "./token.js";
import * as view from "./view.js";
import { STATES } from "./words.js";

const POLL_MS = 2000;
const REST = 10; // asking many queues rests this many times as long as it took
const ALL = "";

let [queue, timer, latest] = [null, null, 0];

async function poll() {
  clearTimeout(timer);
  const mine = ++latest;
  if ($("page").hidden) return;
  if (document.hidden) return showPause();
  let rest = POLL_MS;
  try {
    queue ??= await pickQueue();
    $("to-all").href = view.linkTo(ALL);
    const began = Date.now();
    const found = await (queue === ALL ? api.reports() : api.report());
    if (mine !== latest) return;
    if (queue === ALL) rest = Math.max(rest, Math.min(REST * (Date.now() - began), REST * POLL_MS));
    await (queue === ALL ? showAll(found) : showOne(found));
  } catch (error) {
    if (mine === latest && error.status !== 401) showUnreachable(error);
    if (queue && error.status !== 401) refreshItem(); // so that it says that it is out of date
  }
  if (mine === latest) timer = setTimeout(poll, rest);
}

function showAll(reports) {
  follow(reports.find((each) => each.now)?.now);
  showQueues(reports);
}

function showOne(report) {
  follow(report.now);
  showRole(report.role ?? "admin"); // the only one that a pod of the first release knows
  showReport(report);
  refreshListing();
  refreshItem();
  return refreshComing(report);
}

function showRole(role) {
  const isNew = document.body.dataset.role && document.body.dataset.role !== role;
  document.body.dataset.role = role;
  write($("role"), { read: "Read only", app: "As app" }[role] ?? "");
  if (isNew) reloadListing();
}

async function pickQueue() {
  const names = await api.names();
  const name = new URLSearchParams(location.search).get("queue") || (names.length === 1 ? names[0] : ALL);
  $("page").classList.toggle("all", name === ALL);
  if (name === ALL) return ALL;
  $("to-all").hidden = names.length === 1;
  $("queues").replaceChildren(...names.map((each) => element("option", {}, each)));
  $("queues").value = name;
  $("queues").hidden = names.length === 1 && names[0] === name;
  api.useQueue(name);
  return name;
}

function askForToken({ detail }) {
  if ($("page").hidden) return;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  [$("page").hidden, $("sign-in").hidden] = [true, false];
  showPause("Signed out");
  $("token-error").textContent = detail.refused ? "That token was refused." : "";
  $("token").focus();
}

function signIn(event) {
  event.preventDefault();
  token.keep($("token").value.trim());
  $("token").value = "";
  [$("page").hidden, $("sign-in").hidden] = [false, true];
  redraw();
}

function redraw() {
  showClock();
  poll();
  if (queue) reloadListing();
}

const showClock = () => write($("clock"), `${clock(now())} ${zone(now())}`);

token.takeFromLink();
const zones = { local: localZone() === "UTC" ? "Local" : localZone(), utc: "UTC" };
choices($("zones"), zones, inUtc() ? "utc" : "local", (chosen) => {
  view.set({ zone: chosen === "utc" && chosen });
  redraw();
});
$("queues").onchange = () => {
  const chosen = $("queues").value;
  $("queues").value = queue; // Back may restore this page, which still acts on its own queue
  location.assign(view.linkTo(chosen));
};
for (const state of Object.keys(STATES)) {
  $(state).parentElement.onclick = () => {
    if (holdsSelection($(state))) return; // the figure is being copied
    showState(state);
    $("states").scrollIntoView({ block: "start" });
  };
}
$("sign-in").onsubmit = signIn;
api.events.addEventListener("unauthorized", askForToken);
api.events.addEventListener("changed", poll);
document.addEventListener("visibilitychange", poll);
$("page").hidden = false; // only now, or what was typed while the scripts loaded would be lost
for (const start of [startComing, startListing, startSelection, startQueues, startFind, startItem, showClock, poll]) start();
setInterval(showClock, 250);
