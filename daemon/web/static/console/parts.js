// What the console's views share.

import { Api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { toast } from "../lib/toast.js";

export const api = new Api({ onSignedOut: () => location.reload() });

const TONES = {
  good: ["sent", "healthy", "ok"],
  bad: ["dead", "dropped", "failing", "failed", "rejected", "channel_fault", "address_gone"],
  warn: ["queued", "sending", "paused", "probing", "draining", "try_later", "throttled", "interrupted"],
};

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state));
export const inWords = (code) => code.replaceAll("_", " ");
export const number = (value) => value.toLocaleString("en");

export function pill(state, count) {
  const text = count === undefined ? inWords(state) : `${number(count)} ${inWords(state)}`;
  return h("span", { class: `pill ${toneOf(state) ?? ""}` }, text);
}

export function time(moment) {
  const text = new Date(moment).toLocaleString("en-GB", {
    day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", second: "2-digit",
  });
  return h("time", { datetime: moment, title: moment }, text);
}

export function span(seconds) {
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  const [unit, length] = units.find(([, length]) => seconds >= length) ?? ["ms", 0.001];
  return `${Math.round(seconds / length)} ${unit}`;
}

export function figure(name, value, tone) {
  return h("div", {}, h("dt", {}, name), h("dd", { class: tone }, value));
}

export function empty(title, help) {
  return h("div", { class: "empty" }, h("b", {}, title), h("p", { class: "quiet" }, help));
}

/** A click handler. What `work` returns, or why it failed, is shown, and the view is drawn again. */
export function action(work) {
  return async ({ currentTarget: control }) => {
    // Not `disabled`, which would take the keyboard's focus away.
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      const outcome = await work();
      if (outcome) toast(outcome);
    } catch (error) {
      toast(`That did not work: ${error.message}`);
    }
    control.ariaBusy = null;
    dispatchEvent(new Event("stale"));
  };
}

export async function replay(selection) {
  const { replayed, left, skipped } = await api.post("v1/dead-letters/replay", selection);
  const rest = left ? `; ${number(left)} left: the queue is full, or the channel or device is gone` : "";
  const unwanted = skipped ? `; ${number(skipped)} skipped: they may no longer go to their person` : "";
  return `${number(replayed)} replayed${unwanted}${rest}`;
}

/** The links under a list that is paged through `before` in the address. */
export function pager(view, query, cursor) {
  const link = (before, label) => {
    const target = new URLSearchParams(query);
    if (before) target.set("before", before);
    else target.delete("before");
    return h("a", { href: `#/${view}?${target}` }, label);
  };
  const links = [query.has("before") && link(null, "Newest"), cursor && link(cursor, "Older")];
  return links.some(Boolean) && h("div", { class: "pager" }, links);
}
