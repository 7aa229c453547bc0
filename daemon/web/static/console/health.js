// The overall state: in a word in the bar, and with causes and advice at the top of the overview.

import { byId, h, show } from "../lib/dom.js";
import { pill, toneOf } from "./parts.js";
import { href } from "./route.js";

const STATES = {
  ok: { word: "healthy", title: "No problems" },
  config: { word: "healthy", title: "Nothing is failing, but the config has warnings" },
  warning: { word: "warning", title: "Something needs attention" },
  failing: { word: "failing", title: "Something is failing" },
  unknown: { word: "unknown", title: "The state is unknown" },
};

export function drawHealth({ health, channels }) {
  const untried = Object.values(channels).filter((each) => each.health.state === "untried");
  const note = untried.length
    ? `Not tried yet: ${untried.map((each) => each.name).join(", ")}. A test shows whether a channel works.`
    : "Nothing is failing or waiting too long.";
  const hasConfigWarnings = health.state === "ok" && health.problems.length > 0;
  draw(hasConfigWarnings ? "config" : health.state, health.problems.length
    ? h("ul", {}, health.problems.map((each) => problem(each, channels)))
    : h("p", {}, note));
}

export function drawUnknownHealth() {
  draw("unknown", h("p", {},
    "The figures below are old. Check your connection, and run ", h("code", {}, "tidings status"), " on the server."));
}

function draw(state, details) {
  const { word, title } = STATES[state];
  show(byId("state"), pill(word));
  byId("health").className = `card ${toneOf(state) ?? ""}`;
  show(byId("health"), h("h2", {}, title), details);
}

function problem({ severity, kind, channel, cause, advice }, channels) {
  const subject = channel && (channels[channel]?.name ?? channel);
  return h("li", {},
    pill(severity),
    h("div", {},
      h("p", {}, subject && h("b", {}, `${subject}: `), cause),
      h("p", { class: "quiet" }, advice, " ",
        kind === "dead_letters" && h("a", { href: href("dead", { channel }) }, "Open the list"))));
}
