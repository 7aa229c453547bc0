"""Publishes the daemon's own events, `tidings.*`.

A notice is such an event before it is published. None evicts another event, and one that dies
causes no further one, so they cannot feed on each other.
"""

import math
from dataclasses import replace
from functools import partial

import structlog

from daemon.loading import CurrentSetup
from daemon.model.bus import NOTICES, Report
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX, Reason
from daemon.model.event import DEFAULT_TENANT, Event
from daemon.model.recipient import Target
from daemon.ops.notice_texts import event_of, notice_of, outdated_by
from daemon.people.profiles import is_known
from daemon.queue import lifecycle
from daemon.queue.admission import has_room
from daemon.queue.decisions import Refuse
from daemon.queue.worker import Worker
from daemon.routing.audience import audience_page
from daemon.routing.route_actions import apply_routes
from daemon.routing.route_matching import match_routes
from daemon.routing.router import CHUNK, RequestBudget, Router, decide
from daemon.store import Store, Transaction
from daemon.store.notices import Notice, NoticeKind

log = structlog.get_logger()

REPEAT_SECONDS = 300.0
_DEFAULT_OPERATOR = "admin"
_ABOUT_DEAD_LETTERS = (NoticeKind.DEAD_LETTERS, NoticeKind.DEAD_LETTERS_EXPIRING)
_ABOUT_LOSS = (*_ABOUT_DEAD_LETTERS, NoticeKind.PUSH_DROPPED, NoticeKind.UNROUTED)
# Their own addresses are people's. Another type's may be a program that expects its own events.
_READ_BY_PEOPLE = ("email", "telegram", "ntfy", "apprise")


class SystemEvents(Worker):
    """Publishes one notice of a kind for each channel in five minutes, summing those in between."""

    def __init__(self, store: Store, current: CurrentSetup, router: Router, clock: Clock) -> None:
        super().__init__("system events", clock, store, NOTICES)
        self._current = current
        self._router = router
        self._unstored: dict[tuple[str, ...], Notice] = {}
        """By kind, channel and service. A total of 0 withdraws what is waiting."""

    def __call__(self, report: Report) -> None:
        if outdated := outdated_by(report):
            self._unstored[outdated[:3]] = outdated._replace(total=0)
            self.signal.wake()
        if notice := notice_of(report):
            earlier = self._unstored.get(notice[:3])
            total = notice.total + (earlier.total if earlier else 0)
            self._unstored[notice[:3]] = notice._replace(total=total)
            self.signal.wake()

    async def step(self) -> float:
        unstored, self._unstored = self._unstored, {}
        try:
            next_due = await self._write(partial(self._publish_due, list(unstored.values())))
        except BaseException:
            self._unstored = unstored | self._unstored
            raise
        return math.inf if next_due is None else next_due - self._clock.steady()

    def _publish_due(self, unstored: list[Notice], tx: Transaction) -> float | None:
        for notice in unstored:
            (tx.notices.add if notice.total else tx.notices.discard)(notice)
        steady = self._clock.steady()
        for notice in tx.notices.take_due(steady, steady + REPEAT_SECONDS):
            # One that fails is logged. To tell of that would only fail again.
            tx.isolate([notice], lambda one: self._publish(tx, *one), lambda *_: None)
        return tx.notices.next_due()

    def _publish(self, tx: Transaction, notice: Notice) -> None:
        now, is_shared = self._clock.now(), self._has_other_tenants(tx)
        event = event_of(notice, tx.new_id(), now, self._current.setup, is_shared=is_shared)
        event, targets = self._addressed(tx, event)
        avoid, also = [notice.channel], []
        is_about_dead = notice.kind in _ABOUT_DEAD_LETTERS
        is_needed = is_about_dead or (notice.kind in _ABOUT_LOSS and not targets)
        if is_needed and not self._has_way_out(tx, event, targets, notice.channel):
            also = self._own_addresses()
            is_the_last_way = not self._has_way_out(tx, event, also, notice.channel)
            if is_about_dead and is_the_last_way and self._has_room(tx, event, notice.channel):
                # A channel that refused one message may well work, and one that is down comes back.
                avoid = []
                self._withdraw_earlier(tx, event, notice.channel)
        if notice.kind is NoticeKind.UNROUTED:
            log.warning("an event reached nobody", events=notice.total, latest=notice.detail)
            if not (targets or also):
                return  # It would only be one more such event.
        self._router.accept(
            tx, self._router.check(tx, event, None, also), RequestBudget(), avoid, also
        )

    def _has_other_tenants(self, tx: Transaction) -> bool:
        named = self._current.setup.config.tenants_named
        return bool(named - {DEFAULT_TENANT}) or tx.tenants.has_others_than(DEFAULT_TENANT)

    def _addressed(self, tx: Transaction, event: Event) -> tuple[Event, list[Target]]:
        """Return the event with its targets: the routes that take it, else the operator."""
        event = apply_routes(self._current.setup, event)
        if targets := match_routes(tx, self._current, event, for_real=False).targets:
            return event, targets
        operator = self._current.setup.config.server.operator
        if operator is None and is_known(tx, DEFAULT_TENANT, _DEFAULT_OPERATOR):
            operator = (_DEFAULT_OPERATOR,)
        event = replace(event, to=operator or None)
        return event, match_routes(tx, self._current, event, for_real=False).targets

    def _own_addresses(self) -> list[Target]:
        """Return the last resort, unless the config says who the operator is."""
        setup = self._current.setup
        channels = tuple(
            name
            for name in setup.enabled_ids
            if setup.channels[name].own_addresses and setup.channels[name].type in _READ_BY_PEOPLE
        )
        if not channels or setup.config.server.operator is not None:
            return []
        return [Target("the last resort", None, channels, channels_implied=True)]

    def _has_way_out(self, tx: Transaction, event: Event, targets: list[Target], but: str) -> bool:
        """Return whether some channel other than this one and the inbox works and would send it."""
        setup = self._current.setup
        audience = audience_page(tx, setup, event.tenant, targets, "", CHUNK)
        decisions = decide(tx, setup, event, audience, event.created_at, [but, INBOX])
        channels = {d.candidate.delivery.channel for d in decisions if not isinstance(d, Refuse)}
        channels -= {outage.channel for outage in tx.fallbacks.outages()}
        return any(tx.channels.paused_since(channel) is None for channel in channels)

    def _has_room(self, tx: Transaction, event: Event, channel: str) -> bool:
        instance = self._current.setup.enabled(channel)
        return instance is not None and has_room(tx, instance, event.tenant, event.id)

    def _withdraw_earlier(self, tx: Transaction, event: Event, channel: str) -> None:
        """Withdraw the like notices that still wait, so that an outage does not end in a flood."""
        assert event.subject
        for event_id in tx.deliveries.events_pending_about(event.tenant, event.subject.key):
            if tx.events.get_many([event_id])[event_id].is_own:
                unsent = tx.deliveries.get_many(tx.deliveries.unsent_of_event(event_id))
                ids = [delivery.id for delivery in unsent if delivery.channel == channel]
                lifecycle.withdraw(
                    tx, ids, Reason.REPLACED, event.created_at, f"by event {event.id}"
                )
