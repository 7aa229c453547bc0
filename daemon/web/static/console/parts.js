// The small pieces that the console's views are made of.

import { h } from "../lib/dom.js";
import { dotted, inWords, number } from "./format.js";
import { currentRoute, href } from "./route.js";

const TONES = {
  good: ["sent", "healthy", "ok", "up"],
  bad: [
    "dead", "dropped", "failing", "failed", "rejected", "channel_fault", "address_gone", "cannot_start",
    "timeout", "firing", "late", "not_working", "bounced",
  ],
  warn: [
    "queued", "sending", "paused", "probing", "draining", "try_later", "throttled", "interrupted",
    "waiting", "warning", "removed", "flapping", "delayed",
  ],
};

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state));

export function pill(state, count) {
  const text = count === undefined ? inWords(state) : `${number(count)} ${inWords(state)}`;
  return h("span", { class: `pill ${toneOf(state) ?? ""}` }, text);
}

export const countPills = (counts) =>
  Object.entries(counts).filter(([, count]) => count).map(([state, count]) => pill(state, count));

export function figure(name, value, tone) {
  return h("div", {}, h("dt", {}, name), h("dd", { class: tone }, value));
}

/** A list of the named values that are set. */
export function figures(values) {
  return h("dl", { class: "figures" },
    Object.entries(values).map(([name, value]) => (value ? figure(name, value) : null)));
}

export const facts = (...parts) => h("p", { class: "quiet" }, dotted(...parts));

/** A row of a list: its text, and what stands beside that. */
export function entry(text, ...beside) {
  return h("div", { class: "entry" }, h("div", {}, text), h("div", { class: "buttons" }, beside));
}

export function empty(title, help) {
  return h("div", { class: "empty" }, h("b", {}, title), h("p", { class: "quiet" }, help));
}

export const eventLink = (id, title, query) => h("a", { href: href("event", query, id) }, h("b", {}, title));
export const personLink = (id, tenant, label = id) => h("a", { href: href("person", { tenant }, id) }, label);

const opened = new Set();

/** A `<details>` that stays open when its view is drawn again. */
export function disclosure(key, label, ...content) {
  const ontoggle = ({ target }) => (target.open ? opened.add(key) : opened.delete(key));
  return h("details", { open: opened.has(key), ontoggle }, h("summary", { "data-key": key }, label), content);
}

/** The links under a list whose page is named by `parameter` in the address. */
export function pager(cursor, { parameter = "before", first = "Newest", next = "Older" } = {}) {
  const { name, id, query } = currentRoute();
  const link = (value, label) =>
    h("a", { href: href(name, { ...query, [parameter]: value }, id), "data-key": `pager/${label}` }, label);
  const links = [query[parameter] && link(null, first), cursor && link(cursor, next)].filter(Boolean);
  return links.length > 0 && h("div", { class: "pager" }, links);
}
