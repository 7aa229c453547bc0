// Shows push messages, opens their links, and renews a subscription that the browser has changed.

importScripts("static/app/subscription.js");

const inbox = registration.scope;
const subscriptions = new Subscriptions(registration);

addEventListener("install", () => skipWaiting());
addEventListener("push", (event) => event.waitUntil(showPush(event.data)));
addEventListener("notificationclick", (event) => event.waitUntil(onClick(event.notification)));
addEventListener("pushsubscriptionchange", (event) =>
  event.waitUntil(subscriptions.renew(event.newSubscription)));

// Something is shown for every push, even one we cannot read: Safari withdraws permission otherwise.
async function showPush(data) {
  let message = {};
  try {
    message = data.json() ?? {};
  } catch {
    message.body = data?.text();
  }
  // Safari ignores the tag, and Firefox `renotify`. Closing the old one stands in for both.
  if (message.renotify !== undefined) {
    const shown = await registration.getNotifications().catch(() => []);
    const isKept = !message.renotify && "renotify" in Notification.prototype;
    for (const old of shown) if (old.data?.tag === message.tag && !isKept) old.close();
  }
  return registration.showNotification(message.title || location.host, {
    body: message.body === message.title ? "" : message.body,
    tag: message.tag,
    renotify: Boolean(message.renotify),
    lang: message.lang,
    timestamp: message.timestamp,
    silent: message.priority === "low" || message.renotify === false || null,
    requireInteraction: message.priority === "critical",
    icon: "static/icons/192.png",
    badge: "static/icons/badge.png",
    data: { url: message.url, eventId: message.event_id, tag: message.tag },
  });
}

async function onClick(notification) {
  notification.close();
  const { url, eventId } = notification.data;
  // A path is on this origin: the daemon may not know its own public address.
  const target = /^(https?:\/)?\//i.test(url) ? new URL(url, inbox).href : inbox;
  await Promise.allSettled([openWindow(target), markRead(eventId)]);
}

async function openWindow(url) {
  const windows = await clients.matchAll({ type: "window", includeUncontrolled: true });
  const open = windows.find((each) => each.url === url);
  return open ? open.focus() : clients.openWindow(url);
}

async function markRead(eventId) {
  const { items } = await subscriptions.call("GET", "v1/inbox");
  const row = items.find((each) => each.event_id === eventId);
  if (row) await subscriptions.call("POST", `v1/inbox/${row.id}/read`);
}
