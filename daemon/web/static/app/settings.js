// The settings page.

import { byId } from "../lib/dom.js";
import { watchInbox } from "../lib/live.js";
import { setUpChannels } from "./channels.js";
import { refresh } from "./choices.js";
import { refreshDevices, setUpDevices } from "./devices.js";
import { api, me, myPath, showUnread } from "./page.js";
import { setUpPause } from "./pause.js";
import { setUpPreferences } from "./preferences.js";
import { setUpLanguageAndTime } from "./profile.js";
import { siteHasPush } from "./push.js";
import { setUpQuietHours } from "./quiet-hours.js";
import { setUpSession } from "./session.js";
import { showFailure } from "./settings-row.js";
import { setUpZoneNotes } from "./time-zone.js";

const RETRY_MS = 3000;

async function load() {
  for (;;) {
    try {
      return await Promise.all([
        api.get("v1/types", { language: me.language }), api.get("v1/me/types"), api.get(`${myPath}/preferences`),
      ]);
    } catch (error) {
      showFailure(error);
      await new Promise((done) => setTimeout(done, RETRY_MS));
    }
  }
}

/** A new message may have shown that an address or a device has stopped working. */
function catchUp() {
  const count = api.get("v1/inbox/count").then(({ unread }) => showUnread(unread));
  return Promise.allSettled([count, refresh(), refreshDevices()]);
}

const [{ items: types }, { items: received }, preferences] = await load();
// First, since the table measures its room. Nothing is painted before the rest has run.
byId("settings").hidden = false;
setUpChannels();
setUpPreferences(types, received, preferences);
setUpQuietHours();
setUpPause();
setUpZoneNotes();
setUpLanguageAndTime(types);
setUpSession();
watchInbox(api, catchUp);
if (siteHasPush) setUpDevices().catch(showFailure);
