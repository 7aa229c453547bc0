// Signing in elsewhere, and signing out here or everywhere.

import { byId } from "../lib/dom.js";
import { toast } from "../lib/toast.js";
import { api, me, myPath, say } from "./page.js";
import { openSubscriptions } from "./push.js";
import { showFailure } from "./settings-row.js";

export function setUpSession() {
  byId("who").textContent = say("signed_in_as", { name: me.name });
  byId("session").hidden = !me.can_sign_out;
  byId("handover").addEventListener("click", () => createDeviceLink().catch(showFailure));
  byId("sign-out").addEventListener("click", () => signOut(() => api.post("app/logout")));
  byId("sign-out-all").addEventListener("click", () => signOut(() => api.delete(`${myPath}/sessions`)));
}

async function createDeviceLink() {
  const field = byId("handover-link");
  field.value = (await api.post("app/handover")).url;
  field.hidden = false;
  field.focus();
  field.select();
}

async function signOut(endSessions) {
  try {
    await endSessions();
  } catch (error) {
    return error.status === 0 ? toast(say("sign_out_offline")) : showFailure(error);
  }
  // The daemon has dropped this device with its session. The browser need not keep it either.
  await openSubscriptions().then((subscriptions) => subscriptions?.forget()).catch(console.warn);
  location.reload();
}
