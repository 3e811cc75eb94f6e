// Cancelling by tag, the selected ids, or everything. Each counts first, asks, and goes in steps.

import * as api from "./api.js";
import { confirmed } from "./dom.js";
import { stillPending } from "./lookup.js";
import { act } from "./notices.js";
import { ALL_UNDER_ID, clipped, counted, number } from "./words.js";

const STEP = 5000; // items to a request
const MOST_IDS = 20; // to a request; few, so that they have just been seen pending

export function cancelTag(tag) {
  const quoted = `“${clipped(tag, 60)}”`;
  return cancelMatching({ tag }, { subject: `tag ${quoted}`, scope: `every pending item and dead letter with the tag ${quoted}` });
}

export const emptyQueue = () => cancelMatching({ all: true }, { subject: "all items", scope: "every pending item and dead letter", verb: "Empty it" });

function cancelMatching(which, { subject, scope, verb }) {
  async function* steps(run) {
    for (let more = true; more; ) {
      const step = await api.cancelMany({ ...which, limit: STEP }, run);
      yield step;
      more = step.more;
    }
  }
  async function count() {
    const consequence = `This takes ${scope}, including any that come meanwhile. They are deleted for good, and a series ends.`;
    return { found: add(totals(), await api.countMany(which)), consequence, steps };
  }
  return cancel(count, { subject, noun: "item", verb });
}

/** Takes all that is pending under each id. Only those ids go to the API, or it would delete dead letters. */
export function cancelIds(selected) {
  async function count() {
    const items = await stillPending(selected);
    const found = { ...totals(), notFound: selected.length - items.length };
    const ended = { notFound: found.notFound };
    for (const part of inParts(items)) add(found, await api.countMany({ ids: idsOf(part) }));
    async function* steps(run) {
      yield ended;
      for (const part of inParts(items)) {
        const ids = idsOf(await stillPending(idsOf(part)));
        yield { notFound: part.length - ids.length };
        if (ids.length) yield await api.cancelMany({ ids }, run);
      }
    }
    const series = items.filter((item) => item.repeat);
    const ends = series.length ? `This ends ${number(series.length)} series, with all coming runs: ${listOf(series)}. ` : "";
    return { found, consequence: `This deletes for good what is pending under ${listOf(items)}. ${ends}${ALL_UNDER_ID}`, steps };
  }
  return cancel(count, { subject: "selected items", noun: "id" });
}

const idsOf = (items) => items.map((item) => item.id);
const listOf = (items) => clipped(idsOf(items).join(", "), 300);
const inParts = (items) => Array.from({ length: Math.ceil(items.length / MOST_IDS) }, (_, n) => items.slice(n * MOST_IDS, (n + 1) * MOST_IDS));

/** `count` gives the totals `found`, the `consequence`, and the `steps` that carry it out. */
function cancel(count, { subject, noun, verb = "Cancel them" }) {
  async function run(progress) {
    const { found, consequence, steps } = await count();
    if (!sizeOf(found)) return `There is nothing to cancel. ${leftOut(found)}`;
    progress("Waiting for your answer.");
    const question = `Cancel ${counted(sizeOf(found), noun)} in ${api.queueName()}?`;
    const sent = found.stopped ? `${number(found.stopped)} may have been sent already. ` : "";
    if (await confirmed({ question, consequence: `${consequence} ${sent}${leftOut(found)}`, verb, destroys: true })) {
      return inSteps(steps(api.newKey()), sizeOf(found), noun, progress);
    }
  }
  return act({ subject, doing: "Counting…", failure: "Not all cancelled.", run });
}

async function inSteps(steps, expected, noun, progress) {
  const done = totals();
  const tell = () => progress(`Cancelling… ${number(sizeOf(done))} of ${number(Math.max(expected, sizeOf(done)))}`);
  try {
    tell();
    for await (const step of steps) {
      add(done, step);
      tell();
    }
  } catch (error) {
    if (sizeOf(done)) error.message += ` Before that: ${resultOf(done, noun)}`;
    throw error;
  }
  return `${resultOf(done, noun)} ${leftOut(done)}`;
}

const totals = () => ({ cancelled: 0, stopped: 0, notFound: 0, declared: 0 });
const sizeOf = ({ cancelled, stopped }) => cancelled + stopped;

function add(sum, step) {
  for (const name of ["cancelled", "stopped", "notFound"]) sum[name] += step[name] ?? 0;
  const declared = step.declared ?? 0;
  sum.declared = step.results ? sum.declared + declared : Math.max(sum.declared, declared); // without ids, each step meets the same ones
  return sum;
}

const resultOf = ({ cancelled, stopped }, noun) =>
  `Cancelled ${counted(cancelled, noun)}${stopped ? `, and stopped ${number(stopped)} that may have been sent` : ""}.`;

const leftOut = ({ notFound, declared }) =>
  [notFound && `${number(notFound)} had ended or died already.`, declared && `Left alone: ${number(declared)} of spec.schedules.`].filter(Boolean).join(" ");
