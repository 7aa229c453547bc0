"""Dead letters: listed, grouped by cause, replayed or purged."""

from datetime import datetime
from typing import Self

from fastapi import APIRouter
from pydantic import BaseModel, Field, model_validator

from daemon.api.audit import AuditNote, WithAuditNote
from daemon.api.authorization import Grant, MayReadHistory, MaySteerEvents
from daemon.api.bodies import JsonRoute
from daemon.api.delivery_views import DeliveryView
from daemon.api.services import WithServices
from daemon.api.views import LARGEST_PAGE, Limit, Page, parse_id, split_page
from daemon.config.names import Name
from daemon.model.delivery import Reason
from daemon.model.text import counted, cut_middle
from daemon.routing.submission import Request
from daemon.store import Transaction
from daemon.store.dead_letters import DeadFilter
from daemon.store.history import Remarks

router = APIRouter(prefix="/v1/dead-letters", tags=["dead letters"], route_class=JsonRoute)

_MOST_CAUSES = 50
_NO_DEAD_LETTER = {
    "discarded": "it was discarded, or its event was cancelled",
    "not_dead": "it is not dead; it may have been replayed already",
    "unknown": "there is no such delivery",
}


class DeadLetterView(DeliveryView):
    type: str | None
    title: str
    sensitive: bool


class Selection(Request):
    ids: list[str] | None = Field(None, max_length=10_000, fail_fast=True)
    channel: Name | None = None
    reason: Name | None = None
    detail: str | None = None
    all: bool = False
    up_to: str | None = Field(None, pattern=r"^[0-9]{1,12}(\.[0-9]{1,20})?$")
    """From `/causes`, to leave out the letters that have died since."""

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if self.ids is None and not (self.channel or self.reason or self.all):
            raise ValueError('give ids, a channel, a reason, or "all": true')
        return self

    def within(self, grant: Grant) -> DeadFilter:
        ids = None if self.ids is None else {parse_id(text) or 0 for text in self.ids}
        died_by = float(self.up_to) if self.up_to else None
        return DeadFilter(
            grant.history.tenant, self.channel, ids, self.reason, self.detail, died_by
        )

    def describe(self, note: AuditNote, outcome: str) -> None:
        chosen = "all" if self.ids is None else counted(len(self.ids), "chosen letter")
        note.target = self.ids[0] if self.ids and not self.ids[1:] else self.channel
        note.detail = f"{outcome} of {' '.join(filter(None, [chosen, self.reason]))}"


class CauseView(BaseModel):
    channel: str
    reason: str
    explanation: str
    detail: str
    count: int
    last_at: datetime


class Causes(BaseModel):
    items: list[CauseView]
    total: int
    up_to: str


class WhyNot(BaseModel):
    reason: str
    explanation: str
    count: int


class Replayed(BaseModel):
    replayed: int
    left: int
    skipped: int
    why_not: list[WhyNot]


class Purged(BaseModel):
    purged: int


@router.get("")
async def list_dead_letters(
    grant: MayReadHistory,
    services: WithServices,
    before: str | None = None,
    limit: Limit = 50,
    channel: str | None = None,
    reason: str | None = None,
    detail: str | None = None,
) -> Page[DeadLetterView]:
    """List the dead and dropped deliveries, newest first."""
    limit = min(limit, LARGEST_PAGE)
    wanted = DeadFilter(grant.history.tenant, channel, reason=reason, detail=detail)

    def read(tx: Transaction) -> Page[DeadLetterView]:
        found = tx.dead_letters.newest(wanted, parse_id(before), limit + 1)
        fitting = tx.events.fitting([letter.event_id for letter in found[:limit]])
        page, cursor = split_page(found, fitting, lambda letter: letter.id)
        events = tx.events.to_show({letter.event_id for letter in page})
        remarks = tx.history.remarks([letter.id for letter in page])
        items = [
            DeadLetterView(
                **dict(DeliveryView.of(letter, remarks.get(letter.id, Remarks()))),
                type=(event := events[letter.event_id]).type,
                title=cut_middle(event.title or event.body, 200),
                sensitive=event.sensitive,
            )
            for letter in page
        ]
        return Page(items=items, next_cursor=cursor)

    return await services.store.read(read, is_long=reason is not None)


@router.get("/causes", operation_id="list_dead_letter_causes")
async def list_causes(
    grant: MayReadHistory, services: WithServices, channel: str | None = None
) -> Causes:
    """Group the dead letters by channel, reason and the provider's words: the 50 largest groups."""
    wanted = DeadFilter(grant.history.tenant, channel)

    def read(tx: Transaction) -> Causes:
        total, last_at = tx.dead_letters.count(wanted)
        items = [
            CauseView.model_validate(
                cause._asdict()
                | {"count": cause.letters, "explanation": Reason.words_of(cause.reason)}
            )
            for cause in tx.dead_letters.causes(wanted, _MOST_CAUSES)
        ]
        return Causes(items=items, total=total, up_to=repr(last_at or 0))

    return await services.store.read(read, is_long=True)


@router.post("/replay", operation_id="replay_dead_letters")
async def replay(
    selection: Selection, grant: MaySteerEvents, services: WithServices, note: WithAuditNote
) -> Replayed:
    """Queue dead letters again.

    `left` counts those whose queue is full, or whose channel or device is gone, and `skipped`
    those that may no longer go to their person.
    """
    result = await services.dead_letters.replay(selection.within(grant), grant.key.name)
    selection.describe(note, f"{result.replayed:,} replayed")
    why_not = [
        WhyNot(reason=code, explanation=_NO_DEAD_LETTER.get(code) or Reason.words_of(code), count=n)
        for code, n in result.why_not.most_common()
    ]
    return Replayed.model_validate(result._asdict() | {"why_not": why_not})


@router.post("/purge", operation_id="purge_dead_letters")
async def purge(
    selection: Selection, grant: MaySteerEvents, services: WithServices, note: WithAuditNote
) -> Purged:
    """Discard dead letters."""
    purged = await services.dead_letters.purge(selection.within(grant))
    selection.describe(note, f"{purged:,} discarded")
    return Purged(purged=purged)
