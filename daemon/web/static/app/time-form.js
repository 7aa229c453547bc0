// A form of time fields, which is saved once the person has finished with it.
//
// A time field reports a change on each keystroke, so "10:00" would be "01:00" on the way.

import { toast } from "../lib/toast.js";
import { keepDrawn, save } from "./choices.js";
import { say } from "./page.js";

/** `saved()` gives a value for each field, `write(values)` stores them, `objection(values)` may refuse them. */
export function setUpTimeForm(form, { saved, write, objection = () => null }) {
  const fields = [...form.querySelectorAll("input")];
  const button = form.querySelector("button");
  let isEdited = false;

  // Leaving the fields saves too, but a phone's picker may close without that. The button stays
  // once it has shown, so that neither the focus nor the next click lands in a changed layout.
  function setEdited(edited) {
    isEdited = edited;
    button.hidden = false;
    button.ariaDisabled = edited ? null : "true";
  }

  function draw() {
    if (isEdited) return;
    saved().forEach((value, index) => {
      // Setting even the same value would move the cursor. A half-empty field has none.
      if (fields[index].value !== value) fields[index].value = value;
    });
  }

  function finish() {
    if (!isEdited) return;
    setEdited(false);
    const values = fields.map((field) => field.value);
    const refusal = values.includes("") ? "time_incomplete" : objection(values);
    if (!refusal) return save(() => write(values));
    toast(say(refusal));
    draw();
  }

  form.addEventListener("input", () => setEdited(true));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    finish();
  });
  form.addEventListener("focusout", ({ relatedTarget }) => {
    // A field stays the active element when only the window loses the focus, as to a picker.
    if (!fields.includes(relatedTarget) && !fields.includes(document.activeElement)) finish();
  });
  keepDrawn(draw);
}
