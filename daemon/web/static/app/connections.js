// Connecting a chat, such as Telegram, through a one-time link.

import { byId, h, safeUrl } from "../lib/dom.js";
import { forgetTest } from "./channel-test.js";
import { redraw, refresh } from "./choices.js";
import { api, channelName, me, say } from "./page.js";
import { actionButton } from "./settings-row.js";

const CHECK_MS = 1500;
const LINK_MS = 15 * 60_000;

/** The links that wait to be followed, by channel. */
const links = new Map();
const pathOf = (channel) => `v1/me/connections/${encodeURIComponent(channel.id)}`;
const works = ({ connected, problem }) => connected && !problem;

export const isConnecting = (channel) => links.has(channel.id) && !works(channel);

export function connectionControls(channel) {
  const values = { channel: channelName(channel) };
  // One key for each step, so that the focus goes from "Connect" to "Open" to "Disconnect".
  const key = `connect-${channel.id}`;
  const disconnectButton = (key) => actionButton(say("disconnect"), key, () => disconnect(channel));

  if (isConnecting(channel)) {
    // A link to press, since a window opened after a request would be blocked as a pop-up.
    const href = safeUrl(links.get(channel.id));
    return h("a", { class: "button primary", "data-key": key, href, target: "_blank", rel: "noreferrer" },
      say("connect_open", values));
  }
  if (!channel.can_connect || works(channel)) return channel.connected && disconnectButton(key);
  return [
    actionButton(say(channel.connected ? "connect_again" : "connect", values), key, () => connect(channel)),
    channel.connected && disconnectButton(`disconnect-${channel.id}`),
  ];
}

async function connect(channel) {
  links.set(channel.id, (await api.post(pathOf(channel))).url);
  forgetTest(channel);
  awaitConnection(channel);
}

async function awaitConnection({ id }) {
  const [url, end] = [links.get(id), Date.now() + LINK_MS];
  const isWaiting = () => me.channels.some((each) => each.id === id && isConnecting(each));
  while (links.get(id) === url && Date.now() < end && isWaiting()) {
    await new Promise((done) => setTimeout(done, CHECK_MS));
    if (!document.hidden) await refresh().catch(() => {});
  }
  if (links.get(id) === url) links.delete(id);
  redraw();
}

async function disconnect(channel) {
  await api.delete(pathOf(channel));
  // No "Connect" will take the focus over.
  if (!channel.can_connect) byId("channels").focus();
  links.delete(channel.id);
  forgetTest(channel);
  await refresh();
}
