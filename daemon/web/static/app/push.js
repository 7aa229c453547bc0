// The page's side of push: the service worker, and whether this browser can have one.

import { root } from "../lib/api.js";
import { deviceName } from "./device-name.js";
import { api, me } from "./page.js";
import "./subscription.js";

export const siteHasPush = me.channels.some((channel) => channel.to_devices);

/** The key of the words that say why this device cannot be notified, or null. */
export function pushObstacle() {
  if (!isSecureContext) return "push_insecure";
  if (!("PushManager" in self && "Notification" in self)) return "push_unsupported";
  return Notification.permission === "denied" ? "push_blocked" : null;
}

/** Returns this browser's subscriptions, or null where there is no push. */
export async function openSubscriptions() {
  if (!siteHasPush || !("serviceWorker" in navigator && "PushManager" in self)) return null;
  await navigator.serviceWorker.register(new URL("app/service-worker.js", root));
  return new Subscriptions(await navigator.serviceWorker.ready, {
    person: api.person,
    name: deviceName(),
    call: (method, path, body) => api[method.toLowerCase()](path, body),
  });
}

/** Renews a changed subscription on each visit, since not every browser tells the worker. */
export async function keepPushFresh() {
  await (await openSubscriptions())?.renew();
}
