// Reads and edits preferences. A topic is on for a channel unless an entry that covers it says
// `false` and no narrower one says "on". A channel is `{ id, type, replaces }`.

import { covers, within } from "./topics.js";

const ON = "on";
const namesOf = (channel) => [channel.id, ...channel.replaces ?? [], channel.type, "*"];

/** Whether an entry, which is one value or a value for each channel, has `value` for this channel. */
const says = (choice, channel, value) =>
  choice === value || namesOf(channel).some((name) => choice[name] === value);

/** Greater is narrower: "*", then "a.*" or a category, then "a.b.*", and at last a type. */
const narrowness = (pattern) => (pattern.endsWith("*") ? pattern.split(".").length : Infinity);

export function isOn(preferences, topic, channel) {
  const narrowest = (value) => Math.max(-1, ...Object.entries(preferences)
    .filter(([pattern, choice]) => covers(pattern, topic) && says(choice, channel, value))
    .map(([pattern]) => narrowness(pattern)));
  return narrowest(false) < 0 || narrowest(ON) > narrowest(false);
}

/**
 * Returns the preferences with `topic`, and all that it covers, on or off for this channel. Wider
 * entries are never touched, so that types without a line stay as they are.
 */
export function switched(preferences, topic, channel, on, topics, channels) {
  const [wanted, opposite] = on ? [ON, false] : [false, ON];
  const entries = new Map(Object.entries(preferences));
  const widerFirst = within(topic, topics).sort((a, b) => within(b, topics).length - within(a, topics).length);
  for (const each of widerFirst) {
    const choice = entries.get(each.pattern) ?? true;
    if (says(choice, channel, opposite)) {
      const rest = without(choice, opposite, channel, channels);
      if (Object.keys(rest).length) entries.set(each.pattern, rest);
      else entries.delete(each.pattern);
    }
    if (isOn(Object.fromEntries(entries), each, channel) !== on) {
      entries.set(each.pattern, { ...byChannel(entries.get(each.pattern)), [channel.id]: wanted });
    }
  }
  return Object.fromEntries(entries);
}

function byChannel(choice = true) {
  if (choice === true) return {};
  return typeof choice === "object" ? { ...choice } : { "*": choice };
}

/** Returns the entry without `value` for this channel, and as it was for every other. */
function without(choice, value, channel, channels) {
  const rest = byChannel(choice);
  for (const name of namesOf(channel)) if (rest[name] === value) delete rest[name];
  for (const other of channels) {
    const hasLostIt = other.id !== channel.id && says(choice, other, value) && !says(rest, other, value);
    if (hasLostIt && rest[other.id] !== false) rest[other.id] = value;
  }
  return rest;
}
