// The chart of what was sent, failed and waited over the last day, and the same as a table.

import { byId, h, show } from "../lib/dom.js";
import { bars, peakOf } from "./bars.js";
import { api } from "./client.js";
import { counted, number, span, sum, timeOfDay } from "./format.js";
import { disclosure } from "./parts.js";
import { refreshAll } from "./polling.js";

const KINDS = ["sent", "failed", "waiting"];
const SLOTS_PER_TICK = 12;
const choice = byId("activity-channel");

export async function loadActivity() {
  const { slots, slot_seconds } = await api.get("v1/activity", { channel: choice.value });
  return (channels) => {
    show(choice, h("option", { value: "" }, "All channels"),
      channels.map(({ id, name }) => h("option", { value: id }, name)));
    show(byId("activity"), chart(slots, span(slot_seconds)), disclosure("activity", "As a table", table(slots)));
  };
}

function chart(counts, length) {
  const slots = counts.map((slot) => ({
    ...slot, title: `${timeOfDay(slot.at)}: ${KINDS.map((kind) => `${number(slot[kind])} ${kind}`).join(", ")}`,
  }));
  const total = (kind) => sum(slots.map((slot) => slot[kind]));
  const [sent, failed] = [`${number(total("sent"))} sent`, counted(total("failed"), "failed attempt")];
  const longestQueue = peakOf(slots, ["waiting"]);
  const waiting = longestQueue ? `at most ${number(longestQueue)} waiting` : "0 waiting";
  const peak = peakOf(slots, ["sent", "failed"]);
  const ticks = slots.filter((_, index) => index % SLOTS_PER_TICK === 0);

  // Two scales, since a long queue would flatten all else.
  return h("figure", { class: "day" },
    h("p", { class: "legend" },
      h("span", { class: "key sent" }, sent), h("span", { class: "key failed" }, failed),
      peak > 0 && h("span", { class: "scale" }, `peak ${number(peak)} in ${length}`)),
    bars(slots, ["sent", "failed"], `In the last day: ${sent}, ${failed}`),
    h("p", { class: "legend" }, h("span", { class: "key waiting" }, waiting)),
    bars(slots, ["waiting"], `In the last day: ${waiting}`),
    h("p", { class: "legend ticks", "aria-hidden": "true" }, ticks.map(({ at }) => h("span", {}, timeOfDay(at)))));
}

function table(slots) {
  const active = slots.filter((slot) => KINDS.some((kind) => slot[kind])).reverse();
  if (!active.length) return h("p", { class: "quiet" }, "Nothing was sent, failed or waited.");
  return h("table", {},
    h("caption", { class: "quiet" }, "Newest first. Times without activity are left out."),
    h("thead", {}, h("tr", {},
      ["From", "Sent", "Failed attempts", "Longest queue"].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, active.map((slot) => h("tr", {},
      h("th", { scope: "row" }, timeOfDay(slot.at)), KINDS.map((kind) => h("td", {}, number(slot[kind])))))));
}

choice.addEventListener("change", refreshAll);
