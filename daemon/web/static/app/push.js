// The page's side of push: the service worker, and whether this browser can have one.

import { root } from "../lib/api.js";
import { me } from "./page.js";
import "./subscription.js";

export const siteHasPush = me.channels.some((channel) => channel.to_devices);

/** The key of the words that say why this device cannot be notified, or null. */
export function pushObstacle() {
  if (!isSecureContext) return "push_insecure";
  if (!("PushManager" in self && "Notification" in self)) return "push_unsupported";
  return Notification.permission === "denied" ? "push_blocked" : null;
}

/** Null where there is no push. */
export async function openSubscriptions() {
  if (!siteHasPush || !("serviceWorker" in navigator && "PushManager" in self)) return null;
  await navigator.serviceWorker.register(new URL("app/service-worker.js", root));
  return new Subscriptions(await navigator.serviceWorker.ready);
}

/** Not every browser tells the worker of a changed subscription, so each visit checks too. */
export async function keepPushFresh() {
  await (await openSubscriptions())?.renew();
}
