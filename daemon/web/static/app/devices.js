// "Notify this device", and the person's other devices.

import { byId, h, show } from "../lib/dom.js";
import { settingsRow } from "./settings-row.js";
import { api, showError, me, myPath, say, words } from "./page.js";
import { openSubscriptions, pushObstacle } from "./push.js";

const path = `${myPath}/push-subscriptions`;

export async function setUpDevices() {
  const subscriptions = await openSubscriptions();
  // Fetched ahead: Safari asks for permission only as the direct result of a tap.
  const { public_key: publicKey } = await api.get("v1/push-key");
  let ownId = await subscriptions?.renew().catch(showError);

  async function start() {
    if (await Notification.requestPermission() !== "granted") return;
    // One that we have no record of may be tied to another key.
    await subscriptions.stop();
    ownId = await subscriptions.start(me.id, publicKey);
  }

  async function stop() {
    await subscriptions.stop();
    ownId = null;
  }

  const button = (label, key, action, kind) => h("button", {
    class: kind,
    "data-key": key,
    onclick: () => action().then(draw).catch(showError),
  }, say(label));

  function thisDevice() {
    const name = say("this_device");
    if (pushObstacle()) return settingsRow(name, say(pushObstacle()));
    if (ownId) return settingsRow(name, say("push_on"), button("push_stop", "own", stop));
    return settingsRow(name, say("push_off"), button("push_start", "own", start, "primary"));
  }

  function otherDevice({ id, service, created_at }) {
    const remark = say("device_added", { date: words.date(created_at), service });
    return settingsRow(say("other_device"), remark, button("remove", id, () => api.delete(`${path}/${id}`)));
  }

  async function draw() {
    const others = (await api.get(path)).items.filter(({ id }) => id !== ownId);
    show(byId("devices"), thisDevice(), others.map(otherDevice));
  }

  await draw();
}
