// What the inbox and the settings share: the person, their words and the badge.

import { Api } from "../lib/api.js";
import { byId } from "../lib/dom.js";
import { toast } from "../lib/toast.js";
import { Words } from "../lib/words.js";

const RETRY_MS = 3000;
const title = document.title;
const table = JSON.parse(byId("words").textContent);

// Without a session, the same address gives the page that says how to get in.
export const api = new Api({
  person: document.querySelector('meta[name="tidings-person"]').content,
  onSignedOut: () => location.reload(),
});
export const me = await whoAmI();
export const words = new Words(document.documentElement.lang, table, me.timezone);
export const { say } = words;
export const myPath = `v1/recipients/${encodeURIComponent(me.id)}`;

export const showError = (error) => toast(words.failure(error));

export function showUnread(count) {
  byId("badge").textContent = count.toLocaleString(words.language);
  byId("badge").hidden = !count;
  document.title = count ? `(${count}) ${title}` : title;
  navigator.setAppBadge?.(count).catch(() => {});
}

export function channelName({ id, type, name }) {
  const isOnlyOne = me.channels.filter((other) => other.type === type && !other.standby_for).length <= 1;
  return name || (isOnlyOne && words.has(`channel_${type}`) ? say(`channel_${type}`) : id);
}

async function whoAmI() {
  for (;;) {
    try {
      return await api.get("v1/me");
    } catch {
      toast(table.offline);
      await new Promise((done) => setTimeout(done, RETRY_MS));
    }
  }
}
