// What the person hears about, on which channel, and what waits for the daily digest.

import { byId } from "../lib/dom.js";
import { keepDrawn, keepFresh, save } from "./choices.js";
import { addedToDigest, isInDigest, takenFromDigest } from "./digest-rules.js";
import { api, channelName, me, myPath, say } from "./page.js";
import { isOn, switched } from "./preference-rules.js";
import { PreferenceTable } from "./preference-table.js";
import { setUpTimeForm } from "./time-form.js";
import { putInZone } from "./time-zone.js";
import { declaredTopics } from "./topics.js";

const path = `${myPath}/preferences`;
const channels = [{ id: "inbox", type: "inbox", reachable: true }, ...me.channels];
const usable = channels.filter((each) => each.reachable || each.address || each.to_devices || each.can_connect);
// A standby has no column: switching its primary covers it too.
const primaries = usable.filter((each) => !usable.some(({ id }) => id === each.standby_for));
const withStandbys = (channel) =>
  [channel, ...usable.filter((each) => each.standby_for === channel.id).flatMap(withStandbys)];

let preferences, table;

/** `received` are the types that the person has lately got, and `stored` their preferences. */
export function setUpPreferences(types, received, stored) {
  preferences = stored;
  table = new PreferenceTable(byId("preferences"), [...primaries.map(channelColumn), digestColumn]);
  table.add([{ pattern: "*", label: say("everything"), kind: "group" }, ...declaredTopics(types)]);
  // Whatever has an entry gets a line too, so that any unsubscribe can be undone.
  table.addOthers([...received.map(({ type }) => type), ...Object.keys(preferences), ...me.daily_digest]);
  keepFresh("v1/me/types", ({ items }) => table.addOthers(items.map(({ type }) => type)));
  keepFresh(path, (fresh) => {
    preferences = fresh;
    table.addOthers([...Object.keys(fresh), ...me.daily_digest]);
  });
  keepDrawn(() => {
    table.draw();
    byId("digest").hidden = !me.daily_digest.length;
  });
  setUpTimeForm(byId("digest-time"), {
    saved: () => [me.digest_time],
    write: ([time]) => putInZone({ digest_time: time }),
  });
}

// Both kinds of column change what is stored now: it is replaced whole, and a link or another tab may have changed it.

function channelColumn(channel) {
  return {
    name: channelName(channel),
    isTicked: (topic) => topic.mandatory || isOn(preferences, topic, channel),
    onTick: (topic, on) => save(async () => {
      preferences = await api.get(path);
      table.addOthers(Object.keys(preferences));
      const change = (before, each) => switched(before, topic, each, on, table.topics, channels);
      preferences = await api.put(path, withStandbys(channel).reduce(change, preferences));
    }),
  };
}

const digestColumn = {
  name: say("digest"),
  kind: "digest",
  isTicked: (topic) => !topic.mandatory && isInDigest(me.daily_digest, topic),
  onTick: (topic, on) => save(async () => {
    const { daily_digest: patterns } = await api.get("v1/me");
    table.addOthers(patterns);
    await putInZone({ daily_digest: (on ? addedToDigest : takenFromDigest)(patterns, topic, table.topics) });
  }),
};
