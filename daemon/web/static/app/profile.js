// Language, time zone and quiet hours.

import { byId, h } from "../lib/dom.js";
import { toast } from "../lib/toast.js";
import { api, showError, me, say } from "./page.js";

let saving = Promise.resolve();

/** Saves in the order of the clicks, and returns whether it worked. */
function save(choices) {
  saving = saving.then(() => api.put("v1/me", choices)).then(
    () => (toast(say("saved")), true),
    (error) => (showError(error), false));
  return saving;
}

function setUpChoice(field, values, labelOf, onSaved) {
  const select = byId(field);
  const isChosen = me.chosen.includes(field);
  select.append(
    h("option", { value: "" }, say("default"), !isChosen && ` (${labelOf(me[field])})`),
    ...[...new Set([...values, me[field]])].map((value) => h("option", { value }, labelOf(value))));
  select.value = isChosen ? me[field] : "";
  select.addEventListener("change", async () => {
    if (await save({ [field]: select.value || null })) onSaved?.();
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
  const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zones = [here, "UTC", ...Intl.supportedValuesOf("timeZone")];
  setUpChoice("timezone", zones, (zone) => zone.replaceAll("_", " "));
}

export function setUpQuietHours() {
  const [on, from, until, critical, details] =
    ["on", "from", "until", "critical", "details"].map((name) => byId(`quiet-${name}`));
  on.checked = Boolean(me.quiet_hours);
  if (me.quiet_hours) [from.value, until.value] = me.quiet_hours.split("-");
  critical.checked = me.critical_breaks_quiet;
  details.hidden = !on.checked;

  function saveHours() {
    details.hidden = !on.checked;
    if (!on.checked) save({ quiet_hours: "off" });
    else if (from.value && until.value) save({ quiet_hours: `${from.value}-${until.value}` });
  }
  for (const control of [on, from, until]) control.addEventListener("change", saveHours);
  critical.addEventListener("change", () => save({ critical_breaks_quiet: critical.checked }));
}
