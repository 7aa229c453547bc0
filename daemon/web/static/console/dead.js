// Dead letters, and replaying them.

import { byId, h, show } from "../lib/dom.js";
import { titleOf } from "./history.js";
import { action, api, empty, pager, pill, replay, time } from "./parts.js";

let channel = null;

export async function dead({ query }) {
  const page = await api.get("v1/dead-letters", Object.fromEntries(query));
  return () => {
    channel = query.get("channel");
    byId("dead-about").textContent = `Deliveries that were given up or dropped${channel ? ` on ${channel}` : ""}.`;
    byId("replay-all").disabled = !page.items.length;
    show(byId("letters"),
      page.items.length
        ? page.items.map(entry)
        : empty("No dead letters", "What cannot be delivered waits here, to be replayed."),
      pager("dead", query, page.next_cursor));
  };
}

function entry(letter) {
  const who = letter.recipient ?? letter.address;
  return h("div", { class: "entry" },
    h("div", {},
      h("a", { href: `#/event/${letter.event_id}` }, h("b", {}, titleOf(letter))),
      h("p", { class: "quiet" },
        letter.finished_at && [time(letter.finished_at), " · "], letter.channel, who && ` to ${who}`),
      h("p", { class: "cause" }, [letter.explanation, letter.detail].filter(Boolean).join(": "))),
    letter.status === "dropped" && pill(letter.status),
    h("button", { "data-key": letter.id, onclick: action(() => replay({ ids: [letter.id] })) }, "Replay"));
}

byId("replay-all").addEventListener("click", action(() =>
  confirm(`Send every dead letter${channel ? ` of ${channel}` : ""} again?`) &&
    replay(channel ? { channel } : { all: true })));
