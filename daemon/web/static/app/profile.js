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
  select.addEventListener("change", async () => {
    if (await choose({ [field]: select.value || null })) onSaved?.();
  });
  keepDrawn(() => {
    const value = me.chosen.includes(field) ? me[field] : "";
    const label = value ? say("default") : `${say("default")} (${labelOf(me[field])})`;
    if (![...select.options].some((each) => each.value === value)) select.append(option(value));
    // Only what differs, so that an open list is left alone.
    if (byDefault.text !== label) byDefault.text = label;
    if (select.value !== value) select.value = value;
  });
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
  setUpChoice("language", languages, languageName, () => location.reload());
  setUpChoice("timezone", [deviceZone ?? "UTC", "UTC", ...Intl.supportedValuesOf("timeZone")], zoneName);
}
