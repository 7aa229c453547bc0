// Sending oneself a test on a channel.

import { refresh } from "./choices.js";
import { api, channelName, say } from "./page.js";
import { actionButton, remark } from "./settings-row.js";

// The daemon gives up after 25 seconds.
const patientApi = api.with({ timeoutMs: 30_000 });

/** How each channel's last test went, or that it is under way. */
const outcomes = new Map();

export const forgetTest = (channel) => outcomes.delete(channel.id);

export function testButton(channel) {
  if (!channel.reachable && !channel.address) return null;
  const name = `${say("test_send")}: ${channelName(channel)}`;
  return actionButton(say("test_send"), `test-${channel.id}`, () => test(channel), { "aria-label": name });
}

export function testRemark(channel) {
  const outcome = outcomes.get(channel.id);
  // The address has failed since.
  if (!outcome || (outcome === "sent" && channel.problem)) return null;
  return remark(say(`test_${outcome}`), { sending: "quiet", sent: "good" }[outcome] ?? "bad");
}

async function test(channel) {
  outcomes.set(channel.id, "sending");
  try {
    const { outcome } = await patientApi.post(`v1/me/channels/${encodeURIComponent(channel.id)}/test`);
    await refresh().catch(console.warn);
    outcomes.set(channel.id, outcome);
  } catch (error) {
    if (error.status === 429) return outcomes.set(channel.id, "too_many");
    forgetTest(channel);
    throw error;
  }
}
