// The dialog that sends a test through one channel.

import { withoutBlanks } from "../lib/api.js";
import { byId, h, show } from "../lib/dom.js";
import { api, pill } from "./parts.js";

const dialog = byId("channel-test");
const form = dialog.querySelector("form");
const results = byId("channel-test-results");
let channelPath;

export function openChannelTest(name, path) {
  channelPath = path;
  byId("channel-test-title").textContent = `Test ${name}`;
  results.replaceChildren();
  dialog.showModal();
}

function result({ recipient, address, outcome, detail, hint }) {
  return h("p", {}, pill(outcome), " ", [recipient, address, detail].filter(Boolean).join(" · "),
    hint && h("span", { class: "hint" }, hint));
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const path = channelPath;
  const wanted = Object.fromEntries(withoutBlanks(Object.fromEntries(new FormData(form))));
  show(results, h("p", { class: "quiet" }, "Sending…"));
  const lines = await api.post(`${path}/test`, wanted).then(
    (test) => test.results.map(result),
    (error) => h("p", { class: "bad" }, error.message));
  if (path === channelPath) show(results, lines);
});
form.elements.close.addEventListener("click", () => dialog.close());
