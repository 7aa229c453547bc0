// The time zone that quiet hours, the digest and a pause are in.

import { h, show } from "../lib/dom.js";
import { choose, keepDrawn, put } from "./choices.js";
import { me, say } from "./page.js";

export const deviceZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const zoneName = (zone) => zone.replaceAll("_", " ");

/** Returns this browser's name for a zone, since many have two, or undefined if it knows none. */
function known(timeZone) {
  try {
    return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

const isElsewhere = () => known(deviceZone) !== undefined && known(me.timezone) !== deviceZone;
const hasTimes = () => Boolean(me.quiet_hours || me.paused_until || me.daily_digest.length);

/** The server's zone means nothing to the person, so the first time that they set brings their device's. */
const takesDeviceZone = () => me.timezone_is_default && !hasTimes() && isElsewhere();

const zone = () => (takesDeviceZone() ? deviceZone : me.timezone);

export const formatInZone = (moment, language, options) =>
  new Intl.DateTimeFormat(language, { ...options, timeZone: known(zone()) }).format(new Date(moment));

/** Like `put`, for choices that are meant in the zone that the page names. */
export async function putInZone(choices) {
  if (!takesDeviceZone()) return put(choices);
  try {
    await put({ ...choices, timezone: deviceZone });
  } catch (error) {
    // The daemon may not know the device's zone. The page then names the one that applies.
    if (error.status !== 422) throw error;
    await put(choices);
  }
}

export function setUpZoneNotes() {
  async function useDeviceZone(note) {
    // The button goes, and must not take the focus with it.
    if (await choose({ timezone: deviceZone })) note.focus();
  }

  keepDrawn(() => {
    for (const note of document.querySelectorAll(".zone")) {
      const offer = isElsewhere() && !takesDeviceZone() && h("button", {
        class: "plain", type: "button", onclick: () => useDeviceZone(note),
      }, say("zone_use_device", { zone: zoneName(deviceZone) }));
      show(note, h("span", {}, say("zone_note", { zone: zoneName(zone()) })), offer);
    }
  });
}
