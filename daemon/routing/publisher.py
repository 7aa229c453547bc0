"""The way in for every event: has a request checked, then commits it."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NamedTuple, TypeVar

import anyio

from daemon.attachments.limits import within_quota
from daemon.loading import CurrentSetup, Setup
from daemon.model.alert import AlertBatch
from daemon.model.clock import Clock
from daemon.model.computing import TooManySteps, compute, count_bytes, within_steps
from daemon.model.errors import Conflict, Invalid, Refusal, Unavailable
from daemon.model.event import Event
from daemon.routing.fan_out import FanOut
from daemon.routing.idempotency import (
    DIGITS_IF_SENSITIVE,
    IDEMPOTENCY_SECONDS,
    ONCE_SECONDS,
    fingerprint_of,
)
from daemon.routing.key_rate import check_rate
from daemon.routing.router import Checked, RequestBudget, Router
from daemon.routing.submission import Submission
from daemon.routing.validation import Origin, to_event
from daemon.store import Shared, Store, Transaction
from daemon.store.key_rates import Bucket

T = TypeVar("T")
U = TypeVar("U")

_SMALL_BATCH = 20
_MOST_UPDATES = 200
_STEPS_IN_THE_COMMIT = 1000
_PEOPLE_TOGETHER = 200
_SECONDS_TO_CHECK_TOGETHER = 0.005
_LONGEST_WAIT = 20.0
_SECONDS_BETWEEN_LOOKS = 0.02


AcceptAlerts = Callable[[Transaction, Event, AlertBatch, RequestBudget], list[Event]]
"""Takes the place of `Router.accept` for an event with reports of alerts."""


class Receipt(NamedTuple):
    ids: list[int]
    """One for each submission."""
    unknown: list[str]
    """The names in the events' audiences that are neither a person nor a group."""
    further: Sequence[int] = ()
    """Of the further events that a group of alerts has become."""


class _Request(NamedTuple):
    origin: Origin
    submissions: Sequence[Submission]
    in_batch: bool
    then: Callable[[Transaction, Sequence[Event]], None] | None
    key: str | None = None
    fingerprint: str = ""
    kept_longer: float = 0.0


class Publisher:
    def __init__(
        self,
        store: Store,
        current: CurrentSetup,
        router: Router,
        accept_alerts: AcceptAlerts,
        clock: Clock,
    ) -> None:
        self.is_open = True
        self._store = store
        self._current = current
        self._router = router
        self._accept_alerts = accept_alerts
        self._clock = clock

    async def publish(
        self,
        origin: Origin,
        submissions: Sequence[Submission],
        *,
        idempotency_key: str | None = None,
        once: str | None = None,
        in_batch: bool = False,
        then: Callable[[Transaction, Sequence[Event]], None] | None = None,
    ) -> Receipt:
        """Accept all of the events or none, and return once they are on disk.

        `once` is an idempotency key that stands for the content too, and is kept for months.
        `then` joins the commit.
        """
        if not self.is_open:
            raise Unavailable("the daemon is shutting down")

        if sum(bool(each.alert or each.replaces) for each in submissions) > _MOST_UPDATES:
            raise Invalid(f"a batch may have {_MOST_UPDATES} events with `alert` or `replaces`")

        request = _Request(origin, submissions, in_batch, then)
        if once is not None:
            request = request._replace(key=once, kept_longer=ONCE_SECONDS)
        elif idempotency_key is not None:
            size = sum(submission.size for submission in submissions)
            fingerprint = await compute(fingerprint_of, submissions, size=size)
            request = self._with_key(request, idempotency_key, fingerprint)
        if len(submissions) <= _SMALL_BATCH:
            with suppress(TooManySteps):
                return await self._commit(request, None)
        # Checked ahead, since every other writer would wait for it.
        if earlier := await self._store.read(partial(self._check_key, request)):
            return earlier
        events = await compute(self._to_events, request)
        checked = await self._store.read(partial(self._check_all, request, events, False))
        return await self._commit(request, checked)

    def offer(
        self, origin: Origin, submission: Submission, idempotency_key: str | None
    ) -> "asyncio.Future[Receipt | None] | None":
        """Start to accept one small event, without a task of its own, if it is an ordinary one.

        With `None`, at once or as the result, nothing has been done: call `publish` then.
        """
        request = _Request(origin, [submission], False, None)
        if not (self.is_open and _may_stand_alone(request)) or submission.attachments:
            return None
        if idempotency_key is not None:
            request = self._with_key(request, idempotency_key, fingerprint_of([submission]))
        return self._store.submit(_decline, Shared(self._accept_together, request))

    def _with_key(self, request: _Request, key: str, fingerprint: str) -> _Request:
        if any(self._current.setup.catalog.is_sensitive(each.type) for each in request.submissions):
            fingerprint = fingerprint[:DIGITS_IF_SENSITIVE]
        return request._replace(key=key, fingerprint=fingerprint)

    async def _commit(self, request: _Request, checked: list[Checked] | None) -> Receipt:
        put_off: list[int] = []

        def work(tx: Transaction) -> Receipt:
            receipt, put_off[:] = self._accept(request, checked, tx)
            return receipt

        is_ordinary = checked is None and _may_stand_alone(request)
        shared = Shared(self._accept_together, request) if is_ordinary else None
        receipt = await self._store.submit(work, shared, alone=checked is not None)
        if put_off:
            await self._wait_for_deliveries(put_off)
        return receipt

    async def _wait_for_deliveries(self, event_ids: list[int]) -> None:
        """Wait for the expander, so that a small audience has its deliveries by the reply."""
        with anyio.move_on_after(_LONGEST_WAIT), suppress(Unavailable):
            while self.is_open and not self._store.trouble:
                if not await self._store.read(lambda tx: tx.expansions.is_any_running(event_ids)):
                    return
                await anyio.sleep(_SECONDS_BETWEEN_LOOKS)

    def _check_key(self, request: _Request, tx: Transaction) -> Receipt | None:
        """Return an earlier answer, or refuse for the rate, before any slow check."""
        if not (earlier := self._earlier_receipt(request, tx)):
            self._bucket_after(request, tx)
        return earlier

    def _accept(
        self, request: _Request, checked: list[Checked] | None, tx: Transaction
    ) -> tuple[Receipt, list[int]]:
        if earlier := self._earlier_receipt(request, tx):
            return earlier, []
        if bucket := self._bucket_after(request, tx):
            tx.key_rates.save(request.origin.publisher, bucket)
        if checked is None:
            checked = within_steps(_STEPS_IN_THE_COMMIT, self._check_now, request, tx)
        events, budget, now = [], RequestBudget(), self._clock.now()
        further: list[int] = []
        is_gathered = request.in_batch and sum(bool(each.event.alert) for each in checked) > 1
        for given, each in zip(request.submissions, checked, strict=True):
            event = each.event
            event.id, event.created_at = tx.new_id(), now
            if event.attachments:
                event.attachments = within_quota(tx, self._current.setup.config.attachments, event)
            if batch := given.alert_batch:
                event.gather = 0.0 if is_gathered else event.gather
                event, *more = self._accept_alerts(tx, event, batch, budget) or [event]
                further += (other.id for other in more)
            else:
                event = self._router.accept(tx, each, budget)
            events.append(event)
        if request.then:
            request.then(tx, events)
        receipt = _receipt(events)._replace(further=further)
        _save_key(tx, request, receipt.ids, now)
        return receipt, budget.put_off

    def _accept_together(self, tx: Transaction, requests: Sequence[_Request]) -> list[Receipt]:
        """Accept small concurrent requests, up to the first with an event that must go alone.

        That one is left to `_accept`, which also says why a request is refused.
        """
        setup, now = self._current.setup, self._clock.now()
        checked: list[Checked] = []
        receipts, people, deadline = [], 0, time.monotonic() + _SECONDS_TO_CHECK_TOGETHER
        ids = count(tx.new_id(sum([len(request.submissions) for request in requests])))
        for request in requests:
            if self._earlier_use_of_key(request, tx):
                break
            try:
                bucket = self._bucket_after(request, tx)
                its = within_steps(_STEPS_IN_THE_COMMIT, self._check_each, tx, setup, request, now)
            except (Refusal, TooManySteps):
                break
            people += sum([each.people for each in its])
            if people > _PEOPLE_TOGETHER or not all(each.stands_alone for each in its):
                break
            if bucket:
                tx.key_rates.save(request.origin.publisher, bucket)
            for each in its:
                each.event.id = next(ids)
            receipts.append(_receipt([each.event for each in its]))
            _save_key(tx, request, receipts[-1].ids, now)
            checked += its
            if time.monotonic() > deadline:
                break
        if checked:
            self._router.accept_together(tx, checked)
        return receipts

    def _check_each(
        self, tx: Transaction, setup: Setup, request: _Request, now: float
    ) -> list[Checked]:
        fan_out, origin = FanOut(setup), request.origin
        return [
            self._router.check(tx, _to_event(setup, origin, now, submission), fan_out)
            for submission in request.submissions
        ]

    def _check_now(self, request: _Request, tx: Transaction) -> list[Checked]:
        # In a batch, an earlier one may use up the throttle that a later one's page rests on.
        is_one = len(request.submissions) == 1
        return self._check_all(request, self._to_events(request), is_one, tx)

    def _to_events(self, request: _Request) -> list[Event]:
        convert = partial(_to_event, self._current.setup, request.origin, self._clock.now())
        return _each(request, request.submissions, convert)

    def _check_all(
        self, request: _Request, events: list[Event], keeps_pages: bool, tx: Transaction
    ) -> list[Checked]:
        fan_out = FanOut(self._current.setup)

        def check(event: Event) -> Checked:
            checked = self._router.check(tx, event, fan_out)
            return checked if keeps_pages else checked._replace(first_page=None)

        return _each(request, events, check)

    def _earlier_receipt(self, request: _Request, tx: Transaction) -> Receipt | None:
        """Return the answer to an earlier request with this idempotency key, if there was one."""
        if not (earlier := self._earlier_use_of_key(request, tx)):
            return None
        if earlier[0] != request.fingerprint:
            raise Conflict("this key was used with another body", "Idempotency-Key")
        return _receipt(tx.events.to_show(earlier[1]).values())._replace(ids=earlier[1])

    def _earlier_use_of_key(
        self, request: _Request, tx: Transaction
    ) -> tuple[str, list[int]] | None:
        if not request.key:
            return None
        since = self._clock.now() - IDEMPOTENCY_SECONDS
        return tx.idempotency_keys.find(request.origin.tenant, request.key, since)

    def _bucket_after(self, request: _Request, tx: Transaction) -> Bucket | None:
        """Return what would be left of the key's rate, if it has one. Raises `TooFrequent`."""
        name = request.origin.publisher
        if (key := self._current.setup.config.keys.get(name)) is None or key.rate is None:
            return None
        events = len(request.submissions) if request.in_batch else 1
        return check_rate(tx, name, key, events, self._clock.steady())


def _may_stand_alone(request: _Request) -> bool:
    """Return `False` if that shows without a check, which would then be made twice."""
    for each in request.submissions:
        if each.subject or each.replaces or each.send_at or each.alert_batch or each.stored_files:
            return False
    return bool(request.submissions) and not request.then


def _decline(tx: Transaction) -> Receipt | None:
    return None


def _to_event(setup: Setup, origin: Origin, now: float, submission: Submission) -> Event:
    count_bytes(submission.size)
    return to_event(setup, origin, submission, 0, now)


def _save_key(tx: Transaction, request: _Request, ids: list[int], now: float) -> None:
    if request.key is not None:
        tenant, counts_from = request.origin.tenant, now + request.kept_longer
        tx.idempotency_keys.save(tenant, request.key, request.fingerprint, ids, counts_from)


def _each(request: _Request, items: Iterable[T], function: Callable[[T], U]) -> list[U]:
    """Apply a function to each event of a request. A refusal in a batch says which it was."""
    results: list[U] = []
    try:
        for item in items:
            results.append(function(item))
    except Refusal as refusal:
        refusal.field = f"[{len(results)}].{refusal.field}" if request.in_batch else refusal.field
        raise
    return results


def _receipt(events: Collection[Event]) -> Receipt:
    unknown = [name for event in events for name in event.unknown]
    return Receipt([event.id for event in events], unknown and list(dict.fromkeys(unknown)))
