// Language and time zone.

import { byId, h } from "../lib/dom.js";
import { choose, keepDrawn } from "./choices.js";
import { me, say } from "./page.js";
import { deviceZone, zoneName } from "./time-zone.js";

function setUpChoice(field, values, labelOf, onSaved) {
  const select = byId(field);
  const option = (value) => h("option", { value }, labelOf(value));
  const byDefault = h("option", { value: "" });
  select.append(byDefault, ...[...new Set(values)].map(option));
  const isUnfinished = onFinishedChoice(select, async () => {
    if (await choose({ [field]: select.value || null })) onSaved?.();
  });
  keepDrawn(() => {
    if (isUnfinished()) return;
    const value = me.chosen.includes(field) ? me[field] : "";
    const label = value ? say("default") : `${say("default")} (${labelOf(me[field])})`;
    if (![...select.options].some((each) => each.value === value)) select.append(option(value));
    // Only what differs, so that an open list is left alone.
    if (byDefault.text !== label) byDefault.text = label;
    if (select.value !== value) select.value = value;
  });
}

/**
 * Calls `act` once a choice is made. Typing passes through other values, and a zone on the way could
 * release what is held, so a typed one counts on Enter or on leaving. Returns whether one is pending.
 */
function onFinishedChoice(select, act) {
  let [isTyping, isChanged] = [false, false];
  const finish = () => {
    const wasChanged = isChanged;
    [isTyping, isChanged] = [false, false];
    if (wasChanged) act();
  };
  select.addEventListener("keydown", ({ key, altKey }) => {
    if (key === "Enter") finish();
    else if (key !== " " && !altKey) isTyping = true;
  });
  select.addEventListener("keyup", ({ key }) => key === "Enter" && finish());
  select.addEventListener("pointerdown", () => { isTyping = false; });
  select.addEventListener("focusout", finish);
  select.addEventListener("change", () => {
    isChanged = true;
    if (!isTyping) finish();
  });
  return () => isChanged;
}

function reloadKeepingFocus() {
  history.replaceState({ focus: document.activeElement.id }, "");
  location.reload();
}

/** Returns a language's name in that language, so that it can be found from a page one cannot read. */
function languageName(tag) {
  try {
    const name = new Intl.DisplayNames(tag, { type: "language" }).of(tag);
    return name[0].toLocaleUpperCase(tag) + name.slice(1);
  } catch {
    return tag;
  }
}

export function setUpLanguageAndTime(types) {
  const languages = [...byId("language").dataset.own.split(" "), ...types.flatMap((t) => t.languages)];
  setUpChoice("language", languages, languageName, reloadKeepingFocus);
  setUpChoice("timezone", [deviceZone ?? "UTC", "UTC", ...Intl.supportedValuesOf("timeZone")], zoneName);
  if (history.state?.focus) byId(history.state.focus)?.focus();
  history.replaceState(null, "");
}
