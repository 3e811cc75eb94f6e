// What can be done with a pending item. Each resolves to whether it was done.

import * as api from "./api.js";
import { now } from "./clock.js";
import { confirmed } from "./dom.js";
import { stillPending } from "./lookup.js";
import { act } from "./notices.js";
import { effectOfMove } from "./series.js";
import { inFull, utc } from "./times.js";
import { ALL_UNDER_ID, OUTCOMES, clipped } from "./words.js";

const named = (id) => `${clipped(id, 60)} in ${api.queueName()}`;

/** The API acts on whatever has the id, and that can change while a question is open. */
async function pending(id, isAsAsked = () => true) {
  const [item] = await stillPending([id]);
  if (!item) throw new Error("It is no longer pending.");
  if (!isAsAsked(item)) throw new Error("It has changed meanwhile. Look at it again.");
  return item;
}

export function cancel(id) {
  async function run(progress) {
    const { repeat } = await pending(id);
    progress("Waiting for your answer.");
    const consequence = `${repeat ? "The whole series ends, with all its coming runs." : "It is deleted for good."} ${ALL_UNDER_ID}`;
    if (!(await confirmed({ question: `Cancel ${named(id)}?`, consequence, verb: "Cancel it", destroys: true }))) return;
    progress("Cancelling…");
    await pending(id, (item) => repeat || !item.repeat);
    return OUTCOMES[(await api.cancel(id)).outcome];
  }
  return act({ subject: id, doing: "Looking…", failure: "Not cancelled.", run });
}

const askToSend = (id, consequence) => confirmed({ question: `Send ${named(id)} now?`, consequence, verb: "Send it now" });

/** Of a series, only the run that the question named is moved. */
async function move({ id, repeat, dueAt }, when) {
  if (repeat) await pending(id, (item) => item.dueAt === dueAt);
  return api.reschedule(id, when);
}

export async function sendNow(item) {
  if (item.repeat && !(await askToSend(item.id, effectOfMove(item, "to now")))) return false;
  const run = () => move(item, { delay: "0s" }).then(() => "It is due now.");
  return act({ subject: item.id, doing: "Making it due…", failure: "Not made due.", run });
}

/** Takes `at` in epoch ms, or a `delay`. */
export async function reschedule(item, { at, delay }) {
  const effect = item.repeat ? effectOfMove(item, delay ? `to ${delay} from now` : `to ${inFull(at)}`) : "";
  if (at <= now()) {
    if (!(await askToSend(item.id, `${inFull(at)} is in the past, so the item is sent at once. ${effect}`))) return false;
  } else if (effect) {
    if (!(await confirmed({ question: `Move a run of ${named(item.id)}?`, consequence: effect, verb: "Move it" }))) return false;
  }
  async function run() {
    const { dueAt } = await move(item, delay ? { delay } : { at: utc(at) });
    return `Rescheduled for ${inFull(Date.parse(dueAt))}.`;
  }
  return act({ subject: item.id, doing: "Rescheduling…", failure: "Not rescheduled.", run });
}
