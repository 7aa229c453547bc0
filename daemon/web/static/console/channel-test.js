// The dialog that sends a test through one channel.

import { byId, h, show } from "../lib/dom.js";
import { inTenant, offerTenants } from "./client.js";
import { openDialog } from "./dialogs.js";
import { dotted } from "./format.js";
import { pill } from "./parts.js";
import { refreshAll } from "./polling.js";
import { valuesOf } from "./route.js";

const dialog = byId("channel-test");
const form = dialog.querySelector("form");
const results = byId("channel-test-results");

// A new one for each opening, so that a late reply to an earlier test is not shown.
let opening;

export function testButton({ id, name }, { to, tenant } = {}) {
  const onclick = () => {
    opening = { id, isSending: false };
    byId("channel-test-title").textContent = `Test ${name}`;
    results.replaceChildren();
    form.elements.send.ariaBusy = null;
    openDialog(dialog, { to });
    offerTenants(form, tenant);
  };
  return h("button", { "data-key": JSON.stringify(["test", id, name, to, tenant]), onclick }, "Test");
}

function result({ recipient, address, outcome, detail, hint }, wanted) {
  const target = wanted.address && recipient
    ? `to ${address}, in the language of ${recipient}`
    : (recipient || address) && `to ${[recipient, address].filter(Boolean).join(" at ")}`;
  return h("p", {}, pill(outcome), " ", dotted(target, detail), hint && h("span", { class: "hint" }, hint));
}

const failure = (error) => h("p", { class: "bad" },
  error.status === 0 ? "The daemon did not answer in time. The test may still arrive." : error.message);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const mine = opening;
  if (mine.isSending) return;
  mine.isSending = true;
  form.elements.send.ariaBusy = "true";
  show(results, h("p", { class: "quiet" }, "Sending… This takes at most 30 seconds."));
  const { tenant, ...wanted } = valuesOf(form);
  const lines = await inTenant(tenant).post(`v1/channels/${encodeURIComponent(mine.id)}/test`, wanted)
    .then((test) => test.results.map((each) => result(each, wanted)), failure);
  mine.isSending = false;
  refreshAll();
  if (mine !== opening) return;
  form.elements.send.ariaBusy = null;
  show(results, lines);
});
