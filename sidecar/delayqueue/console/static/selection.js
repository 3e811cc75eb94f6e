// The ticked ids. They stay ticked from page to page, until the listing is another.

import { $, element } from "./dom.js";
import { cancelIds } from "./many.js";
import { number } from "./words.js";

const selected = new Set();
const boxes = () => [...$("rows").querySelectorAll("input:enabled")];

export function startSelection() {
  $("select-page").onchange = () => select(boxes().map((box) => box.value), $("select-page").checked);
  $("cancel-selected").onclick = async () => {
    const ids = [...selected];
    if (await cancelIds(ids)) select(ids, false);
  };
}

/** A dead letter cannot be ticked, since a cancel of its id would take a pending item of that id. */
export function tickBox({ id, state }) {
  const box = element("input", { type: "checkbox", className: "for-app", value: id, ariaLabel: `Select ${id}`, disabled: state === "dead" });
  box.onchange = () => select([id], box.checked);
  return box;
}

export const clearSelection = () => select([...selected], false);

function select(ids, wanted) {
  for (const id of ids) wanted ? selected.add(id) : selected.delete(id);
  showSelection();
}

export function showSelection() {
  for (const box of boxes()) box.checked = selected.has(box.value);
  Object.assign($("select-page"), { disabled: !boxes().length, checked: boxes().length > 0 && boxes().every((box) => box.checked) });
  Object.assign($("cancel-selected"), { hidden: !selected.size, textContent: `Cancel ${number(selected.size)} selected` });
}
