// One channel's card.

import { h } from "../lib/dom.js";
import { button } from "./actions.js";
import { bars, peakOf } from "./bars.js";
import { testButton } from "./channel-test.js";
import { api } from "./client.js";
import { number, span, sum, time } from "./format.js";
import { facts, figure, pill, toneOf } from "./parts.js";
import { href } from "./route.js";

const STATE_WORDS = { ok: "healthy", untried: "not_tried_yet" };
const BREAKER_WORDS = { open: "failing", half_open: "being probed" };

/** The card's contents. */
export function channelCard(channel) {
  const { id, name, type, paused, breaker, queued, dead, health } = channel;
  const troubled = Object.entries(channel.services).filter(([, state]) => state !== "closed");
  const errorIsCause = channel.last_error && health.cause?.includes(channel.last_error);
  return [
    h("header", {},
      h("div", {}, h("h2", {}, name), facts(name !== id && id, type, `breaker ${breaker.replace("_", "-")}`)),
      paused && health.state !== "paused" && pill("paused"),
      pill(STATE_WORDS[health.state] ?? health.state)),
    h("dl", {},
      figure("Queued", number(queued)),
      figure("Oldest", queued ? span(Math.max(1, channel.oldest_seconds)) : "–"),
      figure("Held", number(channel.held)),
      figure("Sent", number(channel.sent)),
      figure("Dead", dead ? h("a", { class: "bad", href: href("dead", { channel: id }) }, number(dead)) : "0")),
    lastHour(channel),
    health.cause && h("p", { class: `cause-box ${toneOf(health.state) ?? ""}` }, health.cause),
    troubled.map(([service, state]) => facts(`${service} is ${BREAKER_WORDS[state]}`)),
    channel.last_error
      ? facts(["Last error", channel.last_error_at && [" at ", time(channel.last_error_at)],
        !errorIsCause && `: ${channel.last_error}`])
      : channel.last_sent_at && facts(["Last sent at ", time(channel.last_sent_at)]),
    controls(channel),
  ];
}

function lastHour({ recent_sent, recent_failed }) {
  const slots = recent_sent.map((sent, minute) => {
    const [failed, age] = [recent_failed[minute], recent_sent.length - 1 - minute];
    return { sent, failed, title: `${age ? `${age} min ago` : "This minute"}: ${number(sent)} sent, ${number(failed)} failed` };
  });
  const [sent, failed] = [`${number(sum(recent_sent))} sent`, `${number(sum(recent_failed))} failed`];
  const peak = peakOf(slots, ["sent", "failed"]);
  return h("figure", {},
    bars(slots, ["sent", "failed"], `In the last hour: ${sent}, ${failed}`),
    h("figcaption", { class: "legend" },
      h("span", { class: "key sent" }, sent), h("span", { class: "key failed" }, failed),
      h("span", { class: "scale" }, peak ? `last hour, peak ${number(peak)}/min` : "last hour")));
}

function controls(channel) {
  const { id, name, paused, breaker, health, backlog } = channel;
  const command = (verb, done) => async () => {
    await api.post(`v1/channels/${encodeURIComponent(id)}/${verb}`);
    return `${name} ${done}`;
  };
  const canReset = breaker !== "closed" || backlog?.state === "earlier_settings"
    || (channel.queued > 0 && ["failing", "waiting"].includes(health.state));
  return h("div", { class: "buttons" },
    !channel.is_removed && testButton(channel),
    paused
      ? button("Resume", `${id}/pause`, command("resume", "is no longer paused"))
      : button("Pause", `${id}/pause`, command("pause", "is paused; its queue still fills")),
    canReset && button("Reset", `${id}/reset`, command("reset", "will try again now")),
    h("a", { href: href("history", { channel: id }) }, "History"));
}
