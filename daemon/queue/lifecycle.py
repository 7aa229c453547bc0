"""Ending pending deliveries other than by an attempt."""

from collections import Counter
from collections.abc import Collection, Iterable

from daemon.model.bus import DeadLettered
from daemon.model.delivery import Delivery, Reason, Status
from daemon.store import Transaction


def end(
    tx: Transaction,
    deliveries: Collection[Delivery],
    status: Status,
    reason: Reason,
    now: float,
    detail: str | None = None,
) -> None:
    """For deliveries that are not being sent. Without `detail`, each keeps its last error."""
    if not deliveries:
        return
    for delivery in deliveries:
        delivery.end(status, reason, now, delivery.detail if detail is None else detail)
    ids = [delivery.id for delivery in deliveries]
    tx.queue.remove(ids)
    tx.holds.remove(ids)
    tx.deliveries.save(deliveries)
    report_deaths(tx, deliveries)


def withdraw(
    tx: Transaction, deliveries: Iterable[Delivery], reason: Reason, now: float, detail: str = ""
) -> list[Delivery]:
    """End pending deliveries, and return those that were stopped in time.

    One that is being sent counts as sent if that succeeds, and otherwise ends with `reason`.
    """
    stopped, digests = [], set()
    for delivery in deliveries:
        if delivery.digest_id is None:
            if not tx.claims.withdraw(delivery.id, reason):
                stopped.append(delivery)
        elif delivery.status is not Status.SENDING:
            digests.add(delivery.digest_id)
            delivery.digest_id, delivery.attempts = None, []
            stopped.append(delivery)
    end(tx, stopped, status_when_withdrawn(reason), reason, now, detail)
    for digest_id in digests:
        if not tx.deliveries.members_of(digest_id):
            end(tx, tx.deliveries.get_many([digest_id]), Status.CANCELLED, reason, now, detail)
    # What stood behind them may go now.
    for channel in {delivery.channel for delivery in stopped}:
        tx.queue.wake(channel)
    return stopped


def status_when_withdrawn(reason: Reason) -> Status:
    return Status.DEAD if reason is Reason.EVICTED else Status.CANCELLED


def report_deaths(tx: Transaction, deliveries: Iterable[Delivery]) -> None:
    """The daemon's own events die quietly, or the news of each death could cause the next."""
    dead = [delivery for delivery in deliveries if delivery.status is Status.DEAD]
    if dead:
        events = tx.events.get_many({delivery.event_id for delivery in dead})
        deaths = Counter((d.channel, d.reason) for d in dead if not events[d.event_id].is_own)
        for (channel, reason), letters in deaths.items():
            tx.report(DeadLettered(channel, reason or Reason.REJECTED, letters))
