// The single dead letters, and the selection among them.

import { byId, h, show } from "../lib/dom.js";
import { action, button } from "./actions.js";
import { discard, discardOne, replay, replayMany } from "./dead-actions.js";
import { number, tenantNote, time, titleOf } from "./format.js";
import { empty, eventLink, facts, pager, pill } from "./parts.js";

const list = byId("letters");
const selectAll = byId("select-all");
let shown = [];
let selected = new Set();

export function drawLetters({ items, next_cursor }) {
  shown = items.map(({ id }) => id);
  show(list,
    items.length ? items.map(row) : empty("No dead letters", "What cannot be delivered waits here, to be replayed."),
    pager(next_cursor));
  // Only what is in view can be selected, so that nothing unseen is discarded.
  select(shown.filter((id) => selected.has(id)));
}

function select(ids) {
  selected = new Set(ids);
  for (const box of list.querySelectorAll("input")) box.checked = selected.has(box.value);
  selectAll.checked = ids.length === shown.length;
  selectAll.indeterminate = ids.length > 0 && !selectAll.checked;
  byId("selection").hidden = !shown.length;
  byId("selected-actions").hidden = !ids.length;
  byId("selected-count").textContent = ids.length ? `${number(ids.length)} selected` : "";
}

function row(letter) {
  const { id, recipient, channel } = letter;
  const who = recipient ?? letter.address;
  const [title, target] = [titleOf(letter), who ? `${channel} to ${who}` : channel];
  return h("div", { class: "entry letter" },
    h("input", { type: "checkbox", value: id, "aria-label": `Select ${title}, ${target}`, "data-key": `${id}/select` }),
    h("div", {},
      eventLink(letter.event_id, title, { recipient }),
      facts(letter.finished_at && time(letter.finished_at), letter.sensitive && letter.type, target, tenantNote(letter.tenant)),
      h("p", { class: "cause" }, [letter.explanation, letter.detail].filter(Boolean).join(": "))),
    h("div", { class: "buttons" },
      letter.status === "dropped" && pill(letter.status),
      button("Replay", `${id}/replay`, () => replay({ ids: [id] })),
      button("Discard…", `${id}/discard`, () => discardOne(id, `“${title}”, ${target}`))));
}

list.addEventListener("change", () => select([...list.querySelectorAll(":checked")].map((box) => box.value)));
selectAll.addEventListener("change", () => select(selectAll.checked ? shown : []));
byId("replay-selected").addEventListener("click", action(() => replayMany({ ids: [...selected] }, selected.size)));
byId("discard-selected").addEventListener("click", action(() => discard({ ids: [...selected] }, selected.size)));
