// Buttons that change something. One press does it once.

import { h } from "../lib/dom.js";
import { toast } from "../lib/toast.js";
import { refreshAll } from "./polling.js";

// By key and not by element, since a button may be drawn again while it works.
const busy = new Set();

/** A click handler. What `work` returns, or why it failed, is shown, and the view is drawn again. */
export function action(work) {
  return async ({ currentTarget: control }) => {
    const key = control.dataset.key ?? control.id;
    if (busy.has(key)) return;
    busy.add(key);
    // Not `disabled`, which would take the keyboard's focus away.
    control.ariaBusy = "true";
    try {
      const outcome = await work();
      if (outcome) toast(outcome);
    } catch (error) {
      toast(failure(error));
    }
    control.ariaBusy = null;
    busy.delete(key);
    refreshAll();
  };
}

/** `key` is unique on the page, and names all that `work` acts on. */
export const button = (label, key, work) => h("button", { "data-key": key, onclick: action(work) }, label);

export const failure = (error) => (error.status === 0
  ? "The daemon did not answer, so this may or may not have been done."
  : `That did not work: ${error.message}`);

// By the second click of a double click, another row's button or a dialog's may be under the pointer.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button, a")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
