// Reads and edits preferences, where everything is on unless a matching entry says off.
//
// A topic is a line of the table: `{ pattern, category, mandatory }`. A channel is `{ id, type }`.

/** Whether an entry for `pattern` decides all of `topic`. */
export function covers(pattern, topic) {
  if (pattern === "*" || pattern === topic.pattern) return true;
  if (!pattern.endsWith(".*")) return false;
  const prefix = pattern.slice(0, -2);
  return prefix === topic.category || `${topic.pattern}.`.startsWith(`${prefix}.`);
}

export function isOff(preferences, topic, channel) {
  return Object.entries(preferences).some(
    ([pattern, choice]) => covers(pattern, topic) && saysOff(choice, channel));
}

export function switchedOff(preferences, topic, channel) {
  const choice = Object.hasOwn(preferences, topic.pattern) ? preferences[topic.pattern] : true;
  if (choice === false) return preferences;
  return { ...preferences, [topic.pattern]: { ...choice, [channel.id]: false } };
}

/**
 * No entry can overrule a wider one that says off. So that one is lifted for this channel, and
 * whatever else it covered gets an entry of its own. `topics` lists the wider before the narrower.
 */
export function switchedOn(preferences, topic, channel, topics, channels) {
  const within = (outer) => topics.filter((each) => covers(outer.pattern, each));
  const wanted = within(topic);
  const staysOff = (each) => !wanted.includes(each) && isOff(preferences, each, channel);

  let changed = Object.fromEntries(Object.entries(preferences).flatMap(([pattern, choice]) => {
    const isInTheWay = saysOff(choice, channel) && wanted.some((each) => covers(pattern, each));
    if (!isInTheWay) return [[pattern, choice]];
    const rest = lifted(choice, channel, channels);
    return Object.keys(rest).length ? [[pattern, rest]] : [];
  }));
  for (const other of topics) {
    if (!other.mandatory && !isOff(changed, other, channel) && within(other).every(staysOff)) {
      changed = switchedOff(changed, other, channel);
    }
  }
  return changed;
}

const namesOf = (channel) => [channel.id, channel.type, "*"];

function saysOff(choice, channel) {
  return choice === false || namesOf(channel).some((name) => choice[name] === false);
}

/** Returns the choice with this channel on, and every other as it was. */
function lifted(choice, channel, channels) {
  const rest = choice === false ? {} : { ...choice };
  for (const name of namesOf(channel)) delete rest[name];
  for (const other of channels) {
    if (other.id !== channel.id && saysOff(choice, other) && !saysOff(rest, other)) {
      rest[other.id] = false;
    }
  }
  return rest;
}
