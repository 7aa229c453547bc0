// The address after the `#`, which names the view and holds its search.

import { withoutBlanks } from "../lib/api.js";
import { offerTenants } from "./client.js";

/** Reads `#/name/id?query`. */
export function currentRoute() {
  const [path, ...search] = location.hash.split("?");
  const [, name, id = ""] = path.split("/");
  const query = Object.fromEntries(new URLSearchParams(search.join("?")));
  // Unlike decodeURIComponent, this does not throw on a mistyped address.
  return { name, id: new URLSearchParams(`id=${id}`).get("id"), query };
}

/** Returns the address of a view. Values that are null are left out, and empty ones are kept. */
export function href(name, query = {}, id = "") {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value != null)));
  return `#/${name}${id && `/${encodeURIComponent(id)}`}${search && `?${search}`}`;
}

/** Returns the fields that are filled in, without outer spaces. */
export function valuesOf(form) {
  const trimmed = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
  return Object.fromEntries(withoutBlanks(Object.fromEntries(trimmed)));
}

export function fillSearch(form, query) {
  for (const field of form.querySelectorAll("[name]")) {
    field.value = query[field.name] ?? "";
    if (query[field.name]) field.closest("details")?.setAttribute("open", "");
  }
  if (form.elements.tenant) offerTenants(form, query.tenant);
}

/** Has a search form put its values into the address. */
export function bindSearch(form) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const { name, id } = currentRoute();
    const address = href(name, valuesOf(form), id);
    // Filters within one event add no step for Back, which then still leads to the search.
    if (id) location.replace(address);
    else location.assign(address);
  });
  form.addEventListener("change", ({ target }) => target.matches("select") && form.requestSubmit());
}
