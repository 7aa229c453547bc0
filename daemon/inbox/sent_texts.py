"""Keeps for history the rendered text with which an event arrived in an inbox.

An inbox renders on reading, so nothing else would. It is done here, just after the commit, because
a template may be too slow for the commit itself.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from daemon.catalog.links import link_or_path
from daemon.catalog.render_inputs import Content
from daemon.catalog.renderer import Renderer
from daemon.catalog.sent_text import sent_text
from daemon.loading import CurrentSetup
from daemon.loading.remembered_types import recall_types
from daemon.model.bus import INBOX_TEXTS
from daemon.model.clock import Clock
from daemon.model.computing import compute
from daemon.model.delivery import SentText
from daemon.model.resources import shortage
from daemon.model.search import words_of
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction

_STEP = 500
_TEXTS_A_STEP = 50


class _Batch(NamedTuple):
    """Inbox deliveries that show the same text."""

    content: Content
    ids: list[int]


_Rendered = tuple[str, SentText, str]
"""A language, a text, and its words for search."""


class InboxTextWorker(Worker):
    def __init__(self, store: Store, current: CurrentSetup, clock: Clock) -> None:
        super().__init__("the texts of inbox rows", clock, store, INBOX_TEXTS)
        self._current = current

    async def step(self) -> float:
        renderer = self._current.renderer
        if not (batches := await self._store.read(self._waiting)):
            return math.inf
        rendered = {n: await _try(renderer, batch.content) for n, batch in enumerate(batches)}
        await self._write(partial(_save, batches, rendered))
        return 0

    def _waiting(self, tx: Transaction) -> list[_Batch]:
        waiting = tx.deliveries.get_many(tx.sent_texts.pending(_STEP))
        waiting = waiting[: tx.events.fitting([each.event_id for each in waiting])]
        events = tx.events.to_show({each.event_id for each in waiting})
        recall_types(tx, self._current.setup.catalog, events.values())
        batches: dict[object, _Batch] = {}
        for tenant in {each.tenant for each in waiting}:
            theirs = [each for each in waiting if each.tenant == tenant]
            people = tx.recipients.get_many(tenant, {each.recipient for each in theirs})
            data = tx.render_data(tenant, [events[n] for n in {each.event_id for each in theirs}])
            for delivery in theirs:
                event, person = events[delivery.event_id], people.get(delivery.recipient)
                seen = data.seen_by(delivery.recipient)
                locale = self._current.renderer.user_locale(person, data.tenant)
                reader = self._current.renderer.is_personal(event) and delivery.recipient
                key = (event.id, locale, event.subject in seen.subject_data, reader)
                batch = batches.setdefault(key, _Batch(Content([event], person, seen), []))
                batch.ids.append(delivery.id)
        return list(batches.values())[:_TEXTS_A_STEP]


async def _try(renderer: Renderer, content: Content) -> _Rendered | None:
    """Return `None` if it cannot be rendered. History then has no text, as the inbox has none."""
    try:
        return await compute(_render, renderer, content)
    except Exception as error:
        if shortage(error):
            raise
        return None


def _render(renderer: Renderer, content: Content) -> _Rendered:
    events, person, data, *_ = content
    locale = renderer.user_locale(person, data.tenant)
    text = renderer.event_text(events[0], data, locale, person)
    url, path = link_or_path(text.target, renderer.site(data.tenant))
    actors = renderer.actors_named(content)
    sent = sent_text(events, actors, text.title, text.body, url or path)
    # An event's words are searched by all its readers, so they must say nothing of this one.
    shared = (
        renderer.text_or_label(events[0], renderer.render_context(events[0], data, locale))
        if renderer.is_personal(events[0])
        else text
    )
    return text.language, sent, words_of(shared.title, shared.body.plain)


def _save(batches: list[_Batch], rendered: Mapping[int, _Rendered | None], tx: Transaction) -> None:
    for number, (content, ids) in enumerate(batches):
        language, text, words = rendered[number] or (None, None, "")
        if tx.sent_texts.fill_pending(ids, language, text and text.id) and text:
            tx.sent_texts.add(content.render_data.tenant.id, [text])
            tx.search_index.add(content.events[0], words)
