// Which page of items is on screen, as the address has it.

import * as view from "./view.js";
import { STATES } from "./words.js";

const LIMIT = 20;

export const tag = () => view.get("tag"); // its listing has every state
export const state = () => (tag() ? "" : Object.hasOwn(STATES, view.get("state")) ? view.get("state") : "scheduled");
export const hasErrors = () => ["dead", "retrying"].includes(state());
export const cursors = () => view.get("pages").split(" ").filter(Boolean); // one for each page after the first

/** The role app may list only by tag. */
export const mayList = (which) => Boolean(which.tag) || document.body.dataset.role !== "app";

/** What `api.list` takes for this page. */
export function pageQuery() {
  const [reason, error] = ["reason", "error"].map((name) => (hasErrors() ? view.get(name) : ""));
  return { state: state(), limit: LIMIT, cursor: cursors().at(-1), reason, error, tag: tag() };
}
