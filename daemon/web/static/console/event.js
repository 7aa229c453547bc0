// One event, with what became of it for each person.

import { byId, h, show } from "../lib/dom.js";
import { button } from "./actions.js";
import { cancelEvents } from "./cancel.js";
import { api, nullIfMissing } from "./client.js";
import { deliveryTimeline } from "./delivery.js";
import { escalation, summary } from "./event-summary.js";
import { titleOf } from "./format.js";
import { lastSearch } from "./history.js";
import { countPills, empty, pager, personLink, pill } from "./parts.js";
import { reasons } from "./person-event.js";

const PAGE = 100;

export async function event({ id, query: { recipient, status, after } }) {
  const path = `v1/events/${encodeURIComponent(id)}`;
  const [found, page, forPerson] = await Promise.all([
    api.get(path, { limit: 1 }).catch(nullIfMissing),
    api.get(`${path}/deliveries`, { recipient, status, after, limit: PAGE }).catch(nullIfMissing),
    recipient && api.get(`${path}/recipients/${encodeURIComponent(recipient)}`).catch(nullIfMissing),
  ]);

  return () => {
    byId("event-back").href = lastSearch;
    show(byId("event-title"), h("span", {}, found ? titleOf(found) : "No such event"));
    byId("event-deliveries").hidden = !found;
    show(byId("event-state"), found && state(found));
    show(byId("event-summary"), found
      ? [summary(found), found.escalation.length > 0 && escalation(found.escalation)]
      : h("p", { class: "card quiet" }, "It may have passed retention.history."));
    if (!found) return;
    const byPerson = Map.groupBy(page?.items ?? [], (delivery) => delivery.recipient);
    const hasBareAddress = [found, ...found.escalation].some(({ to }) => to?.some((each) => each.email));
    const withoutPerson = hasBareAddress ? "Addresses without a person" : "The channels’ own addresses";
    show(byId("deliveries"),
      found.expanding && h("p", { class: "card quiet" }, "Its audience is still being worked through."),
      [...byPerson].map(([person, deliveries]) => h("article", { class: "card" },
        h("h3", {}, person ? personLink(person, found.tenant) : withoutPerson),
        deliveries.map((delivery) => deliveryTimeline(delivery, found, page.texts)))),
      !byPerson.size && h("div", { class: "card" }, whyNone(found, forPerson, { recipient, status })),
      pager(page?.next_cursor, { parameter: "after", first: "First", next: `Next ${PAGE}` }));
  };
}

function state(event) {
  const canStop = event.expanding || event.escalation.some((step) => step.state === "waiting")
    || ["held", "queued", "sending"].some((status) => event.counts[status]);
  const cancel = () => cancelEvents(api, { ids: [event.id] }, `“${titleOf(event)}”`);
  return [
    countPills(event.counts),
    event.cancelled && !event.counts.cancelled && pill("cancelled"),
    canStop && button("Cancel…", `${event.id}/cancel`, cancel),
  ];
}

function whyNone(event, forPerson, { recipient, status }) {
  if (forPerson?.why_not.length) {
    return [h("h3", {}, "Why ", personLink(forPerson.recipient, event.tenant), " got nothing"), reasons(forPerson.why_not)];
  }
  if (recipient && !forPerson) return empty("No such person", "Give a whole id, name or address.");
  if (recipient || status) return empty("No delivery matches", "Try fewer filters.");
  return empty("No deliveries", "No route or audience led to anyone. Name a person above to see why.");
}
