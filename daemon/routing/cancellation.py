"""Cancelling events on request, a bounded step a transaction.

An event is marked in its first step. From then on the claim refuses whatever is left of it.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from daemon.model.clock import Clock
from daemon.model.delivery import Reason
from daemon.model.escalation import StepState
from daemon.model.event import Event, Subject, UpdateKind
from daemon.model.slices import slices
from daemon.queue import lifecycle
from daemon.store import Store, Transaction
from daemon.store.history import EventFilter

_ROWS_A_STEP = 500
_ROWS_AN_EVENT = 5
_BYTES_A_ROW = 10_000


class Cancellation(NamedTuple):
    """Events to cancel, as far as they are within `scope` and pass `only`."""

    scope: EventFilter
    ids: Sequence[int]
    only: Callable[[Event], bool] = lambda _: True
    unfinished: int | None = None
    """An event that is marked, and has more deliveries than its step could stop."""
    with_updates: bool = True
    """Whether to cancel the updates that have taken over what was left of them."""


def pending_about(tx: Transaction, tenant: str, subject: Subject) -> set[int]:
    """Return the events about a subject that have something left to stop."""
    return {
        *tx.deliveries.events_pending_about(tenant, subject.key),
        *tx.escalations.events_about(tenant, subject.key),
        *tx.expansions.events_about(tenant, subject.key),
        *tx.questions.open_about(tenant, subject.key),
    }


async def cancel_about(
    store: Store, clock: Clock, scope: EventFilter, subjects: Iterable[Subject]
) -> int:
    """Cancel the events about these subjects of the scope's tenant. It counts as `cancel` does."""
    tenant, subjects = scope.tenant, set(subjects)
    assert tenant is not None

    def note(tx: Transaction) -> None:
        for subject in subjects:
            tx.withdrawals.add(tenant, subject.key, tx.new_id())

    if not subjects:
        return 0
    await store.write(note)
    ids = await store.read(lambda tx: {n for s in subjects for n in pending_about(tx, tenant, s)})
    return await cancel(store, clock, Cancellation(scope, sorted(ids)))


async def cancel(store: Store, clock: Clock, left: Cancellation) -> int:
    """Cancel the events, and count the deliveries and steps that were stopped."""
    stopped = 0
    while left.ids or left.unfinished:
        if left.unfinished:
            stopped += await _finish(store, clock, left.unfinished)
        count, left = await store.write(partial(cancel_some, wanted=left, now=clock.now()))
        stopped += count
    return stopped


def cancel_some(tx: Transaction, wanted: Cancellation, now: float) -> tuple[int, Cancellation]:
    """Do one step, and return its count with what is left for `cancel`."""
    stopped = rows = done = 0
    unfinished, updates = None, set()
    while done < len(wanted.ids) and rows < _ROWS_A_STEP:
        found = tx.events.in_history(wanted.ids[done], wanted.scope)
        done, rows = done + 1, rows + _ROWS_AN_EVENT
        if found:
            rows += found.event.size // _BYTES_A_ROW
        if found and wanted.only(event := found.event):
            stopped += _mark(tx, event, now)
            unsent = tx.deliveries.unsent_of_event(event.id, limit=_ROWS_A_STEP)
            stopped += _withdraw(unsent, now, tx)
            rows += len(unsent)
            unfinished = event.id if len(unsent) == _ROWS_A_STEP else None
            head = tx.threads.head(event.thread) if event.thread and wanted.with_updates else None
            if head and head.id > event.id and head.kind is not UpdateKind.RESOLVED:
                updates.add(head.id)
    left = wanted._replace(ids=[*wanted.ids[done:], *updates], unfinished=unfinished)
    return stopped, left


def _mark(tx: Transaction, event: Event, now: float) -> int:
    tx.events.mark_cancelled(event.id)
    if event.question:
        tx.questions.withdraw(event.question, now)
    tx.withdrawals.add(event.tenant, event.id, tx.new_id())
    if tx.expansions.stop(event.id):
        tx.events.note(event.id, "It was cancelled before all its audience was reached.")
    return tx.escalations.end(event.id, StepState.CANCELLED)


async def _finish(store: Store, clock: Clock, event_id: int) -> int:
    ids, stopped = await store.read(lambda tx: tx.deliveries.unsent_of_event(event_id)), 0
    for some in slices(ids, _ROWS_A_STEP):
        stopped += await store.write(partial(_withdraw, some, clock.now()))
    return stopped


def _withdraw(ids: Sequence[int], now: float, tx: Transaction) -> int:
    return len(lifecycle.withdraw(tx, ids, Reason.REQUESTED, now))
