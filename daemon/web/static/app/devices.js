// "Notify this device", and the person's other devices.

import { byId } from "../lib/dom.js";
import { redraw, refresh } from "./choices.js";
import { deviceName } from "./device-name.js";
import { api, myPath, say, words } from "./page.js";
import { openSubscriptions, pushObstacle } from "./push.js";
import { actionButton, remark, settingsRow, showFailure } from "./settings-row.js";

const path = `${myPath}/push-subscriptions`;
const OWN_KEY = "this-device";

let subscriptions, ownId;
/** Null until they have been read. */
let devices = null;
let turn = 0;

export async function setUpDevices() {
  subscriptions = await openSubscriptions().catch(showFailure);
  ownId = await subscriptions?.renew().catch(showFailure);
  await readDevices();
}

/** Reads the list again, once it is shown: the daemon drops a device that has gone. */
export async function refreshDevices() {
  if (devices) await readDevices();
}

async function readDevices() {
  const mine = ++turn;
  const { items } = await api.get(path);
  if (mine === turn) devices = items;
  redraw();
}

export function deviceRows() {
  if (!devices) return [];
  const rows = [thisDevice(), ...devices.filter(({ id }) => id !== ownId).map(otherDevice)];
  for (const row of rows) row.classList.add("device");
  return rows;
}

function thisDevice() {
  const name = [say("this_device"), deviceName()].filter(Boolean).join(" · ");
  const obstacle = pushObstacle() ?? (subscriptions ? null : "push_unsupported");
  if (obstacle) return settingsRow(name, remark(say(obstacle)));
  if (devices.some(({ id }) => id === ownId)) {
    return settingsRow(name, remark(say("push_on")), actionButton(say("push_stop"), OWN_KEY, stop));
  }
  const button = actionButton(say("push_start"), OWN_KEY, start, { class: "primary" });
  return settingsRow(name, remark(say("push_off")), button);
}

function otherDevice({ id, name, service, created_at, last_used_at }) {
  const label = name ?? say("other_device");
  const lastUse = words.date(last_used_at ?? created_at, { dateStyle: "medium", timeStyle: "short" });
  const remarks = [
    remark(say("device_used", { date: lastUse })),
    !name && remark(say("device_added", { date: words.date(created_at), service })),
  ];
  const button = actionButton(say("remove"), `device-${id}`, () => remove(id), {
    "aria-label": `${say("remove")}: ${label}`,
  });
  return settingsRow(label, remarks, button);
}

const readAgain = () => Promise.all([readDevices(), refresh()]);

async function start() {
  // First of all: Safari asks for permission only as the direct result of a tap.
  if (await Notification.requestPermission() !== "granted") return;
  ownId = await subscriptions.start();
  await readAgain();
}

async function stop() {
  await subscriptions.stop();
  await readAgain();
}

async function remove(id) {
  await api.delete(`${path}/${id}`).catch((error) => {
    if (error.status !== 404) throw error;
  });
  // The button goes with its row.
  (document.querySelector(`[data-key="${OWN_KEY}"]`) ?? byId("channels")).focus();
  await readAgain();
}
