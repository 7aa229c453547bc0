// The cards that say what an event is, and how it escalates.

import { root } from "../lib/api.js";
import { formatSize, h } from "../lib/dom.js";
import { audience, inWords, time } from "./format.js";
import { figures } from "./parts.js";

export function summary(event) {
  const values = {
    Id: event.id,
    Accepted: time(event.created_at),
    Type: event.type,
    Priority: event.immediate ? `${event.priority}, immediate` : event.priority,
    Publisher: event.publisher,
    Tenant: event.tenant,
    To: event.to && audience(event.to, 20),
    Actor: event.actor,
    Subject: event.subject && `${event.subject.type} ${event.subject.id}`,
    Link: event.url,
    Attachments: event.attachments.length > 0 && h("span", {}, event.attachments.map(({ name, size, path }) =>
      h("div", {}, h("a", { href: new URL(path, root).href }, name), ` ${formatSize(size)}`))),
    Buttons: event.actions.map((each) => each.label).join(", "),
    Question: event.question && (event.question.answer
      ? h("span", {}, `${event.question.by ?? "someone"} answered ${event.question.answer} by ${event.question.channel}, `, time(event.question.at))
      : event.question.state),
    Scheduled: event.send_at && time(event.send_at),
    Acknowledged: event.acknowledged_at
      && h("span", {}, time(event.acknowledged_at), ` by ${event.acknowledged_by ?? "someone"}`),
    Note: event.note && inWords(event.note),
  };
  return h("div", { class: "card" },
    figures(values),
    event.sensitive && h("p", { class: "quiet" }, "This event is sensitive, so its text, link and payload are withheld."),
    event.body && h("pre", {}, event.body),
    Object.keys(event.payload).length > 0 && h("pre", {}, JSON.stringify(event.payload, null, 2)));
}

export function escalation(steps) {
  const line = ({ step, due_at, to, channels, if_unread, state }) => h("li", {},
    time(due_at),
    h("div", {}, h("b", {}, `Step ${step}: ${inWords(state)}`),
      ` · to ${audience(to) || "the channels’ own addresses"} over ${channels?.join(", ") ?? "every channel"}`,
      if_unread ? ", if they have not read it" : ", if nobody has acknowledged it"));
  return h("article", { class: "card" },
    h("header", {}, h("h2", {}, "Escalation")),
    h("ol", { class: "timeline" }, steps.map(line)));
}
