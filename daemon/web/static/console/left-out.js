// For a search by person: the events that left them out, which that search cannot list.

import { h } from "../lib/dom.js";
import { nullIfMissing } from "./client.js";
import { personEventRow } from "./person-event.js";
import { href } from "./route.js";

const MOST_SHOWN = 5;

/** Returns a note that leads to all events of the people whom `recipient` may mean. */
export async function leftOutNote(client, recipient) {
  const { items } = await client.get("v1/recipients", { q: recipient, limit: MOST_SHOWN });
  const exact = items.filter(({ id }) => id === recipient);
  const link = ({ id, name, tenant }, index) =>
    [index > 0 && ", ", h("a", { href: href("person", { tenant, all: true }, id) }, name ?? id)];
  return items.length > 0 && h("p", { class: "quiet" },
    "An event may have left them out. See all events, with the reasons, for ", (exact.length ? exact : items).map(link), ".");
}

/** Returns rows for the latest events that match but for their deliveries, with what the person got. */
export async function leftOutRows(client, { recipient, q, type, since, until }) {
  const { items } = await client.get("v1/events", { q, type, since, until, limit: MOST_SHOWN });
  const found = await Promise.all(items.map(({ id }) =>
    client.get(`v1/events/${id}/recipients/${encodeURIComponent(recipient)}`).catch(nullIfMissing)));
  const rows = found.filter(Boolean).map(personEventRow);
  return rows.length > 0 && [h("h2", {}, `No such delivery for ${recipient}. What the latest events did for them:`), rows];
}
