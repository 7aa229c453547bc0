// Searching for a person.

import { byId, h, show } from "../lib/dom.js";
import { inTenant } from "./client.js";
import { empty, facts, pager, pill } from "./parts.js";
import { href } from "./route.js";

export async function people({ query }) {
  const { q, tenant, before } = query;
  byId("person-back").href = href("people", query);
  const page = await inTenant(tenant).get("v1/recipients", { q, before });
  const nothing = q
    ? empty("Nobody matches", `This searches the tenant “${tenant || "default"}”. Try a part of an id, a name or an address.`)
    : empty("No people yet", "They come from the config, the API and the command line.");
  return () => show(byId("people-found"),
    page.items.length ? page.items.map(row) : nothing,
    pager(page.next_cursor, { first: "First", next: "Next" }));
}

function row({ id, tenant, name, addresses, active }) {
  return h("a", { class: "entry", href: href("person", { tenant }, id), "data-key": `person/${id}` },
    h("div", {}, h("b", {}, name ?? id), facts(name && id, ...Object.values(addresses))),
    !active && pill("inactive"));
}
