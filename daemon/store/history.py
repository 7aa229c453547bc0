"""Searches history: events by a filter, and deliveries with all that is shown of them."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields
from itertools import accumulate
from typing import NamedTuple

from daemon.model.delivery import Delivery, LeftOut, PastReplay, Reason, Status
from daemon.model.event import Event
from daemon.model.search import terms_of
from daemon.model.slices import slices
from daemon.store.candidates import NO_END, TOO_MANY, Candidates, Found, any_of, budgets
from daemon.store.deliveries import AS_SHOWN, SELECT_SHOWN, SHOWN_STATUS, parse_list, read
from daemon.store.search import has_terms, of_type
from daemon.store.sent_texts import SentTexts
from daemon.store.sql import Tables, dump, marks, where

_BYTES_A_PAGE = 2_000_000
_TESTED_AT_ONCE = 200
_OF_EVENT = """SELECT 1 FROM deliveries d
    JOIN deliveries shown ON shown.id = coalesce(d.digest_id, d.id) WHERE d.event_id = events.id"""
_HAS_WORK_LEFT = f"""(EXISTS ({_OF_EVENT} AND shown.status IN ('held', 'queued'))
    OR EXISTS (SELECT 1 FROM expansions WHERE event_id = events.id)
    OR EXISTS (SELECT 1 FROM escalations WHERE event_id = events.id AND +state = 'waiting'))"""
_SENDING = "(SELECT 'sending' FROM queue WHERE delivery_id = shown.id AND claim IS NOT NULL)"

_Condition = tuple[str, Sequence[object]]


class Addressee(NamedTuple):
    """Whom a search text names."""

    text: str
    """It names whoever has this id."""
    people: Collection[tuple[str, str]] = ()
    """The tenants and ids of others whose name or address it is."""
    may_be_address: bool = False


class EventFilter(NamedTuple):
    tenant: str | None = None
    publisher: str | None = None
    type: str | None = None
    text: Addressee | None = None
    """Found in an event's id, type, text or payload, or as one of its addressees."""
    recipient: Addressee | None = None
    channel: str | None = None
    status: str | None = None
    since: float | None = None
    until: float | None = None


class Remarks(NamedTuple):
    """What only history reads of a delivery."""

    left_out: LeftOut = ()
    replays: Sequence[PastReplay] = ()
    is_discarded: bool = False


class History(Tables):
    def events(self, wanted: EventFilter, before: int | None, limit: int) -> list[int]:
        """Return the ids of the events that pass the filter, newest first."""
        found: list[int] = []
        for part in self._parts_to_test(wanted, NO_END if before is None else before):
            condition, values = _all_of([part, *_conditions(wanted)])
            query = f"SELECT id FROM events WHERE {condition} ORDER BY id DESC LIMIT ?"
            found += self._sql.column(query, *values, limit - len(found))
            if len(found) == limit:
                break
        return found

    def unfinished_events(self, wanted: EventFilter, up_to: int | None) -> list[int]:
        """Return those that have something yet to go out, oldest first."""
        given = [where({"id <= ?": up_to}), (_HAS_WORK_LEFT, ()), *_conditions(wanted)]
        condition, values = _all_of(given)
        return self._sql.column(f"SELECT id FROM events WHERE {condition} ORDER BY id", *values)

    def count_stoppable(self, event_ids: Collection[int]) -> int:
        """Count these events' steps and deliveries that are waiting, and not being sent."""
        queries = (
            f"SELECT count(*) {AS_SHOWN} AND {SHOWN_STATUS} IN ('held', 'queued') AND d.event_id",
            "SELECT count(*) FROM escalations WHERE +state = 'waiting' AND event_id",
        )
        return sum(n for q in queries for (n,) in self._sql.rows_in(f"{q} IN {{}}", event_ids))

    def is_any_expanding(self, event_ids: Collection[int]) -> bool:
        query = "SELECT 1 FROM expansions WHERE +due_at IS NULL AND event_id IN {}"
        return bool(self._sql.rows_in(query, event_ids))

    def events_of_person(
        self, tenant: str, recipient: str, before: int | None, limit: int
    ) -> list[int]:
        condition, values = where(
            {"tenant = ?": tenant, "recipient = ?": recipient, "event_id < ?": before}
        )
        query = f"""SELECT DISTINCT event_id FROM deliveries WHERE {condition}
            AND recipient != '' AND is_digest = 0 ORDER BY event_id DESC LIMIT ?"""
        return self._sql.column(query, *values, limit)

    def deliveries(
        self,
        event_id: int,
        after: int,
        limit: int,
        recipient: Addressee | None = None,
        status: Status | None = None,
    ) -> tuple[list[Delivery], bool]:
        """Return the next ones, fewer if their logs or texts are long, and whether more follow.

        The skipped ones include any that say which channels were left out.
        """
        conditions = [_is_for(recipient)] if recipient else []
        if status:
            also = "OR d.left_out IS NOT NULL" if status is Status.SKIPPED else ""
            conditions.append((f"({SHOWN_STATUS} = ? {also})", [status.value]))
        condition, values = _all_of(
            [("d.event_id = ? AND +d.id > ?", (event_id, after)), *conditions]
        )
        query = f"""SELECT d.id, coalesce(length(shown.attempts), 0), shown.text_id {AS_SHOWN}
            AND {condition} ORDER BY +d.id LIMIT ?"""
        rows = self._sql.rows(query, *values, limit + 1)
        texts = SentTexts(self._sql).sizes({text_id for *_, text_id in rows if text_id})
        totals = list(accumulate(log + texts.pop(text_id, 0) for _, log, text_id in rows[:limit]))
        ids = [row[0] for row in rows[: max(bisect_right(totals, _BYTES_A_PAGE), 1)]]
        query = f"{SELECT_SHOWN} AND d.id IN {{}} ORDER BY d.id"
        return read(self._sql.rows_in(query, ids)), len(ids) < len(rows)

    def remarks(self, ids: Collection[int]) -> dict[int, Remarks]:
        """Return those of the deliveries that have any."""
        query = """SELECT d.id, d.left_out, coalesce(d.replays, shown.replays), shown.purged
            FROM deliveries d
            JOIN deliveries shown ON shown.id = coalesce(d.digest_id, d.id) WHERE d.id IN {}
            AND (coalesce(d.left_out, d.replays, shown.replays) IS NOT NULL OR shown.purged = 1)"""
        return {
            number: Remarks(
                tuple(parse_list(left_out or "[]", lambda each: (each[0], Reason(each[1])))),
                parse_list(replays or "[]", PastReplay._make),
                bool(purged),
            )
            for number, left_out, replays, purged in self._sql.rows_in(query, ids)
        }

    def services(self, queued_ids: Collection[int]) -> dict[int, str]:
        """Return the service whose breaker each of these deliveries has to pass."""
        query = "SELECT delivery_id, service FROM queue WHERE delivery_id IN {}"
        return dict(self._sql.rows_in(query, queued_ids))

    def sent_title(self, event_id: int) -> str | None:
        """Return a title with which the event went out by itself, if that was not its own."""
        query = """SELECT title FROM sent_texts WHERE id IN (
            SELECT text_id FROM deliveries WHERE event_id = ? AND +is_digest = 0 LIMIT 20)
            LIMIT 1"""
        title: str | None = self._sql.value(query, event_id)
        return title

    def _parts_to_test(self, wanted: EventFilter, before: int) -> Iterator[_Condition]:
        """Yield conditions that between them have every match, newest first.

        Each round takes the next events or one filter's candidates, whichever reach further back.
        """
        for round_, most in enumerate(budgets()):
            scope, values = where({"tenant = ?": wanted.tenant, "id < ?": before})
            query = f"""SELECT id FROM events WHERE {scope} AND archived = 0
                ORDER BY id DESC LIMIT 1 OFFSET ?"""
            floor = self._sql.value(query, *values, most) or 0
            best = TOO_MANY
            if floor and round_:
                for found in _candidates(Candidates(self._sql, before, most), wanted):
                    best = min(best, found, key=lambda each: (each.floor, len(each.ids)))
            if best.floor < floor:
                floor = best.floor
                ids = sorted({n for n in best.ids if floor <= n < before}, reverse=True)
                yield from ((f"id IN {marks(some)}", some) for some in slices(ids, _TESTED_AT_ONCE))
            else:
                yield "id >= ? AND id < ?", (floor, before)
            if not (before := floor):
                return


def _candidates(candidates: Candidates, wanted: EventFilter) -> Iterator[Found]:
    """Yield the candidates for each part of the filter."""
    if wanted.type:
        yield candidates.of_type(wanted.type)
    if wanted.since is not None or wanted.until is not None:
        yield candidates.accepted_between(wanted.since, wanted.until)
    if wanted.channel:
        yield candidates.on_channel(wanted.channel)
    if wanted.status:
        yield candidates.with_status(wanted.status)
    if wanted.recipient:
        yield _candidates_for(candidates, wanted.tenant, wanted.recipient)
    if wanted.text:
        text, terms = wanted.text.text, terms_of(wanted.text.text)
        yield any_of(
            Found([int(text)] if text.isascii() and text.isdigit() else []),
            candidates.with_words(terms) if terms else Found(),
            candidates.with_text_in_document(dump(text)[1:-1]),
            _candidates_for(candidates, wanted.tenant, wanted.text),
        )


def _candidates_for(candidates: Candidates, tenant: str | None, given: Addressee) -> Found:
    by_id = [(each, given.text) for each in ([tenant] if tenant else candidates.tenants())]
    found = candidates.for_people({*by_id, *given.people})
    return any_of(found, candidates.to_address(given.text)) if given.may_be_address else found


def _conditions(wanted: EventFilter) -> list[_Condition]:
    own = {
        "tenant = ?": wanted.tenant,
        "publisher = ?": wanted.publisher,
        "created_at >= ?": wanted.since,
        "created_at < ?": wanted.until,
    }
    conditions: list[_Condition] = [("archived = 0", ()), where(own | of_type("type", wanted.type))]
    if wanted.text:
        conditions.append(_has_text(wanted.text))
    status = _SENDING if wanted.status == Status.SENDING else "shown.status"
    delivered = [where({"d.channel = ?": wanted.channel, f"{status} = ?": wanted.status})]
    condition, values = _all_of([*delivered, *map(_is_for, filter(None, [wanted.recipient]))])
    if values:
        conditions.append((f"EXISTS ({_OF_EVENT} AND {condition})", values))
    return conditions


def _has_text(given: Addressee) -> _Condition:
    terms, (is_for, addressees) = terms_of(given.text), _is_for(given)
    stored, quoted = "document", dump(given.text)[1:-1]
    # Or a word such as "title" would find every event.
    for name in (f'"{each.name}":' for each in fields(Event)):
        stored = f"replace({stored}, '{name}', '')" if quoted.lower() in name else stored
    condition = f"""(CAST(events.id AS TEXT) = ? OR ({has_terms("words", terms) or "FALSE"})
        OR instr(lower(coalesce(type, '') || {stored}), lower(?)) > 0
        OR EXISTS ({_OF_EVENT} AND {is_for}))"""
    return condition, [given.text, *terms, quoted, *addressees]


def _is_for(given: Addressee) -> _Condition:
    # No name or address has a line break.
    people = [f"{tenant}\n{name}" for tenant, name in given.people]
    condition = f"""(+d.recipient = ? OR lower(shown.address) = lower(?)
        OR d.tenant || ? || d.recipient IN {marks(people)})"""
    return condition, [given.text, given.text if given.may_be_address else "\n", "\n", *people]


def _all_of(conditions: Sequence[_Condition]) -> _Condition:
    values = [value for _, own in conditions for value in own]
    return " AND ".join(condition for condition, _ in conditions), values
