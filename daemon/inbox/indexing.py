"""Indexes for search the events whose text is rendered or long, and those from before an upgrade.

It is done just after the commit, since a template may be too slow for the commit itself.
"""

import math
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import anyio

from daemon.catalog.formats import UserLocale
from daemon.catalog.renderer import Renderer
from daemon.loading import CurrentSetup
from daemon.loading.remembered_types import recall_types
from daemon.model.bus import SEARCH_INDEX
from daemon.model.clock import Clock
from daemon.model.computing import compute
from daemon.model.event import Event
from daemon.model.inbox import InboxFilter
from daemon.model.recipient import Recipient, RenderData
from daemon.model.resources import shortage
from daemon.model.search import words_of
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction

_STEP = 100
_STEP_SECONDS = 0.2
_READERS = 50
_MOST_LOCALES = 5
_LONGEST_WAIT = 1.0


class _Unindexed(NamedTuple):
    event: Event
    render_data: RenderData
    locales: Iterable[UserLocale]


class SearchIndexer(Worker):
    def __init__(self, store: Store, current: CurrentSetup, clock: Clock) -> None:
        super().__init__("the search index", clock, store, SEARCH_INDEX)
        self._current = current

    async def step(self) -> float:
        if not (waiting := await self._store.read(self._waiting)):
            return math.inf
        found, deadline = [], time.monotonic() + _STEP_SECONDS
        for each in waiting:
            found.append((each.event, await _try(self._current.renderer, each)))
            if time.monotonic() > deadline:
                break
        await self._write(partial(_save, found))
        return 0

    def _waiting(self, tx: Transaction) -> list[_Unindexed]:
        ids = tx.search_index.pending(_STEP)
        events = tx.events.to_show(ids[: tx.events.fitting(ids)]).values()
        recall_types(tx, self._current.setup.catalog, events)
        return [self._with_readers(tx, event) for event in sorted(events, key=lambda e: -e.id)]

    def _with_readers(self, tx: Transaction, event: Event) -> _Unindexed:
        """Add the locales of its inbox rows so far. Later rows are indexed with their sent text."""
        data = tx.render_data(event.tenant, [event])
        names = tx.search_index.readers(event.id, _READERS) if event.declared else []
        people = [None, *tx.recipients.get_many(event.tenant, names).values()]
        locales = (self._current.renderer.user_locale(person, data.tenant) for person in people)
        by_language = {locale.language: locale for locale in locales}
        return _Unindexed(event, data, list(by_language.values())[:_MOST_LOCALES])


async def wait_for_index(store: Store, person: Recipient, now: float) -> None:
    """Wait, but not for long, until a search would find the person's newest item."""

    def is_behind(tx: Transaction) -> bool:
        newest = tx.inbox_pages.page(InboxFilter(person.tenant, person.id), None, 1, now)
        return any(tx.search_index.is_pending(row.event_id) for row in newest)

    with anyio.move_on_after(_LONGEST_WAIT):
        while await store.read(is_behind):  # noqa: ASYNC110 - another node may do the indexing
            await anyio.sleep(_LONGEST_WAIT / 50)


async def _try(renderer: Renderer, unindexed: _Unindexed) -> str:
    """Return its words. One that cannot be rendered is found by what its sender wrote."""
    try:
        return await compute(_words, renderer, unindexed)
    except Exception as error:
        if shortage(error):
            raise
        return await compute(words_of, unindexed.event.title, unindexed.event.body)


def _words(renderer: Renderer, unindexed: _Unindexed) -> str:
    event, data, locales = unindexed
    if event.has_own_text:
        return words_of(event.title, event.body)
    texts = [renderer.event_text(event, data, locale) for locale in locales]
    return words_of(*(text.title for text in texts), *(text.body.plain for text in texts))


def _save(found: Sequence[tuple[Event, str]], tx: Transaction) -> None:
    for event, words in found:
        tx.search_index.add(event, words)
        tx.search_index.finish(event)
