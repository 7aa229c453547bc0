// The overview's account of the whole daemon: totals, feedback, the last reload, addresses that are off.

import { byId, h, show } from "../lib/dom.js";
import { action } from "./actions.js";
import { api } from "./client.js";
import { counted, number, sum, time } from "./format.js";
import { entry, facts, figure, pill } from "./parts.js";

export function drawInstallation(status) {
  show(byId("about"), h("span", {}, `Tidings ${status.version}, up since `, time(status.started_at)));
  drawTotals(status);
  drawFeedback(status.feedback);
  drawReload(status);
  drawAddressesOff(status.addresses_off);
}

function drawTotals(status) {
  const total = (field) => number(sum(Object.values(status.channels).map((channel) => channel[field])));
  show(byId("totals"),
    figure("Queued", total("queued")),
    figure("Sent", total("sent")),
    figure("Put in inboxes", number(status.inbox_stored)),
    figure("Dead letters", number(status.dead_letters), status.dead_letters > 0 && "bad"),
    figure("Reached nobody", number(status.unrouted)),
    status.web_push_dropped > 0 && figure("Pushes dropped", number(status.web_push_dropped), "bad"));
}

function drawFeedback(endpoints) {
  const rows = Object.entries(endpoints).map(([name, { waiting, failing, last_error }]) => entry(
    [h("b", {}, name), facts(`${number(waiting)} waiting`), failing && h("p", { class: "cause" }, last_error)],
    pill(failing ? "failing" : "ok")));
  show(byId("feedback"), rows.length > 0 && [h("h2", {}, "Feedback to applications"), rows]);
}

function drawReload({ reload, config }) {
  const lines = (texts, tone) => texts.map((text) => h("pre", { class: tone }, text));
  show(byId("last-reload"),
    h("header", {}, h("h2", {}, "Last reload"), pill(reload.ok ? "ok" : "failed")),
    facts(time(reload.at), config ?? "no config file", !reload.ok && "the earlier settings are still in force"),
    lines(reload.problems, "bad"),
    lines(reload.warnings, "warn"),
    lines(reload.restart_required.map((setting) => `Needs a restart: ${setting}`), "warn"));
}

function drawAddressesOff(addresses) {
  show(byId("addresses-off"), addresses.length > 0 && [
    h("h2", {}, "Addresses that are switched off"),
    facts("A successful test, a replay or saving the address switches it on again."),
    addresses.map(({ channel, address, since, detail }) =>
      h("pre", {}, `${channel} · ${address} · `, time(since), ` · ${detail}`))]);
}

byId("reload").addEventListener("click", action(async () => {
  const { warnings, restart_required } = await api.post("v1/reload");
  const count = warnings.length + restart_required.length;
  return count ? `The config is reloaded, with ${counted(count, "warning")}` : "The config is reloaded";
}));
