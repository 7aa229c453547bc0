"""Events, and the idempotency keys they came with."""

import dataclasses
import json
import sys
from collections.abc import Collection, Sequence
from itertools import compress
from operator import attrgetter, ne
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from daemon.model.event import (
    SENSITIVE_FIELDS,
    AlertInfo,
    AlertName,
    AlertStatus,
    Event,
    Priority,
    Subject,
    UpdateKind,
)
from daemon.model.file import File
from daemon.model.question import Action
from daemon.model.search import words_of
from daemon.store.files import Files
from daemon.store.history import EventFilter
from daemon.store.inbox_revisions import InboxRevisions
from daemon.store.search import SearchIndex
from daemon.store.sensitive import SensitiveContents
from daemon.store.sql import Tables, dump, marks, where

_ACCEPTED: tuple[str, ...] = ("id", "tenant", "publisher", "type", "actor", "created_at")
_ACCEPTED += ("thread", "update_kind", "sequence", "question", "acknowledged_at", "acknowledged_by")
_COLUMNS = (*_ACCEPTED, "is_cancelled", "size")
_SELECT = f"SELECT {', '.join(_COLUMNS)}, document, note FROM events"
_INSERT = f"""INSERT INTO events ({", ".join(_ACCEPTED)}, document, size, is_indexed, words)
    VALUES {{}}"""
BYTES_AT_ONCE = 4_000_000
"""How much of events' `size` one piece of work loads, unless a single event is larger."""
_SMALL_DOCUMENT = 2000
_BYTES_A_VALUE = 60
_UNREADABLE = "(this event cannot be read)"
_BLANK = Event(id=0, created_at=0)
_DOCUMENT_DEFAULTS = {
    field.name: getattr(_BLANK, field.name)
    for field in dataclasses.fields(Event)
    if field.name not in _COLUMNS
}
_accepted_values, _document_values = attrgetter(*_ACCEPTED), attrgetter(*_DOCUMENT_DEFAULTS)


class NotedEvent(NamedTuple):
    event: Event
    note: str | None
    """What history has to say of the event as a whole, such as that it reached nobody."""


class Events(Tables):
    def add(self, *events: Event) -> None:
        self._sql.insert(_INSERT, [self._new_row(event) for event in events])
        for event in events:
            if event.attachments:
                Files(self._sql).attach(event.id, {file.id for file in event.attachments})

    def _new_row(self, event: Event) -> tuple[object, ...]:
        """Return an event's row, having stored what is sensitive apart."""
        values = _document_values(event)
        differs = map(ne, values, _DOCUMENT_DEFAULTS.values())
        fields = dict(compress(zip(_DOCUMENT_DEFAULTS, values, strict=True), differs))
        size = _size_of(event, document := dump(fields))
        # Any other text is too slow to render or index within the commit.
        is_quick = event.has_own_text and not size
        words = words_of(event.title, event.body) if is_quick else ""
        if event.sensitive:
            content = {name: fields.pop(name) for name in SENSITIVE_FIELDS if name in fields}
            SensitiveContents(self._sql).add(event.id, dump(content))
            document, is_quick, words = dump(fields | {"is_withheld": True}), True, ""
        if not is_quick:
            SearchIndex(self._sql).wake()
        return (*_accepted_values(event), document, size, int(is_quick), words)

    def mark_cancelled(self, event_id: int) -> None:
        self._sql.run("UPDATE events SET is_cancelled = 1 WHERE id = ?", event_id)
        InboxRevisions(self._sql).add(event_id)

    def note(self, event_id: int, note: str) -> None:
        self._sql.run(
            "UPDATE events SET note = coalesce(note || ' ', '') || ? WHERE id = ?", note, event_id
        )

    def get_many(self, ids: Collection[int]) -> dict[int, Event]:
        rows = self._sql.rows_in(f"{_SELECT} WHERE id IN {{}}", ids)
        return {row[0]: _noted(row).event for row in rows}

    def with_content(self, events: Collection[Event]) -> dict[int, Event]:
        """Return those that are withheld as they were sent in, unless they have been wiped."""
        withheld = {event.id: event for event in events if event.is_withheld}
        return {
            number: dataclasses.replace(withheld[number], is_withheld=False, **_fields(content))
            for number, content in SensitiveContents(self._sql).get_many(withheld).items()
        }

    def to_show(self, ids: Collection[int]) -> dict[int, Event]:
        """Return the events for a list, in which one that cannot be read has a stand-in."""
        rows = self._sql.rows_in(f"{_SELECT} WHERE id IN {{}}", ids)
        shown = {row[0]: _shown(row).event for row in rows}
        return shown | {n: Event(id=n, created_at=0, title=_UNREADABLE) for n in {*ids} - {*shown}}

    def sizes(self, ids: Collection[int]) -> dict[int, int]:
        """Return the `size` of those that are not small."""
        query = "SELECT id, size FROM events INDEXED BY large_events WHERE size > 0 AND id IN {}"
        return dict(self._sql.rows_in(query, ids))

    def fitting(self, ids: Sequence[int]) -> int:
        """Return how many of these, from the first, may be loaded at once. At least one may."""
        sizes, total = self.sizes(set(ids)), 0
        for index, event_id in enumerate(ids if sizes else ()):
            if (total := total + sizes.pop(event_id, 0)) > BYTES_AT_ONCE:
                return max(index, 1)
        return len(ids)

    def origins(self, ids: Collection[int]) -> dict[int, tuple[str, str]]:
        """Return the type and the publisher of each, without reading its document."""
        query = "SELECT id, coalesce(type, ''), publisher FROM events WHERE id IN {}"
        return {row[0]: row[1:] for row in self._sql.rows_in(query, ids)}

    def first_between(self, first_id: int, end_id: int) -> Event | None:
        """Return the oldest event in history from `first_id` up to, but without, `end_id`."""
        query = f"{_SELECT} WHERE id >= ? AND id < ? AND archived = 0 ORDER BY id LIMIT 1"
        row = self._sql.row(query, first_id, end_id)
        return _shown(row).event if row else None

    def in_history(self, event_id: int, scope: EventFilter) -> NotedEvent | None:
        """Return the event, if it is in history and of the scope's tenant and publisher."""
        condition, values = where(
            {"id = ?": event_id, "tenant = ?": scope.tenant, "publisher = ?": scope.publisher}
        )
        row = self._sql.row(f"{_SELECT} WHERE archived = 0 AND {condition}", *values)
        return _shown(row) if row else None

    def noted(self, ids: Collection[int]) -> list[NotedEvent]:
        """Return the events as history shows them, newest first."""
        query = f"{_SELECT} WHERE id IN {{}} ORDER BY id DESC"
        return list(map(_shown, self._sql.rows_in(query, ids)))

    def types_in_use(self, types: Collection[str]) -> dict[str, int]:
        """Count the stored events of each of these types. This reads the whole table."""
        query = f"SELECT type, count(*) FROM events WHERE type IN {marks(types)} GROUP BY type"
        return dict(self._sql.rows(query, *types))


def _size_of(event: Event, document: str) -> int:
    if len(document) <= _SMALL_DOCUMENT:
        return 0
    lists = (event.to or (), event.unknown, event.alert.alerts if event.alert else ())
    values = sum(map(len, lists)) + sum(map(to_json(event.payload).count, b",[{"))
    # One emoji makes every character take four bytes, and in HTML some become five or six.
    length = len(document) + 5 * sum(map(event.body.count, "&<>\"'"))
    return length * sys.getsizeof(document) // len(document) + _BYTES_A_VALUE * values


def _shown(row: Sequence[Any]) -> NotedEvent:
    try:
        return _noted(row)
    except (ValueError, TypeError):
        return NotedEvent(
            Event(**dict(zip(_COLUMNS, row, strict=False)), title=_UNREADABLE), row[-1]
        )


def _fields(document: str) -> dict[str, Any]:
    fields: dict[str, Any] = from_json(document)
    for name, build in _REBUILT:
        if name in fields:
            fields[name] = build(fields[name])
    return fields


def _noted(row: Sequence[Any]) -> NotedEvent:
    event = Event(**dict(zip(_COLUMNS, row, strict=False)), **_fields(row[-2]))
    event.update_kind = event.update_kind and UpdateKind(event.update_kind)
    return NotedEvent(event, row[-1])


def _alert_info(stored: Sequence[Any]) -> AlertInfo:
    return AlertInfo(AlertStatus(stored[0]), tuple(map(AlertName._make, stored[1])), *stored[2:])


_REBUILT: tuple[tuple[str, Any], ...] = (
    ("priority", Priority),
    ("sent_priority", Priority),
    ("subject", Subject._make),
    ("alert", _alert_info),
    ("attachments", lambda stored: tuple(File(*each) for each in stored)),
    ("actions", lambda stored: tuple(Action(*each) for each in stored)),
    ("tags", tuple),
    ("to", tuple),
    ("channels", tuple),
    ("unknown", tuple),
)


class IdempotencyKeys(Tables):
    def find(self, tenant: str, name: str, since: float) -> tuple[str, list[int]] | None:
        """Return the fingerprint of the request that used the key, and the ids it was given."""
        row = self._sql.row(
            """SELECT fingerprint, event_ids FROM idempotency_keys
               WHERE tenant = ? AND name = ? AND created_at > ?""",
            tenant,
            name,
            since,
        )
        return (row[0], json.loads(row[1])) if row else None

    def save(self, tenant: str, name: str, fingerprint: str, ids: list[int], now: float) -> None:
        self._sql.run(
            """INSERT INTO idempotency_keys VALUES (?, ?, ?, ?, ?) ON CONFLICT (tenant, name)
               DO UPDATE SET fingerprint = excluded.fingerprint, event_ids = excluded.event_ids,
                             created_at = excluded.created_at""",
            tenant,
            name,
            fingerprint,
            dump(ids),
            now,
        )
