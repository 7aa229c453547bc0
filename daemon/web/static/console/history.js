// Searching the events, and cancelling those that match.

import { byId, h, show } from "../lib/dom.js";
import { action } from "./actions.js";
import { cancelEvents } from "./cancel.js";
import { inTenant } from "./client.js";
import { audience, tenantNote, time, titleOf } from "./format.js";
import { leftOutNote, leftOutRows } from "./left-out.js";
import { countPills, empty, facts, pager, pill } from "./parts.js";
import { currentRoute, href } from "./route.js";

const FILTERS = {
  q: "text", type: "type", recipient: "person", channel: "channel", status: "status", since: "from", until: "until",
};

/** The address of the latest search, to go back to. */
export let lastSearch = href("history");

export async function history({ query }) {
  lastSearch = href("history", query);
  const [client, filter] = [inTenant(query.tenant), filterOf(query)];
  const page = await client.get("v1/events", { ...filter, before: query.before });
  const note = filter.recipient && await leftOutNote(client, filter.recipient);
  const leftOut = filter.recipient && !page.items.length && await leftOutRows(client, filter);
  const nothing = Object.keys(query).length
    ? empty("No event matches", "Try fewer filters.")
    : empty("No events yet", "Whatever is published shows here, with what became of it.");
  return () => {
    show(byId("left-out"), note);
    show(byId("events"),
      page.items.length ? page.items.map((event) => row(event, query)) : leftOut || nothing,
      pager(page.next_cursor));
  };
}

const usedFilters = (query) => Object.keys(FILTERS).filter((name) => query[name]);

function filterOf(query) {
  // The form's times are in the browser's zone. One that cannot be read is left for the daemon to refuse.
  const valueOf = (name) => (["since", "until"].includes(name) && new Date(query[name]).toJSON()) || query[name];
  return Object.fromEntries(usedFilters(query).map((name) => [name, valueOf(name)]));
}

function row(event, { recipient }) {
  const counts = countPills(event.counts);
  return h("a", { class: "entry", href: href("event", { recipient }, event.id), "data-key": event.id },
    h("div", {},
      h("b", {}, titleOf(event)),
      facts(time(event.created_at),
        event.type !== titleOf(event) && event.type,
        event.alert && `alert ${event.alert.status}`,
        event.to?.length && `to ${audience(event.to, 3)}`,
        event.publisher && `from ${event.publisher}`,
        tenantNote(event.tenant))),
    h("div", { class: "pills" }, counts.length ? counts : pill("no deliveries")));
}

byId("cancel-matching").addEventListener("click", action(() => {
  // What has been typed counts, even if Search has not been pressed.
  if (!byId("search").reportValidity()) return null;
  byId("search").requestSubmit();
  const { query } = currentRoute();
  const terms = usedFilters(query).map((name) => `${FILTERS[name]} “${query[name]}”`);
  const events = terms.length ? `Events with ${terms.join(", ")}` : "No filter is set: every event that still waits";
  const scope = `${events}, of ${query.tenant ? `tenant ${query.tenant}` : "any tenant"}.`;
  return cancelEvents(inTenant(query.tenant), { filter: filterOf(query) }, scope);
}));
