// Connecting a chat, such as Telegram, through a one-time link.

import { byId, h, safeUrl, show } from "../lib/dom.js";
import { settingsRow } from "./settings-row.js";
import { api, channelName, showError, me, say } from "./page.js";

const CHECK_MS = 1500;
const LINK_MS = 15 * 60_000;

/** The links that wait to be followed, by channel. */
const links = new Map();
const pathOf = (channel) => `v1/me/connections/${encodeURIComponent(channel.id)}`;

export function drawConnections() {
  const channels = me.channels.filter((channel) => channel.can_connect || channel.connected);
  show(byId("connections"), channels.map(connection));
}

function connection(channel) {
  const name = channelName(channel);
  const key = `connect-${channel.id}`;
  const button = (label, action) =>
    h("button", { "data-key": key, onclick: () => action(channel).catch(showError) }, label);

  if (channel.connected) return settingsRow(name, say("connected"), button(say("disconnect"), disconnect));
  if (links.has(channel.id)) {
    // A link to press, since a window opened after a request would be blocked as a pop-up.
    const link = h("a", {
      class: "button primary", "data-key": key,
      href: safeUrl(links.get(channel.id)), target: "_blank", rel: "noreferrer",
    }, say("connect_open", { channel: name }));
    return settingsRow(name, say("connect_waiting"), link);
  }
  const state = say(channel.reachable ? "connected" : "not_connected");
  return settingsRow(name, state, button(say("connect", { channel: name }), connect));
}

async function connect(channel) {
  links.set(channel.id, (await api.post(pathOf(channel))).url);
  drawConnections();
  const end = Date.now() + LINK_MS;
  while (Date.now() < end && !me.channels.find(({ id }) => id === channel.id)?.connected) {
    await new Promise((done) => setTimeout(done, CHECK_MS));
    if (!document.hidden) await readChannels().catch(() => {});
  }
  links.delete(channel.id);
  drawConnections();
}

async function disconnect(channel) {
  await api.delete(pathOf(channel));
  await readChannels();
  drawConnections();
}

async function readChannels() {
  me.channels = (await api.get("v1/me")).channels;
}
