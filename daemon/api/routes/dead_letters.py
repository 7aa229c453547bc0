"""Dead letters: listed, replayed or purged."""

from typing import Self

from fastapi import APIRouter
from pydantic import BaseModel, Field, model_validator

from daemon.api.authorization import Grant, MayReadHistory, MaySteerEvents
from daemon.api.bodies import JsonRoute
from daemon.api.services import WithServices
from daemon.api.views import LARGEST_PAGE, DeliveryView, Limit, Page, parse_id, split_page
from daemon.config.names import Name
from daemon.model.text import cut_middle
from daemon.routing.submission import Request
from daemon.store import Transaction
from daemon.store.dead_letters import DeadFilter

router = APIRouter(prefix="/v1/dead-letters", tags=["dead letters"], route_class=JsonRoute)


class DeadLetterView(DeliveryView):
    type: str | None
    title: str


class Selection(Request):
    ids: list[str] | None = Field(None, max_length=10_000, fail_fast=True)
    channel: Name | None = None
    all: bool = False

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if self.ids is None and self.channel is None and not self.all:
            raise ValueError('give ids, a channel, or "all": true')
        return self

    def within(self, grant: Grant) -> DeadFilter:
        ids = None if self.ids is None else [parse_id(text) or 0 for text in self.ids]
        return DeadFilter(grant.history.tenant, self.channel, ids)


class Replayed(BaseModel):
    replayed: int
    left: int
    skipped: int


class Purged(BaseModel):
    purged: int


@router.get("")
async def list_dead_letters(
    grant: MayReadHistory,
    services: WithServices,
    before: str | None = None,
    limit: Limit = 50,
    channel: str | None = None,
) -> Page[DeadLetterView]:
    limit = min(limit, LARGEST_PAGE)

    def read(tx: Transaction) -> Page[DeadLetterView]:
        wanted = DeadFilter(grant.history.tenant, channel)
        found = tx.dead_letters.newest(wanted, parse_id(before), limit + 1)
        fitting = tx.events.fitting([letter.event_id for letter in found[:limit]])
        page, cursor = split_page(found, fitting, lambda letter: letter.id)
        events = tx.events.to_show({letter.event_id for letter in page})
        items = [
            DeadLetterView(
                **dict(DeliveryView.of(letter)),
                type=(event := events[letter.event_id]).type,
                title=cut_middle(event.title or event.body, 200),
            )
            for letter in page
        ]
        return Page(items=items, next_cursor=cursor)

    return await services.store.read(read)


@router.post("/replay")
async def replay(selection: Selection, grant: MaySteerEvents, services: WithServices) -> Replayed:
    """Queue dead letters again.

    `left` counts those whose queue is full, or whose channel or device is gone, and `skipped`
    those that may no longer go to their person.
    """
    return Replayed(**(await services.dead_letters.replay(selection.within(grant)))._asdict())


@router.post("/purge")
async def purge(selection: Selection, grant: MaySteerEvents, services: WithServices) -> Purged:
    return Purged(purged=await services.dead_letters.purge(selection.within(grant)))
