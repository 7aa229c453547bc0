// One row of the settings: a name, remarks, and what can be done.

import { h } from "../lib/dom.js";
import { toast } from "../lib/toast.js";
import { redraw } from "./choices.js";
import { say } from "./page.js";

/** The keys of the buttons whose action is under way. */
const busy = new Set();

export function settingsRow(name, remarks, ...controls) {
  return h("div", { class: "settings-row" },
    h("p", {}, h("b", {}, name), remarks),
    h("div", { class: "buttons" }, controls));
}

export const remark = (text, kind) => h("span", { class: kind }, text);

/** Returns a button that does one thing at a time. `key` keeps the focus on it through a redraw. */
export function actionButton(label, key, action, attributes) {
  async function onclick() {
    if (busy.has(key)) return;
    busy.add(key);
    const done = action().catch(showFailure);
    redraw();
    await done;
    busy.delete(key);
    redraw();
  }
  // Not `disabled`, which would lose the focus.
  return h("button", { ...attributes, "data-key": key, "aria-disabled": busy.has(key) && "true", onclick }, label);
}

export function showFailure(error) {
  // After a 401 the whole page says what has happened.
  if (error.status === 401) return;
  console.warn(error);
  toast(say(error.status === 0 ? "offline" : "action_failed"));
}
