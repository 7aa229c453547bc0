"""Notices: what the daemon has yet to tell the operator, summed by kind and channel."""

from enum import StrEnum
from typing import NamedTuple

from daemon.model.bus import NOTICES
from daemon.store.sql import Tables

_KEY = "kind = ? AND channel = ? AND service = ?"


class NoticeKind(StrEnum):
    """Each is published as an event of the type `tidings.KIND`."""

    BREAKER_OPENED = "breaker.opened"
    BREAKER_CLOSED = "breaker.closed"
    DEAD_LETTERS = "dead_letters"
    DEAD_LETTERS_EXPIRING = "dead_letters.expiring"
    ADDRESS_OFF = "address.off"
    ADDRESS_DENIED = "address.denied"
    FEEDBACK_FAILING = "feedback.failing"
    PUSH_DROPPED = "push.dropped"
    RELOAD_FAILED = "reload.failed"
    SPOOL_REFUSED = "spool.refused"
    UNROUTED = "unrouted"


class Notice(NamedTuple):
    kind: NoticeKind
    channel: str = ""
    service: str = ""
    total: int = 1
    detail: str = ""
    """Of the latest occurrence."""


class Notices(Tables):
    def add(self, notice: Notice) -> None:
        """Add an occurrence to whatever of its kind is waiting."""
        self._sql.run(
            """INSERT INTO notices VALUES (?, ?, ?, ?, ?, 0) ON CONFLICT (kind, channel, service)
               DO UPDATE SET total = notices.total + excluded.total, detail = excluded.detail""",
            notice.kind.value,
            *notice[1:],
        )
        self._sql.announce(NOTICES)

    def discard(self, notice: Notice) -> None:
        """Forget what is waiting of this kind, channel and service."""
        statement = f"UPDATE notices SET total = 0, detail = '' WHERE {_KEY} AND total > 0"
        self._sql.run(statement, notice.kind.value, notice.channel, notice.service)

    def take_due(self, now: float, quiet_until: float) -> list[Notice]:
        """Return those that may be published. No more of their kinds are due until then."""
        rows = self._sql.rows(
            """SELECT kind, channel, service, total, detail FROM notices
               WHERE total > 0 AND quiet_until <= ? ORDER BY kind, channel, service""",
            now,
        )
        self._sql.run_many(
            f"UPDATE notices SET total = 0, detail = '', quiet_until = ? WHERE {_KEY}",
            [(quiet_until, *row[:3]) for row in rows],
        )
        return [Notice(NoticeKind(kind), *rest) for kind, *rest in rows]

    def next_due(self) -> float | None:
        due: float | None = self._sql.value("SELECT min(quiet_until) FROM notices WHERE total > 0")
        return due
