// The view of dead letters, grouped by cause.

import { byId, h, show } from "../lib/dom.js";
import { button } from "./actions.js";
import { api } from "./client.js";
import { discard, letters, replayMany } from "./dead-actions.js";
import { drawLetters } from "./dead-list.js";
import { capitalized, number, sum, time } from "./format.js";
import { entry, facts } from "./parts.js";
import { href } from "./route.js";

export async function dead({ query }) {
  const { channel, reason, detail } = query;
  const [causes, page] = await Promise.all([
    api.get("v1/dead-letters/causes", { channel }),
    // Not as the second argument, which drops blanks: an empty detail is a cause of its own.
    api.get(`v1/dead-letters?${new URLSearchParams(query)}`),
  ]);
  const { total, up_to } = causes;
  const groups = causes.items.filter((group) => !reason || (group.reason === reason && group.detail === detail));
  const unlisted = reason ? 0 : total - sum(groups.map((group) => group.count));
  const all = channel ? { channel } : { all: true };

  return () => {
    show(byId("dead-about"), h("span", {},
      `Deliveries that were given up or dropped${channel ? ` on ${channel}` : ""}${reason ? ", for one cause" : ""}. `,
      (channel || reason) && h("a", { href: href("dead") }, "Show all")));
    show(byId("dead-all"), !reason && total > 0
      && bulkButtons("all", { ...all, up_to }, total, `All of ${channel ?? "every channel"}, whatever the cause.`));
    show(byId("causes"),
      groups.length > 0 && h("h2", {}, "By cause"),
      groups.map((group) => groupRow(group, up_to)),
      unlisted > 0 && h("div", { class: "entry quiet" }, `And ${letters(unlisted)} with rarer causes.`));
    drawLetters(page);
  };
}

function groupRow({ channel, reason, detail, explanation, count, last_at }, up_to) {
  const cause = { channel, reason, detail };
  const words = [capitalized(explanation), detail].filter(Boolean).join(": ");
  return entry([
    h("a", { href: href("dead", cause) }, h("b", {}, words)),
    facts(`${letters(count)} on ${channel}`, last_at && ["the last at ", time(last_at)]),
  ], bulkButtons(number(count), { ...cause, up_to }, count, `${words} (${channel})`));
}

/** The selection's `up_to` keeps out letters that die after the operator has seen the count. */
function bulkButtons(label, selection, count, scope) {
  const { up_to, ...key } = selection;
  const buttons = [
    button(`Replay ${label}…`, `${JSON.stringify(key)}/replay`, () => replayMany(selection, count, scope)),
    button(`Discard ${label}…`, `${JSON.stringify(key)}/discard`, () => discard(selection, count, scope)),
  ];
  // `show` keeps a button that looks the same, and with it the earlier count.
  for (const each of buttons) each.value = `${count} up to ${up_to}`;
  return buttons;
}
