// What one event did for one person: on each channel what happened, or why nothing did.

import { h } from "../lib/dom.js";
import { dotted, time, titleOf } from "./format.js";
import { eventLink, facts, pill } from "./parts.js";

export const reasons = (sentences) => sentences.map((sentence) => h("p", { class: "reason" }, sentence));

export function personEventRow(event) {
  const { event_id, recipient, deliveries, why_not } = event;
  return h("div", { class: "entry split" },
    h("div", {},
      eventLink(event_id, titleOf(event), { recipient }),
      facts(time(event.created_at), event.type !== titleOf(event) && event.type)),
    h("div", { class: "outcomes" },
      deliveries.map(outcome),
      !deliveries.length && [h("div", {}, pill("left_out")), h("div", {}, reasons(why_not))]));
}

function outcome({ channel, status, explanation, detail, release_at }) {
  return [
    h("div", {}, pill(status)),
    h("p", {}, h("b", {}, channel), ": ", dotted([explanation, release_at && [", until ", time(release_at)]], detail)),
  ];
}
