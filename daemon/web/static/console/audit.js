// The record of what operators did.

import { byId, h, show } from "../lib/dom.js";
import { api } from "./client.js";
import { tenantNote, time } from "./format.js";
import { empty, entry, facts, pager, pill } from "./parts.js";

export async function audit({ query }) {
  const page = await api.get("v1/audit", { before: query.before });
  return () => show(byId("audit-entries"),
    page.items.length
      ? page.items.map(row)
      : empty("No actions yet", "Pausing a channel, cancelling, replaying and the like are recorded here."),
    pager(page.next_cursor));
}

function row({ at, by, via, tenant, action, target, detail }) {
  return entry([
    h("p", {}, h("b", {}, action), target && ` ${target}`),
    facts(time(at), `by ${by}`, tenantNote(tenant), detail),
  ], pill(via));
}
