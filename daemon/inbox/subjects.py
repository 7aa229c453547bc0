"""Applies changes of a subject's state to the inbox rows about it."""

from collections.abc import Mapping
from typing import Any

from daemon.model.event import Subject
from daemon.store import Transaction
from daemon.store.subjects import SubjectState


def update_subject(
    tx: Transaction, tenant: str, subject: Subject, given: Mapping[str, Any]
) -> SubjectState:
    """Apply the fields in `given` and return the state. `hidden` and `visible_to` are a pair."""
    state = tx.subjects.get(tenant, subject) or SubjectState()
    if "data" in given:
        state = state._replace(data=given["data"])
    if given.keys() & {"hidden", "visible_to"}:
        visible_to = frozenset(given.get("visible_to") or ())
        state = state._replace(hidden=bool(given.get("hidden")), visible_to=visible_to)
        tx.inbox.set_hidden(tenant, subject.key, state)
    if "resolved" in given:
        # It covers requests whose rows are still on their way, but not one made afterwards.
        state = state._replace(resolved_up_to=tx.new_id() if given["resolved"] else 0)
        tx.inbox.set_open(tenant, subject.key, not given["resolved"])
    tx.subjects.save(tenant, subject, state)
    return state


def delete_subject(tx: Transaction, tenant: str, subject: Subject) -> None:
    """Drop the subject's data and resolve its requests. A hidden subject stays hidden."""
    state = update_subject(tx, tenant, subject, {"data": None, "resolved": True})
    still_coming = tx.deliveries.events_pending_about(tenant, subject.key)
    still_coming += tx.expansions.events_about(tenant, subject.key)
    if not (state.hidden or state.visible_to or still_coming):
        tx.subjects.delete(tenant, subject)
