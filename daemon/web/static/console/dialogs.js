// Opening dialogs, and asking before something that cannot be undone.

import { byId, h, show } from "../lib/dom.js";
import { rememberFocus } from "./focus.js";

/** Opens the dialog with fresh fields and these values. Resolves to the value that closed it. */
export function openDialog(dialog, values = {}) {
  const form = dialog.querySelector("form");
  const restoreFocus = rememberFocus();
  form.reset();
  for (const [name, value] of Object.entries(values)) form.elements[name].value = value ?? "";
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    restoreFocus();
    resolve(dialog.returnValue);
  }, { once: true }));
}

/** Resolves to whether the operator pressed the button labelled `yes`. */
export async function confirmed({ question, notes, yes }) {
  byId("confirm-title").textContent = question;
  show(byId("confirm-notes"), notes.filter(Boolean).map((note) => h("p", {}, note)));
  byId("confirm-yes").textContent = yes;
  return await openDialog(byId("confirm")) === "yes";
}

for (const close of document.querySelectorAll("dialog [name=close]")) {
  close.addEventListener("click", () => close.closest("dialog").close());
}
