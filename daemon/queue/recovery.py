"""Finds what was being sent by a daemon that has died or gone silent."""

from daemon.config.channel import RetrySettings
from daemon.model.delivery import Attempt
from daemon.queue.attempt import CUT_SHORT
from daemon.queue.claiming import Claim
from daemon.queue.recording import Result
from daemon.store import Transaction


def abandoned_sends(
    tx: Transaction, channel: str, retry: RetrySettings, now: float, *, own_too: bool
) -> list[Result]:
    """Each counts as an attempt, so a message that crashes the daemon cannot do so for ever.

    `own_too` is for a node that has just started: it need not wait for its own leases to end.
    """
    claimed = tx.claims.abandoned(channel, own_too=own_too)
    if not claimed:
        return []
    deliveries = {d.id: d for d in tx.deliveries.get_many([e.delivery_id for _, e in claimed])}
    attempt = Attempt(now, 0, CUT_SHORT.label, CUT_SHORT.outcome.detail)
    claims = (Claim(token, entry, deliveries[entry.delivery_id]) for token, entry in claimed)
    return [Result(claim, retry, CUT_SHORT.outcome, attempt, at_once=True) for claim in claims]
