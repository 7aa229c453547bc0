// One delivery, with its timeline.

import { h } from "../lib/dom.js";
import { button } from "./actions.js";
import { discardOne, replay } from "./dead-actions.js";
import { capitalized, dotted, inWords, span, time } from "./format.js";
import { disclosure, pill, toneOf } from "./parts.js";

// The API lists these among the attempts, but they are news of an earlier one.
const REPORTS = ["bounced", "delayed"];

export function deliveryTimeline(delivery, event, texts) {
  const { channel, address, status, attempts, replays, discarded } = delivery;
  const id = delivery.digest ?? delivery.id;
  const isDeadLetter = ["dead", "dropped"].includes(status) && !discarded;
  const wasNeverTried = status === "skipped" && !attempts.length && !replays.length && !delivery.step;
  return h("div", { class: "delivery", "data-channel": channel },
    h("header", {},
      h("p", {}, h("b", {}, channel), address && h("span", { class: "quiet" }, ` ${address}`),
        wasNeverTried && h("span", { class: "hint" }, why(delivery))),
      h("div", { class: "buttons" },
        pill(status),
        discarded && pill("discarded"),
        isDeadLetter && [
          button("Replay", `${delivery.id}/replay`, () => replay({ ids: [id] })),
          button("Discard…", `${delivery.id}/discard`, () => discardOne(id))])),
    !wasNeverTried && timeline(delivery, event),
    sentText(delivery, texts));
}

function why({ explanation, release_at, digest, fallback_from, moved_from, detail, attempts }) {
  return [
    explanation,
    release_at && [", until ", time(release_at)],
    digest && ", as part of a digest",
    fallback_from && `, as the fallback from ${fallback_from}`,
    moved_from && `, moved from ${moved_from}`,
    detail && detail !== attempts.at(-1)?.detail && ` · ${detail}`,
  ];
}

const line = (moment, state, ...text) =>
  h("li", { class: toneOf(state) }, moment ? time(moment) : h("span", {}, "Now"), h("div", {}, text));

function timeline(delivery, event) {
  const { step, status, finished_at } = delivery;
  return h("ol", { class: "timeline" },
    line(event.created_at, null, "The event was accepted"),
    step > 0 && line(event.escalation[step - 1].due_at, null, `Escalation step ${step} was due`),
    attemptsAndReplays(delivery),
    line(finished_at, status, h("b", {}, status), ": ", why(delivery)));
}

function attemptsAndReplays({ attempts, replays }) {
  let count = 0;
  const tried = attempts.map(({ at, seconds, outcome, detail, hint }) => {
    const [title, note] = REPORTS.includes(outcome)
      ? [capitalized(outcome), ", as reported later"]
      : [`Attempt ${++count}: ${inWords(outcome)}`, ` after ${span(seconds)}`];
    const lines = line(at, outcome, h("b", {}, title), dotted(note, detail), hint && h("span", { class: "hint" }, hint));
    return { at, lines };
  });
  const replayed = replays.map(({ died_at, explanation, detail, at, by }) => ({
    at: died_at,
    lines: [
      line(died_at, "dead", h("b", {}, "Dead"), ": ", dotted(explanation, detail)),
      line(at, null, h("b", {}, "Replayed"), by && ` by ${by}`),
    ],
  }));
  return [...tried, ...replayed].sort((a, b) => new Date(a.at) - new Date(b.at)).map(({ lines }) => lines);
}

function sentText({ id, text: textId, language, provider_id }, texts) {
  const text = texts.find((each) => each.id === textId);
  return text && disclosure(`${id}/text`, dotted("As it went out", language, provider_id),
    h("pre", {}, [text.title, text.body, text.link].filter(Boolean).join("\n\n")));
}
