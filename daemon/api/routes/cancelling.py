"""The route that cancels events: by id, by subject, or all that match a filter."""

from typing import Self

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from daemon.api.audit import WithAuditNote
from daemon.api.authorization import Grant, MayPublish
from daemon.api.bodies import JsonRoute
from daemon.api.event_filters import EventQuery
from daemon.api.openapi.declarations import raises
from daemon.api.services import WithServices
from daemon.api.views import Id, parse_id, parse_ids
from daemon.model.errors import Conflict, Invalid
from daemon.model.search import terms_of
from daemon.model.text import counted
from daemon.routing import cancellation, submission
from daemon.routing.submission import LONGEST_BATCH, SubjectName
from daemon.store import Transaction

router = APIRouter(prefix="/v1/events", tags=["events"], route_class=JsonRoute)


class CancelFilter(EventQuery):
    """Of the events that match, those are cancelled that have something yet to go out."""

    # A misspelt field would widen it.
    model_config = ConfigDict(extra="forbid")

    up_to: str | None = Field(None, pattern=r"^[0-9]{1,17}$")
    """From a dry run, so that no event is cancelled that came after it."""

    @field_validator("type", "q", "recipient", "channel")
    @classmethod
    def _is_not_blank(cls, value: str | None) -> str | None:
        if value is not None and not terms_of(value):
            raise ValueError("is blank; leave it out if every event is meant")
        return value


class Cancellation(submission.Request):
    ids: list[str] = Field(default_factory=list, max_length=LONGEST_BATCH, fail_fast=True)
    subjects: list[SubjectName] = Field(
        default_factory=list, max_length=LONGEST_BATCH, fail_fast=True
    )
    filter: CancelFilter | None = None
    dry_run: bool = False
    at_most: int | None = Field(None, ge=0)
    """Nothing is cancelled if the filter matches more events: older ones may have begun to."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.model_fields_set & {"ids", "subjects"} or self.filter):
            raise ValueError("give ids, subjects or a filter")
        return self


class Cancelled(BaseModel):
    cancelled: int
    """Deliveries and steps."""


class Matched(Cancelled):
    events: int
    expanding: bool
    """Some have an audience that is not yet planned in full, and so will stop more."""
    up_to: Id


@router.post("/cancel", responses=raises(Conflict))
async def cancel_events(
    wanted: Cancellation, grant: MayPublish, services: WithServices, note: WithAuditNote
) -> Matched | Cancelled:
    """Cancel events, and count the deliveries stopped. One that is being sent may still arrive."""
    store, clock, ids = services.store, services.clock, parse_ids(wanted.ids)
    if wanted.subjects and wanted.dry_run:
        raise Invalid("works with ids or a filter", "dry_run")
    if wanted.filter or wanted.dry_run:
        ids, counts = await store.read(lambda tx: _match(tx, grant, wanted), is_long=True)
    if wanted.dry_run:
        note.is_dry_run = True
        return counts
    if wanted.at_most is not None and len(ids) > wanted.at_most:
        raise Conflict(f"{counted(len(ids), 'event')} would be cancelled; count again", "at_most")
    subjects = [subject.to_subject() for subject in wanted.subjects]
    in_tenant = grant.history._replace(tenant=grant.tenant)
    # A filter cancels what it has counted, and not a correction that has been sent since.
    chosen = cancellation.Cancellation(grant.history, ids, with_updates=wanted.filter is None)
    stopped = await cancellation.cancel(store, clock, chosen)
    stopped += await cancellation.cancel_about(store, clock, in_tenant, subjects)
    note.target = str(ids[0]) if len(ids) == 1 else None
    note.detail = _in_words(wanted, len(ids), stopped)
    if wanted.filter:
        return counts.model_copy(update={"cancelled": stopped})
    return Cancelled(cancelled=stopped)


def _match(tx: Transaction, grant: Grant, wanted: Cancellation) -> tuple[list[int], Matched]:
    ids = {n for n in parse_ids(wanted.ids) if tx.events.in_history(n, grant.history)}
    if given := wanted.filter:
        ids.update(tx.history.unfinished_events(given.within(tx, grant), parse_id(given.up_to)))
    stoppable, is_expanding = tx.history.count_stoppable(ids), tx.history.is_any_expanding(ids)
    return sorted(ids), Matched(
        cancelled=stoppable, events=len(ids), expanding=is_expanding, up_to=str(max(ids, default=0))
    )


def _in_words(wanted: Cancellation, events: int, stopped: int) -> str:
    parts = [counted(events, "event")] if events or not wanted.subjects else []
    parts += [counted(len(wanted.subjects), "subject")] if wanted.subjects else []
    words = f"{counted(stopped, 'delivery', 'deliveries')} of {' and '.join(parts)}"
    if wanted.filter is None:
        return words
    given = wanted.filter.model_dump(exclude_none=True, exclude={"up_to"}, mode="json")
    # These two may name a person.
    shown = (name if name in ("q", "recipient") else f"{name} {v}" for name, v in given.items())
    return f"{words}, by {', '.join(shown)}" if given else f"{words}: all that were waiting"
