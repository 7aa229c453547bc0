// One person: their settings, their addresses, and what they were lately sent.

import { byId, h, show } from "../lib/dom.js";
import { testButton } from "./channel-test.js";
import { inTenant, nullIfMissing } from "./client.js";
import { tenantNote, time } from "./format.js";
import { empty, entry, facts, figures, pager, pill } from "./parts.js";
import { personEventRow } from "./person-event.js";
import { href } from "./route.js";

const PROBLEMS = {
  address_off: "The provider says that the address is gone or blocked. A successful test switches it on again.",
  invalid_address: "The channel cannot use this address. Correct it.",
  rejected: "The last message was refused.",
};

export async function person({ id, query: { tenant, all, before } }) {
  const [client, path] = [inTenant(tenant), `v1/recipients/${encodeURIComponent(id)}`];
  const loaded = await Promise.all([
    client.get(path),
    client.get(`${path}/preferences`),
    client.get(`${path}/channels`),
    client.get(`${path}/events`, { all, before, limit: 20 }),
  ]).catch(nullIfMissing);
  const [found, preferences, channels, events] = loaded ?? [];

  return () => {
    show(byId("person-name"), h("span", {}, found ? found.name ?? found.id : "No such person"));
    byId("person-details").hidden = !found;
    if (!found) return;
    show(byId("profile"), profile(found, preferences));
    show(byId("addresses"), channels.items.length
      ? channels.items.map((channel) => addressRow(channel, found))
      : empty("No channels", "They get notifications only in their inbox."));
    const scope = (label, value) => h("a", {
      href: href("person", { tenant, all: value }, id), "data-key": `scope/${label}`,
      "aria-current": Boolean(all) === Boolean(value) && "true",
    }, label);
    show(byId("person-scope"), scope("Meant for them", null), scope("All events", true));
    show(byId("person-events"),
      events.items.length
        ? events.items.map(personEventRow)
        : empty("Nothing in history", !all && "“All events” says why each one left them out."),
      pager(events.next_cursor));
  };
}

function profile(person, preferences) {
  const turnedOff = Object.entries(preferences).flatMap(([types, choice]) => (typeof choice === "object"
    ? Object.keys(choice).filter((channel) => choice[channel] === false).map((channel) => `${types} by ${channel}`)
    : choice === false ? [types] : []));
  const attributes = Object.entries(person.attributes);
  return figures({
    Id: person.id,
    Tenant: tenantNote(person.tenant) && person.tenant,
    State: !person.active && pill("inactive"),
    Source: person.from_config ? "the config" : "the API",
    Groups: person.groups.join(", "),
    Language: person.language,
    "Time zone": person.timezone,
    "Quiet hours": person.quiet_hours,
    "Paused until": person.paused_until && time(person.paused_until),
    "Daily digest": person.daily_digest.length > 0 && `${person.daily_digest.join(", ")} at ${person.digest_time}`,
    "Turned off": turnedOff.join(", "),
    Attributes: attributes.length > 0 && attributes.map(([name, value]) => h("div", {}, `${name}: ${JSON.stringify(value)}`)),
  });
}

function addressRow(channel, { id, tenant }) {
  const { name, address, reachable, to_devices, problem, problem_since, problem_detail, standby_for } = channel;
  const devices = reachable ? "Their browsers" : "No browser has turned it on";
  return entry([
    h("b", {}, name || channel.id),
    facts(to_devices ? devices : address ?? "No address", standby_for && `stands by for ${standby_for}`),
    problem && h("p", { class: "cause" }, PROBLEMS[problem]),
    problem && facts(problem_since && ["Since ", time(problem_since)], problem_detail),
  ],
  problem && pill("not_working"),
  (reachable || Boolean(address)) && testButton({ id: channel.id, name: name || channel.id }, { to: id, tenant }));
}
