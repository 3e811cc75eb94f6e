// What an id or a row stands for now: { item }, { ending } or { missing }, which says why there is neither.
//
// An id names one item. Its dead letters and its earlier schedulings or runs have rows of their own.

import * as api from "./api.js";
import { mayList, pageQuery } from "./page.js";
import { localised } from "./times.js";

const AT_ONCE = 6; // requests; a browser would hold back any more, while their timeouts run

export async function lookUp(id) {
  try {
    return { item: await api.get(id) };
  } catch (error) {
    if (error.problem?.code === "NearId") return { missing: `No such item, but "${error.problem.id}" is pending.` };
    if (error.status !== 404) throw error;
    // An older pod has no history.
    return error.problem.since ? ending(id) : { missing: "No such item: it was delivered, cancelled or never scheduled." };
  }
}

/** An id may really have spaces around it, so what was typed is tried before the trimmed text. */
export async function lookUpTyped(typed) {
  const trimmed = typed.replace(/^[\s\u200b]+|[\s\u200b]+$/g, "");
  if (!trimmed || trimmed === typed) return lookUp(typed);
  const exact = await lookUp(typed).catch((error) => ({ missing: error.message }));
  return exact.missing ? lookUp(trimmed) : exact;
}

async function ending(id) {
  try {
    return { ending: await api.ending(id) };
  } catch (error) {
    if (error.problem?.code !== "NoEnding") throw error;
    return { missing: `No such item: it was never scheduled, or ended before the history begins, at ${localised(error.problem.since)}.` };
  }
}

/**
 * The row itself, whatever else has its id, with the item that the id names as `named`.
 * A row that has only changed since it was listed gives way to that item, with `changed`.
 */
export async function lookUpRow(row) {
  const letters = { state: "dead", id: row.id };
  if (row.delivery && mayList(letters)) return deadLetter(letters, row);
  const found = await lookUp(row.id);
  const named = found.item;
  if (named && isRow(named, row)) return { item: { earlier: row.earlier, ...named }, named };
  if (!named || !mayList(pageQuery())) return { ...found, changed: Boolean(named) };
  // No request names an earlier scheduling, so it is looked for where it was listed.
  const listed = (await api.list(pageQuery())).items.find((each) => isRow(each, row));
  if (listed) return { item: { ...listed, earlier: listed.state !== "dead" }, named };
  return isBesideId(row) ? { missing: "It has left this page of the list: it has ended, or moved on." } : { named, item: named, changed: true };
}

/** Whether it must be followed as a row, since its id may name another item. */
export const isBesideId = (item) => Boolean(item.delivery || item.earlier);

/** A row from the address has no state, nor anything else but what names it. */
function isRow(item, row) {
  const names = row.delivery ? ["delivery"] : ["delivery", "dueAt", ...(row.state ? ["body", "bodyBase64", "repeat"] : [])];
  return ["id", ...names].every((name) => JSON.stringify(item[name]) === JSON.stringify(row[name]));
}

async function deadLetter(letters, row) {
  for (let cursor = ""; cursor !== null; ) {
    const page = await api.list({ ...letters, cursor });
    const item = page.items.find((each) => isRow(each, row));
    if (item) return { item };
    cursor = page.cursor;
  }
  return { missing: "This dead letter is gone: it was redriven, purged or replaced." };
}

/** Those of the ids that have a pending item. A cancel of any other would delete its newest dead letter. */
export async function stillPending(ids) {
  const [left, found] = [ids.entries(), []];
  async function work() {
    for (const [index, id] of left) {
      const item = await api.get(id).catch((error) => (error.status === 404 || error.problem?.code === "NearId" ? null : Promise.reject(error)));
      if (item && item.state !== "dead") found[index] = { id, dueAt: item.dueAt, repeat: item.repeat };
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return found.filter(Boolean);
}
