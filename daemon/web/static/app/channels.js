// Where the person is reached: each channel with its address, whether that works, and how to mend it.

import { byId, h, show } from "../lib/dom.js";
import { testButton, testRemark } from "./channel-test.js";
import { keepDrawn } from "./choices.js";
import { connectionControls, isConnecting } from "./connections.js";
import { deviceRows } from "./devices.js";
import { channelName, me, say, words } from "./page.js";
import { remark, settingsRow } from "./settings-row.js";

// Most channels without an address are the operator's own, but a person may well wonder about mail.
const isTheirs = (channel) =>
  channel.address || channel.reachable || channel.to_devices || channel.can_connect || channel.type === "email";

export function setUpChannels() {
  keepDrawn(() => {
    const theirs = me.channels.filter(isTheirs);
    const listed = theirs.filter((each) => each.problem || !theirs.some(({ id }) => id === each.standby_for));
    const push = listed.findLast((channel) => channel.to_devices);
    byId("reach").hidden = !listed.length;
    show(byId("channels"), listed.map((channel) => [row(channel), channel === push && deviceRows()]));
  });
}

function row(channel) {
  const remarks = isConnecting(channel) ? remark(say("connect_waiting")) : [state(channel), testRemark(channel)];
  const element = settingsRow(channelName(channel), remarks, testButton(channel), connectionControls(channel));
  element.classList.add("channel");
  return element;
}

function state(channel) {
  const isChat = channel.can_connect || channel.type === "telegram";
  if (channel.problem) {
    const since = channel.problem_since && words.date(channel.problem_since);
    return [
      !isChat && channel.address && remark(channel.address),
      h("strong", { class: "bad" }, since ? say("not_working_since", { date: since }) : say("not_working")),
      remark(say(adviceKey(channel))),
    ];
  }
  if (channel.to_devices) return !channel.reachable && remark(say("no_devices"));
  if (!channel.reachable) return remark(say(channel.can_connect ? "not_connected" : "no_address"));
  if (!isChat) return remark(channel.address);
  return remark(say(channel.connected ? "connected" : "connected_by_operator"));
}

function adviceKey({ problem, type, can_connect }) {
  if (problem === "invalid_address") return can_connect ? "mend_connect" : "mend_invalid";
  if (type === "telegram" && problem === "address_off") return "mend_blocked";
  return type === "email" ? "mend_mail" : "mend_other";
}
