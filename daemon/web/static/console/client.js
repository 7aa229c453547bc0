// The console's connection to the daemon, and the choice of tenant.

import { Api } from "../lib/api.js";
import { h, show } from "../lib/dom.js";

// Longer than a channel's test or a search of all history takes. `status.js` notices silence sooner.
const TIMEOUT_MS = 30_000;
export const DEFAULT_TENANT = "default";

export const api = new Api({ person: "console", timeoutMs: TIMEOUT_MS, onSignedOut: () => location.reload() });

/** Returns a client for one tenant. Without one, lists cover all tenants. */
export function inTenant(tenant) {
  if (!tenant) return api;
  // A header takes bytes, which the daemon reads as UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(tenant));
  return api.with({ headers: { "Tidings-Tenant": bytes } });
}

/** A `catch` handler that turns a 404 into null. */
export function nullIfMissing(error) {
  if (error.status !== 404) throw error;
  return null;
}

/** Fills the form's choice of tenant, which shows only if there is more than one. */
export async function offerTenants(form, chosen) {
  const select = form.elements.tenant;
  const choose = (labels) => {
    const all = select.dataset.all && h("option", { value: "" }, select.dataset.all);
    show(select, all, [...labels].map(([id, label]) => h("option", { value: id }, label)));
    select.value = chosen || (all ? "" : DEFAULT_TENANT);
  };
  const labels = new Map([DEFAULT_TENANT, chosen].filter(Boolean).map((id) => [id, id]));
  // At once too, so that the form is right even if it is sent before the list comes.
  choose(labels);
  const { items } = await api.get("v1/tenants").catch(() => ({ items: [] }));
  for (const { id, name } of items) labels.set(id, name && name !== id ? `${id} (${name})` : id);
  chosen = select.value;
  choose(labels);
  select.closest("label").hidden = labels.size < 2;
}
