// The settings page.

import { byId } from "../lib/dom.js";
import { watchInbox } from "../lib/live.js";
import { drawConnections } from "./connections.js";
import { setUpDevices } from "./devices.js";
import { api, showError, me, say, showUnread } from "./page.js";
import { setUpPreferences } from "./preferences.js";
import { setUpLanguageAndTime, setUpQuietHours } from "./profile.js";
import { openSubscriptions, siteHasPush } from "./push.js";

async function createDeviceLink() {
  const field = byId("handover-link");
  field.value = (await api.post("app/handover")).url;
  field.hidden = false;
  field.focus();
  field.select();
}

async function signOut() {
  // The next person at this browser must not get these notifications.
  await openSubscriptions().then((subscriptions) => subscriptions?.stop()).catch(console.warn);
  await api.post("app/logout");
  location.reload();
}

async function setUp() {
  const { items: types } = await api.get("v1/types", { language: me.language });
  await setUpPreferences(types);
  setUpLanguageAndTime(types);
  setUpQuietHours();
  drawConnections();
  byId("reach").hidden = !siteHasPush && !byId("connections").children.length;
  byId("who").textContent = say("signed_in_as", { name: me.name });
  byId("session").hidden = !me.can_sign_out;
  byId("settings").hidden = false;
  if (siteHasPush) await setUpDevices();
}

byId("handover").addEventListener("click", () => createDeviceLink().catch(showError));
byId("sign-out").addEventListener("click", () => signOut().catch(showError));
watchInbox(api, () => api.get("v1/inbox/count").then(({ unread }) => showUnread(unread), () => {}));
setUp().catch(showError);
