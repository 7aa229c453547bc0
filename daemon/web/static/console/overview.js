// The first view: totals, the channels, and the last reload.

import { byId, h, show } from "../lib/dom.js";
import { channelCard } from "./channel.js";
import { action, api, empty, figure, number, pill, time } from "./parts.js";

export async function overview({ status }) {
  const { items: channels } = await api.get("v1/channels");
  return () => {
    show(byId("about"),
      h("span", {}, `Tidings ${status.version}, up since `, time(status.started_at)));
    show(byId("troubles"), status.troubles.map((trouble) => h("p", { class: "notice" }, trouble)),
      !status.reload.ok && h("p", { class: "notice" }, "The last reload failed. The causes are below."));
    drawTotals(status, channels);
    drawChannels(channels);
    drawReload(status);
    drawAddressesOff(status.addresses_off);
  };
}

function drawTotals(status, channels) {
  const total = (field) => number(channels.reduce((sum, channel) => sum + channel[field], 0));
  show(byId("totals"),
    figure("Queued", total("queued")),
    figure("Sent", total("sent")),
    figure("Put in inboxes", number(status.inbox_stored)),
    figure("Dead letters", number(status.dead_letters), status.dead_letters > 0 && "bad"),
    figure("Reached nobody", number(status.unrouted)),
    status.web_push_dropped > 0 && figure("Pushes dropped", number(status.web_push_dropped), "bad"));
}

// The cards themselves stay, so that a button is not replaced under the pointer as figures change.
function drawChannels(channels) {
  const container = byId("channels");
  if (!channels.length) {
    return show(container, h("div", { class: "card" }, empty("No channels yet",
      "Only the inbox is in use. Add a [channels.NAME] table to the config for mail, push or chat.")));
  }
  const ids = [...container.children].map((card) => card.dataset.channel);
  if (JSON.stringify(ids) !== JSON.stringify(channels.map(({ id }) => id))) {
    container.replaceChildren(
      ...channels.map(({ id }) => h("article", { class: "card", "data-channel": id })));
  }
  channels.forEach((channel, index) => show(container.children[index], channelCard(channel)));
}

function drawReload({ reload, config }) {
  const lines = (texts, tone) => texts.map((text) => h("pre", { class: tone }, text));
  show(byId("last-reload"),
    h("header", {}, h("h2", {}, "Last reload"), pill(reload.ok ? "ok" : "failed")),
    h("p", { class: "quiet" }, time(reload.at), " · ", config ?? "no config file",
      !reload.ok && " · the earlier settings are still in force"),
    lines(reload.problems, "bad"),
    lines(reload.warnings, "warn"),
    lines(reload.restart_required.map((setting) => `Needs a restart: ${setting}`), "warn"));
}

function drawAddressesOff(addresses) {
  show(byId("addresses-off"), addresses.length > 0 && h("div", { class: "card" },
    h("h2", {}, "Addresses that are switched off"),
    h("p", { class: "quiet" }, "A successful test, a replay or saving the address switches it on again."),
    addresses.map(({ channel, address, since, detail }) =>
      h("pre", {}, `${channel} · ${address} · `, time(since), ` · ${detail}`))));
}

byId("reload").addEventListener("click", action(async () => {
  await api.post("v1/reload");
  return "The config is reloaded";
}));
