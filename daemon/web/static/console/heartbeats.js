// The list of heartbeats.

import { byId, h, show } from "../lib/dom.js";
import { button } from "./actions.js";
import { inTenant } from "./client.js";
import { confirmed } from "./dialogs.js";
import { span, tenantNote, time } from "./format.js";
import { muteButton } from "./mutes.js";
import { empty, entry, facts, pill } from "./parts.js";

export function drawHeartbeats(heartbeats) {
  show(byId("heartbeats"), heartbeats.length
    ? heartbeats.map(row)
    : empty("No heartbeats", "Add a [heartbeats.NAME] table to the config to hear when a job does not run."));
}

function row({ name, tenant, schedule, state, last_ping_at, running_since, last_run_seconds, due_at, alert_key }) {
  const ping = async () => {
    const notes = ["This counts as a successful run now: it resolves its alert, and moves its deadline."];
    if (!await confirmed({ question: `Record a run of ${name}?`, notes, yes: "Record it" })) return null;
    await inTenant(tenant).post(`v1/heartbeats/${encodeURIComponent(name)}/ping`);
    return `A run of ${name} is recorded`;
  };
  return entry([
    h("p", {}, h("b", {}, name), pill(state)),
    facts(schedule,
      last_ping_at ? ["last heard ", time(last_ping_at)] : "never heard from",
      last_run_seconds !== null && `took ${span(last_run_seconds)}`,
      running_since && ["running since ", time(running_since)],
      state !== "failed" && [state === "late" ? "was due " : "due by ", time(due_at)],
      tenantNote(tenant)),
  ],
  muteButton(alert_key, tenant, "heartbeat"),
  button("Record a run…", `heartbeat/${name}`, ping));
}
