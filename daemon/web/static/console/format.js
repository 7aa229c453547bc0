// Numbers, times and codes in words.

import { h } from "../lib/dom.js";
import { DEFAULT_TENANT } from "./client.js";

export const inWords = (code) => code.replaceAll("_", " ");
export const number = (value) => value.toLocaleString("en");
export const sum = (counts) => counts.reduce((total, count) => total + count, 0);
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const tenantNote = (tenant) => tenant && tenant !== DEFAULT_TENANT && `tenant ${tenant}`;

export function titleOf(event) {
  if (event.sensitive) return "Content withheld";
  return event.sent_title || event.title || event.body?.slice(0, 200)
    || event.attachments?.[0]?.name || event.type || "Untitled";
}

/** Returns the first names and bare addresses of an audience. */
export function audience(to, most = Infinity) {
  const describe = ({ email, language }) => (language ? `${email} (${language})` : email);
  const shown = to.slice(0, most).map((each) => (typeof each === "string" ? each : describe(each)));
  return shown.join(", ") + (to.length > most ? ", …" : "");
}

/** Returns the texts and elements that are given, with dots between them. */
export function dotted(...parts) {
  return parts.filter(Boolean).flatMap((part, index) => (index ? [" · ", part] : [part]));
}

const MOMENT = new Intl.DateTimeFormat("en-GB", {
  day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", second: "2-digit",
});
const TIME_OF_DAY = new Intl.DateTimeFormat("en-GB", { timeStyle: "short" });

export const time = (moment) => h("time", { datetime: moment, title: moment }, MOMENT.format(new Date(moment)));
export const timeOfDay = (moment) => TIME_OF_DAY.format(new Date(moment));

export function span(seconds) {
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  const [unit, length] = units.find(([, length]) => seconds >= length) ?? ["ms", 0.001];
  return `${Math.round(seconds / length)} ${unit}`;
}
