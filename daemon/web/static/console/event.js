// One event, with the timeline of each delivery.

import { root } from "../lib/api.js";
import { byId, formatSize, h, show } from "../lib/dom.js";
import { titleOf } from "./history.js";
import { action, api, empty, figure, inWords, number, pill, replay, span, time, toneOf } from "./parts.js";

const PAGE = 100;

export async function event({ id, query }) {
  const path = `v1/events/${encodeURIComponent(id)}`;
  const after = query.get("after");
  const channels = new Map((await api.get("v1/channels")).items.map((each) => [each.id, each]));
  let found, page;
  try {
    found = await api.get(path);
    page = await api.get(`${path}/deliveries`, { after, limit: PAGE });
  } catch (error) {
    if (error.status !== 404) throw error;
    return () => show(byId("event"), empty("No such event", "It may have passed retention.history."));
  }
  const link = (search, label) => h("a", { href: `#/event/${found.id}${search}` }, label);
  const next = page.next_cursor;
  return () => show(byId("event"),
    h("div", { class: "heading" },
      h("div", {}, h("a", { class: "quiet", href: "#/history" }, "← History"), h("h1", {}, titleOf(found))),
      h("div", { class: "pills" }, Object.entries(found.counts).map(([state, n]) => pill(state, n)))),
    summary(found),
    found.escalation.length > 0 && escalation(found.escalation),
    found.expanding && h("p", { class: "card quiet" }, "Its audience is still being worked through."),
    page.items.length
      ? page.items.map((each) => delivery(each, found, channels, page.texts))
      : h("div", { class: "card" }, empty("No deliveries", "No route or audience led to anyone.")),
    (after || next) && h("div", { class: "pager" },
      after && link("", "First"), next && link(`?after=${next}`, `Next ${number(PAGE)}`)));
}

function summary(event) {
  const facts = {
    Id: event.id,
    Type: event.type,
    Priority: event.priority,
    Publisher: event.publisher,
    Tenant: event.tenant,
    To: event.to && event.to.slice(0, 20).join(", ") + (event.to.length > 20 ? ", …" : ""),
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
  return h("div", { class: "card summary" },
    h("dl", {}, Object.entries(facts).map(([name, value]) => value ? figure(name, value) : null)),
    event.body && h("pre", {}, event.body),
    Object.keys(event.payload).length > 0 && h("pre", {}, JSON.stringify(event.payload, null, 2)));
}

function escalation(steps) {
  const line = ({ step, due_at, to, channels, if_unread, state }) => h("li", {},
    time(due_at),
    h("div", {}, h("b", {}, `Step ${step}: ${state}`),
      ` · to ${to.join(", ") || "the channels’ own addresses"} over ${channels?.join(", ") ?? "every channel"}`,
      if_unread ? ", if they have not read it" : ", if nobody has acknowledged it"));
  return h("article", { class: "card" },
    h("header", {}, h("h2", {}, "Escalation")),
    h("ol", { class: "timeline" }, steps.map(line)));
}

/** Returns why a queued or held delivery's channel is not sending, if it is not. */
function blockedBy({ status, channel: id }, channels) {
  if (!["queued", "held"].includes(status) || id === "inbox") return null;
  const channel = channels.get(id);
  if (!channel) return "its channel is not loaded";
  if (channel.paused) return "its channel is paused";
  if (channel.breaker === "closed") return null;
  return ["its channel is failing", channel.last_error].filter(Boolean).join(": ");
}

function sentText({ text: id, language, provider_id }, texts) {
  const text = texts.find((each) => each.id === id);
  const label = ["As it went out", language, provider_id].filter(Boolean).join(" · ");
  return text && h("div", { class: "sent-text" }, h("p", { class: "quiet" }, label),
    h("pre", {}, [text.title, text.body, text.link].filter(Boolean).join("\n\n")));
}

function delivery(each, event, channels, texts) {
  const blocked = blockedBy(each, channels);
  // Without a reason of its own, the explanation says only that it waits.
  const why = [(each.reason || !blocked) && each.explanation, blocked].filter(Boolean).join("; ");
  const step = (moment, state, ...text) => h("li", { class: toneOf(state) },
    moment ? time(moment) : h("span", {}, "Now"), h("div", {}, text));
  const attempt = ({ at, seconds, outcome, detail, hint }, index) => step(at, outcome,
    h("b", {}, `Attempt ${index + 1}: ${inWords(outcome)}`), ` after ${span(seconds)}`,
    detail && ` · ${detail}`, hint && h("span", { class: "hint" }, hint));
  const who = [...new Set([each.recipient, each.address])].filter(Boolean).join(" · ");

  return h("article", { class: "card" },
    h("header", {},
      h("div", {}, h("h2", {}, each.channel), h("p", { class: "quiet" }, who)),
      pill(each.status),
      ["dead", "dropped"].includes(each.status) && h("button", {
        "data-key": each.id, onclick: action(() => replay({ ids: [each.digest ?? each.id] })),
      }, "Replay")),
    h("ol", { class: "timeline" },
      step(event.created_at, null, "The event was accepted"),
      each.step > 0 && step(event.escalation[each.step - 1].due_at, null, `Escalation step ${each.step} was due`),
      each.attempts.map(attempt),
      step(each.finished_at, each.status, h("b", {}, each.status), `: ${why}`,
        each.release_at && [", until ", time(each.release_at)],
        each.digest && ", as part of a digest",
        each.fallback_from && `, as the fallback from ${each.fallback_from}`,
        each.moved_from && `, moved from ${each.moved_from}`,
        each.detail && each.detail !== each.attempts.at(-1)?.detail && ` · ${each.detail}`)),
    sentText(each, texts));
}
