// What the inbox and the settings share: the person, their words and the badge.

import { byId } from "../lib/dom.js";
import { toast } from "../lib/toast.js";
import { Words } from "../lib/words.js";
import { apiForThisPerson } from "./signed-in.js";

const RETRY_MS = 3000;
const title = document.title;
const table = JSON.parse(byId("words").textContent);

export const api = apiForThisPerson(new Words(document.documentElement.lang, table));
export const me = await whoAmI();
export const words = new Words(document.documentElement.lang, table, me.timezone);
export const { say } = words;
export const myPath = `v1/recipients/${encodeURIComponent(me.id)}`;

// After a 401 the whole page says what has happened.
export const showError = (error) => error.status === 401 || toast(words.failure(error));

export function showUnread(count) {
  if (api.signal.aborted) return;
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
    } catch (error) {
      if (error.status !== 401) toast(table.offline);
      await new Promise((done) => setTimeout(done, RETRY_MS));
    }
  }
}
