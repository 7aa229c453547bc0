// The lines of the preferences table. A topic is `{ pattern, label, kind, category, mandatory }`.

/** Whether an entry for `pattern` applies to all of `topic`. */
export function covers(pattern, topic) {
  if (pattern === "*" || pattern === topic.pattern) return true;
  if (!pattern.endsWith(".*")) return false;
  const prefix = pattern.slice(0, -2);
  return prefix === topic.category || `${topic.pattern}.`.startsWith(`${prefix}.`);
}

/** Returns `topic` and the topics that it covers, as far as the person has a say in them. */
export const within = (topic, topics) =>
  topics.filter((each) => !each.mandatory && covers(topic.pattern, each));

/** Returns a topic for each category, followed by those of its types. */
export function declaredTopics(types) {
  return [...new Set(types.map((type) => type.category.key))].flatMap((category) => {
    const members = types.filter((type) => type.category.key === category);
    const mandatory = members.every((type) => type.mandatory);
    return [
      { pattern: `${category}.*`, label: members[0].category.label, kind: "group", mandatory },
      ...members.map(({ type, label, mandatory }) => ({ pattern: type, label, category, kind: "member", mandatory })),
    ];
  });
}
