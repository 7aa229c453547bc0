// One channel's card.

import { h } from "../lib/dom.js";
import { action, api, figure, number, pill, span } from "./parts.js";
import { plot } from "./plot.js";
import { openChannelTest } from "./channel-test.js";

const BREAKER = { closed: "healthy", open: "failing", half_open: "probing" };

function stateOf({ enabled, breaker, backlog, cannot_start, is_removed }) {
  if (cannot_start) return "failing";
  if (enabled) return BREAKER[breaker];
  return backlog?.state === "draining" ? "draining" : is_removed ? "removed" : "disabled";
}

/** The card's contents. */
export function channelCard(channel) {
  const { id, name, type, paused, breaker, queued, dead } = channel;
  const path = `v1/channels/${encodeURIComponent(id)}`;
  const button = (label, key, onclick) => h("button", { "data-key": `${id}/${key}`, onclick }, label);
  const command = (verb, done) => action(async () => {
    await api.post(`${path}/${verb}`);
    return `${name} ${done}`;
  });
  const troubled = Object.entries(channel.services).filter(([, state]) => state !== "closed");
  const kind = [name !== id && id, type, `breaker ${breaker.replace("_", "-")}`];

  return [
    h("header", {},
      h("div", {}, h("h2", {}, name), h("p", { class: "quiet" }, kind.filter(Boolean).join(" · "))),
      paused && pill("paused"),
      !(paused && breaker === "closed") && pill(stateOf(channel))),
    h("dl", {},
      figure("Queued", number(queued)),
      figure("Oldest", queued ? span(Math.max(1, channel.oldest_seconds)) : "–"),
      figure("Held", number(channel.held)),
      figure("Sent", number(channel.sent)),
      figure("Dead", dead
        ? h("a", { class: "bad", href: `#/dead?${new URLSearchParams({ channel: id })}` }, number(dead))
        : "0")),
    plot(channel.recent_sent, channel.recent_failed),
    troubled.map(([service, state]) => h("p", { class: "quiet" }, `${service} is ${BREAKER[state]}`)),
    channel.cannot_start && h("p", { class: "notice" }, channel.cannot_start),
    channel.backlog && channel.backlog.state !== "paused" && h("p", { class: "notice" }, channel.backlog.advice),
    channel.last_error && h("p", { class: breaker === "closed" ? "quiet" : "notice" },
      `Last error: ${channel.last_error}`),
    h("div", { class: "buttons" },
      button("Test", "test", () => openChannelTest(name, path)),
      paused
        ? button("Resume", "pause", command("resume", "is sending again"))
        : button("Pause", "pause", command("pause", "is paused; its queue still fills")),
      (breaker !== "closed" || channel.backlog?.state === "earlier_settings")
        && button("Reset", "reset", command("reset", "will try again now")),
      h("a", { href: `#/history?${new URLSearchParams({ channel: id })}` }, "History")),
  ];
}
