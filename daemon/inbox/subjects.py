"""Applies changes of a subject's state to the inbox rows about it, a bounded step at a time."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from daemon.model.event import Subject
from daemon.model.slices import slices
from daemon.store import Store, Transaction
from daemon.store.subjects import SubjectState

_STEP = 2000


async def update_subject(
    store: Store, tenant: str, subject: Subject, given: Mapping[str, Any]
) -> SubjectState:
    """Apply the fields in `given` and return the state. `hidden` and `visible_to` are a pair."""

    def save(tx: Transaction) -> tuple[SubjectState, bool]:
        state = _changed(tx, tx.subjects.get(tenant, subject) or SubjectState(), given)
        tx.subjects.save(tenant, subject, state)
        first = tx.inbox.about(tenant, subject.key, _STEP)
        follow(first, tx)
        return state, len(first) == _STEP

    def follow(ids: Sequence[int], tx: Transaction) -> None:
        # Read again, since a later request may have changed it.
        if ids and (state := tx.subjects.get(tenant, subject)):
            tx.inbox.follow_subject(
                tenant, ids, state, reopens="resolved" in given, has_new_data="data" in given
            )
            if "data" in given and not given["data"]:
                tx.search_index.renew_for_rows(ids)

    state, has_more = await store.write(save)
    ids = await store.read(lambda tx: tx.inbox.about(tenant, subject.key)) if has_more else []
    for some in slices(ids, _STEP):
        await store.write(partial(follow, some))
    return state


async def delete_subject(store: Store, tenant: str, subject: Subject) -> None:
    """Drop the subject's data and resolve its requests. A hidden subject stays hidden."""
    left = await update_subject(store, tenant, subject, {"data": None, "resolved": True})

    def is_still_coming(tx: Transaction) -> bool:
        pending = tx.deliveries.events_pending_about(tenant, subject.key)
        return bool(pending or tx.expansions.events_about(tenant, subject.key))

    def delete(tx: Transaction) -> None:
        state = tx.subjects.get(tenant, subject)
        if state == SubjectState(None, False, frozenset(), left.resolved_up_to):
            tx.subjects.delete(tenant, subject)

    if not await store.read(is_still_coming):
        await store.write(delete)


def _changed(tx: Transaction, state: SubjectState, given: Mapping[str, Any]) -> SubjectState:
    if "data" in given:
        state = state._replace(data=given["data"])
    if given.keys() & {"hidden", "visible_to"}:
        visible_to = frozenset(given.get("visible_to") or ())
        state = state._replace(hidden=bool(given.get("hidden")), visible_to=visible_to)
    if "resolved" in given:
        # It covers requests whose rows are still on their way, but not one made afterwards.
        state = state._replace(resolved_up_to=tx.new_id() if given["resolved"] else 0)
    return state
