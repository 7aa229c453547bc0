// The list of mutes, and the dialog that makes one.

import { byId, h, show } from "../lib/dom.js";
import { toast } from "../lib/toast.js";
import { button, failure } from "./actions.js";
import { inTenant, offerTenants } from "./client.js";
import { openDialog } from "./dialogs.js";
import { capitalized, tenantNote, time } from "./format.js";
import { empty, entry, facts, pill } from "./parts.js";
import { refreshAll } from "./polling.js";
import { valuesOf } from "./route.js";

const dialog = byId("mute");
const form = dialog.querySelector("form");
const refusal = byId("mute-refusal");

export function drawMutes(mutes) {
  show(byId("mutes"), mutes.length ? mutes.map(row) : empty("No mutes", "Nothing is being kept quiet."));
}

function row(mute) {
  const { id, tenant, is_active } = mute;
  const scope = ["types", "alerts", "channels"].filter((list) => mute[list].length)
    .map((list) => `${list} ${mute[list].join(", ")}`);
  const end = async () => {
    await inTenant(tenant).delete(`v1/mutes/${id}`);
    return "The mute has ended";
  };
  return entry([
    h("p", {}, h("b", {}, capitalized(scope.join("; "))), pill(is_active ? "in_force" : "planned")),
    facts(mute.reason, [!is_active && ["from ", time(mute.starts_at), " "], "until ", time(mute.ends_at)],
      `by ${mute.created_by}`, tenantNote(tenant)),
  ],
  button("End", `${id}/end`, end));
}

/** `list` tells apart the buttons of a heartbeat and of its alert. */
export function muteButton(alert, tenant, list = "alert") {
  const key = JSON.stringify(["mute", list, tenant, alert]);
  return h("button", { "data-key": key, onclick: () => openMute(alert, tenant) }, "Mute…");
}

function openMute(alert, tenant) {
  refusal.textContent = "";
  openDialog(dialog, { alert });
  offerTenants(form, tenant);
}

function wantedMute({ types, alert, channels, starts_at, duration, reason }) {
  const list = (text) => text?.split(/[\s,]+/).filter(Boolean);
  // An alert's name may have commas and spaces, so that field holds one pattern.
  return {
    types: list(types), alerts: alert && [alert], channels: list(channels),
    starts_at: starts_at && new Date(starts_at).toISOString(), duration, reason,
  };
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { save } = form.elements;
  const values = valuesOf(form);
  if (save.ariaBusy) return;
  if (!(values.types || values.alert || values.channels)) {
    refusal.textContent = "Give a type, an alert or a channel. The type * mutes everything.";
    return;
  }
  save.ariaBusy = "true";
  try {
    await inTenant(values.tenant).post("v1/mutes", wantedMute(values));
    dialog.close();
    toast("The mute is saved");
  } catch (error) {
    refusal.textContent = failure(error);
  }
  save.ariaBusy = null;
  refreshAll();
});
byId("new-mute").addEventListener("click", () => openMute());
