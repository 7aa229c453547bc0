// Pausing all but urgent messages until a date.

import { byId } from "../lib/dom.js";
import { toast } from "../lib/toast.js";
import { choose, keepDrawn, save } from "./choices.js";
import { me, say, words } from "./page.js";
import { formatInZone, putInZone } from "./time-zone.js";

// The daemon allows a year, and the start of a day must be within it in any zone.
const MOST_DAYS = 364;

/** Returns the date so many days from today in the person's zone, as a date field wants it. */
function dayFromNow(days) {
  const [year, month, day] = ["year", "month", "day"].map(
    (part) => Number(formatInZone(Date.now(), "en", { [part]: "numeric" })));
  return new Date(Date.UTC(year, month - 1, day + days)).toISOString().slice(0, 10);
}

function pausedWords() {
  // The API also takes a moment within a day.
  const clock = formatInZone(me.paused_until, "en", { timeStyle: "short", hourCycle: "h23" });
  const style = { dateStyle: "full", timeStyle: clock === "00:00" ? undefined : "short" };
  return say("paused_until", { date: formatInZone(me.paused_until, words.language, style) });
}

export function setUpPause() {
  const [form, field, resume] = ["pause-form", "pause-date", "resume"].map(byId);

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    // Not left to the browser, whose message is in its own language.
    if (!field.validity.valid) {
      field.focus();
      return toast(say("pause_bad_date"));
    }
    const day = field.value;
    if (await save(() => putInZone({ paused_until: day }))) resume.focus();
  });
  resume.addEventListener("click", async () => {
    if (await choose({ paused_until: null })) field.focus();
  });

  keepDrawn(() => {
    const isPaused = Boolean(me.paused_until);
    form.hidden = isPaused;
    byId("paused").hidden = byId("paused-notice").hidden = !isPaused;
    byId("paused-until").textContent = byId("paused-notice").textContent = isPaused ? pausedWords() : "";
    // Setting a limit again would empty a field that is half typed.
    for (const [limit, days] of [["min", 1], ["max", MOST_DAYS]]) {
      if (field[limit] !== dayFromNow(days)) field[limit] = dayFromNow(days);
    }
  });
}
