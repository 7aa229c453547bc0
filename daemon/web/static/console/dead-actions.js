// Replaying and discarding dead letters. A `selection` is what the API takes: ids, or a filter.

import { api } from "./client.js";
import { confirmed } from "./dialogs.js";
import { counted, number } from "./format.js";

export const letters = (count) => counted(count, "dead letter");

/** Returns how many were replayed, and why the others were not. */
export async function replay(selection) {
  const { replayed, why_not } = await api.post("v1/dead-letters/replay", selection);
  const others = why_not.map(({ count, explanation }) => `${number(count)} not replayed: ${explanation}`);
  if (!replayed && !others.length) return "Nothing was replayed: these are no longer dead letters";
  return [replayed > 0 && `${number(replayed)} replayed`, ...others].filter(Boolean).join("\n");
}

export async function replayMany(selection, count, scope) {
  const notes = [scope, "They are queued and sent again. Mend the cause first, or they will fail again."];
  return await confirmed({ question: `Replay ${letters(count)}?`, notes, yes: `Replay ${number(count)}` })
    && replay(selection);
}

export async function discard(selection, count, scope) {
  const notes = [scope, "What is discarded stays in history, and can never be replayed."];
  if (!await confirmed({ question: `Discard ${letters(count)}?`, notes, yes: `Discard ${number(count)}` })) return null;
  const { purged } = await api.post("v1/dead-letters/purge", selection);
  return purged ? `${number(purged)} discarded` : "Nothing was discarded: these are no longer dead letters";
}

export const discardOne = (id, scope) => discard({ ids: [id] }, 1, scope);
