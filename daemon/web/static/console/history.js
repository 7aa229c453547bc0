// Searching the events.

import { withoutBlanks } from "../lib/api.js";
import { byId, h, show } from "../lib/dom.js";
import { api, empty, pager, pill, time } from "./parts.js";

const form = byId("search");

export const titleOf = (event) =>
  event.title || event.body?.slice(0, 200) || event.attachments?.[0]?.name || event.type || "Untitled";

export function fillSearch(query) {
  for (const field of form.elements) if (field.name) field.value = query.get(field.name) ?? "";
}

export async function history({ query }) {
  const page = await api.get("v1/events", Object.fromEntries(query));
  const nothing = query.size
    ? empty("No event matches", "Try fewer filters.")
    : empty("No events yet", "Whatever is published shows here, with what became of it.");
  return () => show(byId("events"),
    page.items.length ? page.items.map(entry) : nothing,
    pager("history", query, page.next_cursor));
}

function entry(event) {
  const counts = Object.entries(event.counts).filter(([, count]) => count);
  const facts = [
    event.type !== titleOf(event) && event.type,
    event.alert && `alert ${event.alert.status}`,
    event.to?.length && `to ${event.to.slice(0, 3).join(", ")}${event.to.length > 3 ? ", …" : ""}`,
    `from ${event.publisher}`,
    event.tenant !== "default" && `tenant ${event.tenant}`,
  ];
  return h("a", { class: "entry", href: `#/event/${event.id}`, "data-key": event.id },
    h("div", {},
      h("b", {}, titleOf(event)),
      h("p", { class: "quiet" }, time(event.created_at), " · ", facts.filter(Boolean).join(" · "))),
    h("div", { class: "pills" },
      counts.length ? counts.map(([status, count]) => pill(status, count)) : pill("no deliveries")));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = `#/history?${withoutBlanks(Object.fromEntries(new FormData(form)))}`;
});
form.elements.status.addEventListener("change", () => form.requestSubmit());
