"""Inbox rows and their counts. Whatever changes a row announces it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from daemon.model.bus import inbox_topic
from daemon.model.delivery import INBOX, Tone
from daemon.model.event import Event, UpdateKind
from daemon.model.feedback import Feedback, FeedbackKind
from daemon.model.inbox import Awaited, InboxCounts, InboxState
from daemon.store.feedback import FeedbackLog
from daemon.store.inbox_pages import STILL_AWAITED
from daemon.store.sql import Tables, marks
from daemon.store.subjects import Subjects, SubjectState

_INSERT = """INSERT INTO inbox
    (tenant, event_id, thread, subject, created_at, actionable, open, awaits, id, recipient, hidden)
    VALUES {} ON CONFLICT (event_id, recipient) DO NOTHING"""
_DELETE_IF_UNSHOWN = """DELETE FROM events WHERE id = ?1 AND archived = 1
    AND NOT EXISTS (SELECT 1 FROM inbox WHERE event_id = ?1)"""
_VISIBLE = "tenant = ? AND recipient = ? AND hidden = 0"


class NewItems(NamedTuple):
    """An event for some people's inboxes."""

    event: Event
    recipients: Collection[str]
    actionable: bool


class Inbox(Tables):
    def add(self, items: Sequence[NewItems], now: float) -> None:
        """Add a row for each person, hidden or resolved as its event's subject now is."""
        rows, row_id = [], self._sql.ids.take(sum(len(each.recipients) for each in items))
        awaiting = []
        for event, recipients, actionable in items:
            stored = event.subject and Subjects(self._sql).get(event.tenant, event.subject)
            is_open = actionable and event.id > (stored.resolved_up_to if stored else 0)
            subject = event.subject and event.subject.key
            thread = None if event.update_kind is UpdateKind.PARTLY_RESOLVED else event.thread
            if awaits := int(Awaited.by(event)):
                awaiting.append((event, recipients))
            shared = (event.tenant, event.id, thread, subject, now, int(actionable), int(is_open))
            for name in recipients:
                is_hidden = 1 if stored and stored.hides_from(name) else 0
                rows.append((*shared, awaits, row_id, name, is_hidden))
                row_id += 1
            self._announce(event.tenant, recipients)
        self._sql.insert(_INSERT, rows)
        for event, recipients in awaiting:
            self._clear_if_settled(event, recipients, now)

    def update(self, event: Event, tones: Mapping[str, Tone | None], now: float) -> list[str]:
        """Have these people's rows of the event's thread show it. Returns those who have none."""
        select = "SELECT recipient, id, event_id, subject FROM inbox WHERE"
        rows = [
            row
            for column in ("event_id", "thread")
            for row in self._sql.rows_in(
                f"{select} {column} = ? AND recipient IN {{}}", tones, event.thread
            )
        ]
        found = {recipient: row for recipient, *row in sorted(rows)}
        subject = event.subject and event.subject.key
        for recipient, (row_id, before, its_subject) in found.items():
            if before >= event.id:
                continue
            statement = "UPDATE inbox SET event_id = ?, thread = ?, awaits = ? WHERE id = ?"
            self._sql.run(statement, event.id, event.thread, int(Awaited.by(event)), row_id)
            if tones[recipient] in (None, Tone.WAKING):
                statement = """UPDATE inbox SET read_at = NULL, archive_id = NULL, created_at = ?
                    WHERE id = ?"""
                self._sql.run(statement, now, row_id)
            if subject and subject != its_subject:
                # It must follow its new subject, which may be hidden from them.
                self._sql.run("DELETE FROM inbox WHERE id = ?", row_id)
                tones = {**tones, recipient: None}
                found[recipient] = []
            self._sql.run(_DELETE_IF_UNSHOWN, before)
        self._clear_if_settled(event, found, now)
        self._announce(event.tenant, found)
        return [name for name in tones if not found.get(name) and tones[name] is not Tone.SILENT]

    def state(self, tenant: str, recipient: str) -> InboxState:
        query = "SELECT unread, revision FROM inbox_counts WHERE tenant = ? AND recipient = ?"
        return InboxState(*self._sql.row(query, tenant, recipient) or ())

    def counts(self, tenant: str, recipient: str) -> InboxCounts:
        query = "SELECT unread, open FROM inbox_counts WHERE tenant = ? AND recipient = ?"
        return InboxCounts(*self._sql.row(query, tenant, recipient) or ())

    def has_row(self, tenant: str, recipient: str, row_id: int) -> bool:
        query = f"SELECT 1 FROM inbox WHERE id = ? AND {_VISIBLE}"
        return bool(self._sql.value(query, row_id, tenant, recipient))

    def mark(self, tenant: str, recipient: str, ids: Collection[int], read_at: float | None) -> int:
        """Mark rows read, or unread with `None`, and count those that were not so before."""
        events = self._set(tenant, recipient, ids, "read_at", read_at)
        if read_at is not None:
            self._log_reading(tenant, recipient, events, read_at)
        return len(events)

    def archive(self, tenant: str, recipient: str, ids: Collection[int], batch: int | None) -> int:
        """Archive rows under a new id, or take them out with `None`, and count those that moved."""
        return len(self._set(tenant, recipient, ids, "archive_id", batch))

    def archived_in(self, tenant: str, recipient: str, batch: int) -> list[int]:
        query = "SELECT id FROM inbox WHERE archive_id = ? AND +tenant = ? AND +recipient = ?"
        return self._sql.column(query, batch, tenant, recipient)

    def mark_event_read(self, tenant: str, recipient: str, event_id: int, now: float) -> None:
        statement = "UPDATE inbox SET read_at = ? WHERE event_id = ? AND recipient = ?"
        if self._sql.run(f"{statement} AND read_at IS NULL", now, event_id, recipient):
            self._announce(tenant, [recipient])
            self._log_reading(tenant, recipient, [event_id], now)

    def readers(self, event_id: int, among: Collection[str]) -> set[str]:
        """Return those who have read the event's row, or archived it."""
        query = f"""SELECT recipient FROM inbox WHERE event_id = ? AND recipient IN {marks(among)}
            AND (read_at IS NOT NULL OR archive_id IS NOT NULL)"""
        return set(self._sql.column(query, event_id, *among))

    def unread(self, tenant: str, recipient: str) -> list[int]:
        # The unread rows are nearly always the newest, so the count lets the search stop early.
        query = f"""SELECT id FROM inbox WHERE {_VISIBLE} AND archive_id IS NULL AND read_at IS NULL
            ORDER BY created_at DESC LIMIT ?"""
        return self._sql.column(query, tenant, recipient, self.counts(tenant, recipient).unread)

    def about(self, tenant: str, subject: str, limit: int = 2**62) -> list[int]:
        query = "SELECT id FROM inbox WHERE tenant = ? AND subject = ? LIMIT ?"
        return self._sql.column(query, tenant, subject, limit)

    def follow_subject(
        self,
        tenant: str,
        ids: Collection[int],
        state: SubjectState,
        *,
        reopens: bool,
        has_new_data: bool,
    ) -> None:
        """Hide, show and resolve these rows as their subject now is."""
        query = "SELECT id, recipient, event_id, actionable, hidden, open FROM inbox WHERE id IN {}"
        changes = {}
        for row_id, who, event_id, actionable, *old in self._sql.rows_in(query, ids):
            may_be_open = actionable if reopens else old[1]
            new = [int(state.hides_from(who)), int(may_be_open and event_id > state.resolved_up_to)]
            if new != old or has_new_data:
                changes[*new, row_id] = who
        self._sql.run_many("UPDATE inbox SET hidden = ?, open = ? WHERE id = ?", changes)
        self._announce(tenant, changes.values())

    def _clear_if_settled(self, event: Event, recipients: Collection[str], now: float) -> None:
        """Have these rows await nothing, if the event was answered or ended while they waited."""
        if Awaited.by(event):
            statement = f"""UPDATE inbox AS i SET awaits = 0 WHERE event_id = ? AND awaits > 0
                AND NOT {STILL_AWAITED} AND recipient IN {{}} RETURNING id"""
            self._sql.rows_in(statement, recipients, event.id, now)

    def _set(
        self, tenant: str, recipient: str, ids: Collection[int], column: str, value: float | None
    ) -> list[int]:
        """Set or clear a column of a person's rows. Returns the events of those that change."""
        statement = f"""UPDATE inbox SET {column} = ? WHERE id IN {marks(ids)}
            AND +tenant = ? AND +recipient = ? AND hidden = 0
            AND +{column} IS {"NOT" * (value is None)} NULL RETURNING event_id"""
        if changed := self._sql.column(statement, value, *ids, tenant, recipient):
            self._announce(tenant, [recipient])
        return changed

    def _log_reading(self, tenant: str, recipient: str, events: Iterable[int], at: float) -> None:
        entry = Feedback(tenant, FeedbackKind.READ, at, recipient, channel=INBOX)
        FeedbackLog(self._sql).add([entry._replace(event_id=each) for each in sorted(events)])

    def _announce(self, tenant: str, recipients: Iterable[str]) -> None:
        for recipient in recipients:
            self._sql.announce(inbox_topic(tenant, recipient))
