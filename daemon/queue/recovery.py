"""Recovery from a daemon that has died or been stopped, and from a channel that was broken."""

from daemon.config.channel import RetrySettings
from daemon.model.delivery import Attempt
from daemon.queue import lifecycle
from daemon.queue.attempt import INTERRUPTED_RESULT
from daemon.queue.claiming import Claim
from daemon.queue.recording import Result
from daemon.store import Transaction
from daemon.store.ids import time_of
from daemon.store.queue import WaitCause

_SECONDS_FOR_A_RESOLVE = 90.0


def abandoned_sends(
    tx: Transaction, channel: str, retry: RetrySettings, now: float, *, own_too: bool
) -> list[Result]:
    """Return a result for each expired claim. Each counts as a crash, to end crash loops.

    `own_too` is for a node that has just started: it need not wait for its own leases to end.
    """
    claimed = tx.claims.abandoned(channel, own_too=own_too)
    deliveries = {d.id: d for d in tx.deliveries.get_many([e.delivery_id for _, e in claimed])}
    attempt = Attempt(now, 0, INTERRUPTED_RESULT.label, INTERRUPTED_RESULT.outcome.detail)
    lifecycle.remove_orphans(tx, {entry.delivery_id for _, entry in claimed} - deliveries.keys())
    claims = (
        Claim(t, e, deliveries[e.delivery_id]) for t, e in claimed if e.delivery_id in deliveries
    )
    return [
        Result(claim, retry, INTERRUPTED_RESULT.outcome, attempt, at_once=True, crashed=True)
        for claim in claims
    ]


def note_running(tx: Transaction, steady: float) -> None:
    """Record that a daemon is running, unless nothing depends on that."""
    if tx.queue.newest_position() or tx.installation.has_deadlines():
        tx.installation.note_running(steady)


def discount_downtime(tx: Transaction, steady: float, now: float) -> None:
    """At start, keep the time in which no daemon ran from counting towards any deadline."""
    if tx.nodes.is_alone():
        stopped_at = max(tx.installation.last_running(), time_of(tx.queue.newest_position() or 0))
        tx.channels.add_downtime(downtime := max(steady - stopped_at, 0))
        tx.installation.add_downtime(downtime)
        if downtime > _SECONDS_FOR_A_RESOLVE:
            # An alert may have resolved meanwhile, which its sender is about to say again.
            tx.escalations.put_off_for_alerts(now + _SECONDS_FOR_A_RESOLVE)
        note_running(tx, steady)


def after_reset(tx: Transaction, channel: str) -> set[WaitCause]:
    """End every wait on a channel, because the operator has asked for that.

    Like the next function, it returns what is left for `Sender.end_waits`.
    """
    tx.channels.clear_waits(channel)
    return tx.queue.end_waits_for(channel, list(WaitCause))


def after_reconnection(tx: Transaction, channel: str) -> set[WaitCause]:
    """Undo what a channel's earlier connection may be to blame for: waits and addresses off."""
    tx.activity.forget_outcome(channel)
    tx.channels.clear_waits(channel)
    tx.addresses.switch_all_on(channel)
    return tx.queue.end_waits_for(channel, [WaitCause.CHANNEL_FAULT, WaitCause.PUT_OFF])
