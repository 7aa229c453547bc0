// Cancelling events, after the operator has seen how much that stops.

import { confirmed } from "./dialogs.js";
import { counted } from "./format.js";

const PATH = "v1/events/cancel";

/** Cancels `{ ids }` or `{ filter }`, which `scope` describes. Returns the outcome in words. */
export async function cancelEvents(client, wanted, scope) {
  const found = await client.post(PATH, { ...wanted, dry_run: true });
  if (!found.events) return "Nothing is waiting, so there is nothing to cancel";
  const events = counted(found.events, "event");
  const isConfirmed = await confirmed({
    question: `Cancel ${events}?`,
    notes: [
      scope,
      `This stops ${messages(found.cancelled)}, to all people and on all channels. What has been sent stays sent.`,
      ...(found.expanding ? ["It also stops the rest of an audience that is still being worked through."] : []),
      "It cannot be undone.",
    ],
    yes: `Cancel ${events}`,
  });
  if (!isConfirmed) return null;
  // What has come in since the count is left alone, and if older events have begun to match it is refused.
  const selection = wanted.filter
    ? { filter: { ...wanted.filter, up_to: found.up_to }, at_most: found.events }
    : wanted;
  return `Cancelled ${messages((await client.post(PATH, selection)).cancelled)}`;
}

const messages = (count) => counted(count, "waiting delivery or escalation step", "waiting deliveries and escalation steps");
