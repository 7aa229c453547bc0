"""Pages of a person's inbox, rendered as they are read."""

import base64
import math
import struct
import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from daemon.catalog.buttons import question_status
from daemon.catalog.event_text import EventText
from daemon.catalog.links import LinkForm, build_link
from daemon.catalog.renderer import Renderer
from daemon.catalog.templates import TemplateFailure
from daemon.model.errors import Invalid
from daemon.model.event import Event
from daemon.model.inbox import InboxCounts, InboxFilter, InboxRow
from daemon.model.question import Action, Question
from daemon.model.recipient import Recipient, RenderData
from daemon.store import Transaction

DEFAULT_PAGE = 50
LARGEST_PAGE = 100
_MOST_COUNTED = 1000
_LARGE = 5000
_CPU_SECONDS = 1.0
_LARGEST_TOTAL = 2_000_000
_CURSOR = struct.Struct(">dq")


class StoredPage(NamedTuple):
    rows: list[tuple[InboxRow, Event]]
    render_data: RenderData
    counts: InboxCounts
    needs_action: int
    next_cursor: str | None
    with_files: set[int]
    """The events whose files are still stored."""
    names: dict[str, str]
    """Of those who have acknowledged its events, by their ids."""


class Item(NamedTuple):
    row: InboxRow
    event: Event
    event_text: EventText
    links: dict[LinkForm, str | None]
    actions: list[Action]
    """Its links, and its answers while they can be given."""
    question: Question | None
    question_status: str


def is_large(tx: Transaction, wanted: InboxFilter, now: float) -> bool:
    """Return whether a pass over the rows that the filter starts from would be a long read."""
    rows = InboxFilter(wanted.tenant, wanted.recipient, archived=wanted.archived)
    return tx.inbox_pages.count(rows, _LARGE, now) == _LARGE


def read_page(
    tx: Transaction, wanted: InboxFilter, cursor: str | None, limit: int, now: float
) -> StoredPage:
    tenant, name, limit = wanted.tenant, wanted.recipient, min(limit, LARGEST_PAGE)
    found = tx.inbox_pages.page(wanted, _position(cursor), limit + 1, now)
    rows = found[: tx.events.fitting([row.event_id for row in found[:limit]])]
    events = tx.events.to_show([row.event_id for row in rows])
    acknowledgers = {event.acknowledged_by for event in events.values() if event.acknowledged_by}
    return StoredPage(
        [(row, events[row.event_id]) for row in rows],
        tx.render_data(tenant, events.values()),
        tx.inbox.counts(tenant, name),
        tx.inbox_pages.count(InboxFilter(tenant, name, needs_action=True), _MOST_COUNTED, now),
        _cursor(rows[-1]) if len(found) > len(rows) else None,
        tx.files.events_with_files(
            [number for number, event in events.items() if event.attachments]
        ),
        {n: each.shown_name for n, each in tx.recipients.get_many(tenant, acknowledgers).items()},
    )


def render_page(
    page: StoredPage, person: Recipient, renderer: Renderer, now: float
) -> tuple[list[Item], str | None]:
    """Return the items and the next cursor. A page that is slow or large ends early."""
    render_data = page.render_data
    user_locale = renderer.user_locale(person, render_data.tenant)
    site, words = renderer.site(render_data.tenant), renderer.words(user_locale.language)

    def event_text(event: Event) -> EventText:
        render_context = renderer.render_context(event, render_data, user_locale, person)
        render_context = render_context._replace(site=site.with_relative_links())
        if event.subject and (live_data := render_data.subject_data.get(event.subject)):
            current = replace(event, payload={**event.payload, **live_data})
            with suppress(Invalid, TemplateFailure):
                return renderer.fresh_text(current, render_context, check=False)
        return renderer.text_or_label(event, render_context)

    items: list[Item] = []
    deadline, size = time.thread_time() + _CPU_SECONDS, 0
    for row, event in page.rows:
        if items and (size > _LARGEST_TOTAL or time.thread_time() > deadline):
            return items, _cursor(items[-1].row)
        text = event_text(event)
        size += text.body.size
        links = {form: build_link(text.target, site, form) for form in LinkForm}
        question = render_data.question_of(event, now)
        actions = [
            action._replace(
                url=build_link(action.url, site.with_relative_links(), LinkForm.ABSOLUTE)
            )
            for action in text.actions
            if action.url or (question and question.is_open)
        ]
        status = question_status(question, text.actions, render_data, words)
        items.append(Item(row, event, text, links, actions, question, status))
    return items, page.next_cursor


def _cursor(row: InboxRow) -> str:
    return base64.urlsafe_b64encode(_CURSOR.pack(row.created_at, row.id)).decode().rstrip("=")


def _position(cursor: str | None) -> tuple[float, int] | None:
    """Decode a cursor. Returns `None`, the top of the list, for a malformed one."""
    try:
        created_at, row_id = _CURSOR.unpack(base64.urlsafe_b64decode(f"{cursor}=="))
    except (ValueError, struct.error):
        return None
    is_plausible = math.isfinite(created_at) and 1 <= created_at < 2**40 and 0 < row_id < 2**53
    return (created_at, row_id) if is_plausible else None
