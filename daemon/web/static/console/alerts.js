// The view of open alerts, with heartbeats and mutes below them.

import { byId, h, show } from "../lib/dom.js";
import { button } from "./actions.js";
import { api, inTenant } from "./client.js";
import { confirmed } from "./dialogs.js";
import { tenantNote, time } from "./format.js";
import { drawHeartbeats } from "./heartbeats.js";
import { drawMutes, muteButton } from "./mutes.js";
import { empty, entry, eventLink, facts, pager, pill } from "./parts.js";

const TOLD_SHOWN = 5;

export async function alerts({ query }) {
  const [page, heartbeats, mutes] = await Promise.all([
    api.get("v1/alerts", { before: query.before, limit: 50 }), api.get("v1/heartbeats"), api.get("v1/mutes")]);
  return () => {
    show(byId("open-alerts"),
      page.items.length ? page.items.map(row) : empty("No open alerts", "An alert shows here until it is resolved."),
      pager(page.next_cursor));
    drawHeartbeats(heartbeats.items);
    drawMutes(mutes.items);
  };
}

function row(alert) {
  const { id, key, tenant, title, told, acknowledged_at } = alert;
  const post = (verb) => inTenant(tenant).post(`v1/alerts/${id}/${verb}`);
  const acknowledge = async () => {
    await post("ack");
    return "Acknowledged. Its escalation has stopped.";
  };
  const resolve = async () => {
    const notes = ["Those who were told hear that it is over. It opens again if its sender still reports it."];
    if (!await confirmed({ question: `Resolve “${title}”?`, notes, yes: "Resolve" })) return null;
    await post("resolve");
    return "Resolved";
  };
  const whoKnows = told.slice(0, TOLD_SHOWN).join(", ") + (told.length > TOLD_SHOWN ? ", …" : "");

  return entry([
    h("p", {}, eventLink(alert.event_id, title), pill(alert.status), alert.muted_by.length > 0 && pill("muted")),
    facts(alert.name ?? key, alert.priority !== "normal" && alert.priority, ["since ", time(alert.since)],
      `told ${whoKnows || "nobody"}`, tenantNote(tenant)),
    acknowledged_at && facts([`Acknowledged by ${alert.acknowledged_by ?? "someone"} at `, time(acknowledged_at)]),
  ],
  !acknowledged_at && button("Acknowledge", `${id}/ack`, acknowledge),
  muteButton(key, tenant),
  button("Resolve…", `${id}/resolve`, resolve));
}
