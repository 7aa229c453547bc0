// The first view's chart and channels. Its other parts are drawn from the status.

import { byId, h, show } from "../lib/dom.js";
import { loadActivity } from "./activity.js";
import { channelCard } from "./channel.js";
import { api } from "./client.js";
import { empty } from "./parts.js";

export async function overview() {
  const [{ items: channels }, drawActivity] = await Promise.all([api.get("v1/channels"), loadActivity()]);
  return () => {
    drawActivity(channels);
    drawChannels(channels);
  };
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
