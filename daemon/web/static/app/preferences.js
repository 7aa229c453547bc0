// The table of what the person hears about, derived from the catalog.

import { byId, h, show } from "../lib/dom.js";
import { toast } from "../lib/toast.js";
import { api, channelName, showError, me, myPath, say } from "./page.js";
import { covers, isOff, switchedOff, switchedOn } from "./preference-rules.js";

const path = `${myPath}/preferences`;
const channels = [{ id: "inbox", type: "inbox", reachable: true }, ...me.channels];
const usable = channels.filter((each) => each.reachable || each.to_devices || each.can_connect);
// A standby has no column: switching its primary off covers it too.
const columns = usable.filter((each) => !usable.some(({ id }) => id === each.standby_for));
const withStandbys = (channel) =>
  [channel, ...usable.filter((each) => each.standby_for === channel.id).flatMap(withStandbys)];

const topics = [{ pattern: "*", label: say("everything"), kind: "group" }];
const boxes = [];
let preferences = {};
let saving = Promise.resolve();
let unsaved = 0;

export async function setUpPreferences(types) {
  for (const key of new Set(types.map((type) => type.category.key))) {
    const members = types.filter((type) => type.category.key === key);
    const mandatory = members.every((type) => type.mandatory);
    topics.push({ pattern: `${key}.*`, label: members[0].category.label, kind: "group", mandatory });
    for (const { type, label, mandatory } of members) {
      topics.push({ pattern: type, label, category: key, kind: "member", mandatory });
    }
  }
  const head = h("tr", {}, h("td"), columns.map((each) => h("th", { scope: "col" }, channelName(each))));
  show(byId("preferences"), h("thead", {}, head), h("tbody", {}, topics.map(row)));
  await load();
  drawBoxes();
}

/** Loads the preferences. An undeclared type gets a line too, so that any unsubscribe can be undone. */
async function load() {
  preferences = await api.get(path);
  const body = byId("preferences").tBodies[0];
  for (const pattern of Object.keys(preferences).sort()) {
    if (topics.some((topic) => topic.pattern === pattern)) continue;
    if (!byId("others")) {
      body.append(h("tr", { id: "others", class: "group" },
        h("th", { colspan: columns.length + 1 }, say("other_types"))));
    }
    topics.push({ pattern, label: pattern, kind: "member" });
    body.append(row(topics.at(-1)));
  }
}

function row(topic) {
  const cells = columns.map((channel) => {
    const box = h("input", {
      type: "checkbox",
      disabled: topic.mandatory,
      "aria-label": `${topic.label}: ${channelName(channel)}`,
      onchange: () => save(topic, channel, box.checked),
    });
    boxes.push({ box, topic, channel });
    return h("td", {}, h("label", {}, box));
  });
  const note = topic.mandatory && topic.kind === "member" && h("small", {}, say("mandatory"));
  return h("tr", { class: topic.kind }, h("th", { scope: "row" }, topic.label, note), cells);
}

function drawBoxes() {
  for (const { box, topic, channel } of boxes) {
    const off = (each) => !each.mandatory && isOff(preferences, each, channel);
    const someOff = topics.some((each) => covers(topic.pattern, each) && off(each));
    box.checked = !someOff;
    box.indeterminate = someOff && !off(topic);
  }
}

// One at a time, each on what is stored now: the map is replaced whole, and a link may have changed it.
function save(topic, channel, on) {
  unsaved += 1;
  saving = saving.then(async () => {
    await load();
    const change = (before, each) =>
      on ? switchedOn(before, topic, each, topics, channels) : switchedOff(before, topic, each);
    preferences = await api.put(path, withStandbys(channel).reduce(change, preferences));
    toast(say("saved"));
  }).catch(showError).finally(() => {
    unsaved -= 1;
    if (!unsaved) drawBoxes();
  });
}
