// Reads and edits the list of patterns whose messages wait for the daily digest.

import { covers, within } from "./topics.js";

export const isInDigest = (patterns, topic) => patterns.some((pattern) => covers(pattern, topic));

export function addedToDigest(patterns, topic, topics) {
  const narrower = within(topic, topics).map((each) => each.pattern);
  return [...patterns.filter((pattern) => !narrower.includes(pattern)), topic.pattern];
}

/** The list has no exceptions, so a wider pattern gives way to one for each other line that it covered. */
export function takenFromDigest(patterns, topic, topics) {
  const leaving = within(topic, topics);
  const stays = (each) => !leaving.includes(each) && isInDigest(patterns, each);
  let kept = patterns.filter((pattern) => !leaving.some((each) => covers(pattern, each)));
  for (const other of topics) {
    if (!other.mandatory && !isInDigest(kept, other) && within(other, topics).every(stays)) {
      kept = addedToDigest(kept, other, topics);
    }
  }
  return kept;
}
