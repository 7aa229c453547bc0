// Shows push messages, acts on their buttons and links, and renews a subscription that the browser has changed.

importScripts("static/app/subscription.js");

const inbox = registration.scope;
const subscriptions = new Subscriptions(registration);

addEventListener("install", () => skipWaiting());
addEventListener("push", (event) => event.waitUntil(showPush(event.data)));
addEventListener("notificationclick", (event) => event.waitUntil(onClick(event.notification, event.action)));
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
  const actions = message.actions ?? [];
  const shown = actions.slice(0, Notification.maxActions ?? 0);
  // The page has all the buttons, the image and the link.
  const lacksSomething = shown.length < actions.length || (message.image && !("image" in Notification.prototype));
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
    image: message.image,
    actions: shown.map(({ action, title }) => ({ action, title })),
    data: { url: lacksSomething ? message.page : message.url, eventId: message.event_id, tag: message.tag, actions },
  });
}

async function onClick(notification, pressed) {
  notification.close();
  const { url, eventId, actions = [] } = notification.data;
  const action = actions.find((each) => each.action === pressed);
  // If the answer does not count, its page says why.
  if (action?.is_answer && await answer(action.url)) return;
  const wanted = action?.url ?? url;
  // A path is on this origin: the daemon may not know its own public address.
  const target = /^(https?:\/)?\//i.test(wanted) ? new URL(wanted, inbox).href : action?.url ?? inbox;
  await Promise.allSettled([openWindow(target), markRead(eventId)]);
}

function answer(url) {
  return fetch(new URL(url, inbox), { method: "POST" }).then((response) => response.ok, () => false);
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
