"""Turns what was missed during a gap into dead letters, so that it can be replayed.

A gap is a time in which a part of the config was missing or an address was switched off, and that
has been put right. What it cost is not sent unasked, since the gap may have been meant.
"""

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from daemon.config.channel import DEFAULT_LIFETIME
from daemon.loading import CurrentSetup
from daemon.model.bus import CONFIG_GAPS
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX, Delivery, Reason, Status
from daemon.model.errors import Refusal
from daemon.model.escalation import Step
from daemon.model.event import Event
from daemon.queue import eligibility, lifecycle
from daemon.queue.admission import Admission
from daemon.queue.decisions import Candidate, Decision, Refuse, Send, Wait
from daemon.queue.transitions import Cause, Change
from daemon.queue.worker import Worker
from daemon.routing import config_items
from daemon.routing.audience import Audience, audience_page
from daemon.routing.route_actions import why_silent
from daemon.routing.route_conditions import route_name
from daemon.routing.route_matching import match_routes
from daemon.routing.router import CHUNK, decide
from daemon.store import Store, Transaction
from daemon.store.config_items import Gap, Missing, Progress, addresses_scope

_STEP = 200
_STEP_SECONDS = 0.01
_CAUSED_BY_A_GAP = (
    Reason.INACTIVE,
    Reason.UNKNOWN_RECIPIENT,
    Reason.LEFT_AUDIENCE,
    Reason.NO_ADDRESS,
    Reason.ADDRESS_OFF,
    Reason.CHANNEL_REMOVED,
)


class ConfigGapWorker(Worker):
    """Goes through each gap: its skipped deliveries, then its steps, then its events."""

    def __init__(
        self, store: Store, current: CurrentSetup, admission: Admission, clock: Clock
    ) -> None:
        super().__init__("config gaps", clock, store, CONFIG_GAPS)
        self._current = current
        self._admission = admission

    async def step(self) -> float:
        return 0 if await self._write(self._work) else math.inf

    def _work(self, tx: Transaction) -> bool:
        """Do a step of the oldest gap, and return whether there was one."""
        gap, deadline = tx.config_items.next_gap(), time.monotonic() + _STEP_SECONDS
        if gap is None:
            return False
        progress: Progress | None = gap.progress
        while progress and time.monotonic() < deadline:
            done = tx.isolate([progress], lambda at: self._next(tx, gap, *at), lambda *_: None)
            progress = done[0] if done else _past_a_failure(tx, gap, progress)
        tx.config_items.advance(gap.id, progress)
        return True

    def _next(self, tx: Transaction, gap: Gap, progress: Progress) -> Progress | None:
        if progress.stage == "skipped":
            return self._next_skipped(tx, gap, progress)
        if progress.stage == "steps":
            return self._next_step(tx, gap, progress)
        return self._next_event(tx, gap, progress)

    def _next_skipped(self, tx: Transaction, gap: Gap, progress: Progress) -> Progress | None:
        """Restore the next deliveries that had an address, and were skipped during the gap."""
        setup, now = self._current.setup, self._clock.now()
        since = max(_start(gap).since, now - DEFAULT_LIFETIME)
        recent, cursor = tx.deliveries.skipped_since(since, progress.position, _STEP)
        skipped = [
            delivery
            for delivery in recent
            if delivery.address
            and delivery.reason in _CAUSED_BY_A_GAP
            and _were_missing(gap, _scopes(delivery), delivery.finished_at or 0)
            and not _has_fallen_back(tx, delivery)
        ]
        if (count := tx.events.fitting([delivery.event_id for delivery in skipped])) < len(skipped):
            skipped, cursor = skipped[:count], skipped[count - 1].id

        def restore(deliveries: Sequence[Delivery]) -> None:
            candidates = eligibility.load_candidates(
                tx, [d.copy() for d in deliveries], lambda d: setup.channels.get(d.channel)
            )
            wanted = [each for each in candidates if not tx.withdrawals.include(each.event)]
            self._restore(tx, eligibility.check(tx, setup, wanted, now))

        tx.isolate(skipped, restore, lambda *_: None)
        if cursor:
            return Progress("skipped", cursor)
        # A switched-off address leaves a skipped delivery every time, so nothing is unplanned.
        return Progress("steps") if _start(gap).first_id < gap.id else None

    def _next_step(self, tx: Transaction, gap: Gap, progress: Progress) -> Progress:
        """Plan the next page of an escalation's step that fell due during the gap again."""
        found = tx.escalations.next_taken(progress.position, progress.step, _start(gap).since)
        if found is None:
            return Progress("events", _start(gap).first_id)
        step = tx.escalations.get(*found)
        event = tx.events.get_many([step.event_id])[step.event_id]
        if last := self._plan_again(tx, gap, event, step, progress.recipient):
            return Progress("steps", event.id, step.number, last)
        return Progress("steps", event.id, step.number + 1)

    def _next_event(self, tx: Transaction, gap: Gap, progress: Progress) -> Progress | None:
        """Plan the next page of an event that was accepted during the gap again."""
        event = tx.events.first_between(progress.position, gap.id)
        if event is None:
            return None
        targets = []
        if event.is_routed and not (event.is_own or why_silent(self._current.setup, event)):
            with suppress(Refusal):
                targets = match_routes(tx, self._current, event, for_real=False).targets
        first = Step(event.id, 0, event.created_at, targets, if_unread=False)
        if last := self._plan_again(tx, gap, event, first, progress.recipient):
            return Progress("events", event.id, 0, last)
        return Progress("events", event.id + 1)

    def _plan_again(self, tx: Transaction, gap: Gap, event: Event, step: Step, after: str) -> str:
        """Restore what one page of an audience missed. Returns its cursor if there are more."""
        if tx.withdrawals.include(event):
            return ""
        setup, now = self._current.setup, self._clock.now()
        audience = audience_page(tx, setup, event.tenant, step.targets, after, CHUNK)
        decisions = decide(tx, setup, event, audience, now, step=step.number, is_first=False)
        missed = [
            decision
            for decision in decisions
            if not isinstance(decision, Refuse)
            and self._was_missed(gap, step, audience, decision.candidate)
        ]
        self._restore(tx, _not_yet_planned(tx, missed))
        return audience.cursor

    def _was_missed(self, gap: Gap, step: Step, audience: Audience, draft: Candidate) -> bool:
        """Return whether a draft rests on something that was missing when it was first planned."""
        scopes = _scopes(draft.delivery)
        if step.number:
            return _were_missing(gap, scopes, step.due_at)
        origins = {match.target.origin for match in audience.matches_of(draft.delivery)}
        for index, route in enumerate(self._current.setup.config.routes):
            if route_name(index) in origins:
                origins.remove(route_name(index))
                scopes.append(config_items.route_scope(route))
        if origins:
            scopes.append(config_items.type_scope(draft.event.type))
        return any(s in gap.scopes and gap.scopes[s].first_id <= step.event_id for s in scopes)

    def _restore(self, tx: Transaction, decisions: Iterable[Decision]) -> None:
        now = self._clock.now()
        for decision in decisions:
            if isinstance(decision, Refuse):
                continue
            delivery, event, *_ = decision.candidate
            is_ahead = isinstance(decision, Wait) and (event.send_at or 0) > now
            if is_ahead or delivery.channel == INBOX:
                # Nobody is surprised by what is not due yet, or by a row in their inbox.
                candidate = decision.candidate._replace(delivery=_as_draft(delivery))
                to_inbox = Send(candidate, delivery.recipient, delivery.recipient)
                going = decision._replace(candidate=candidate) if is_ahead else to_inbox
                self._admission.admit(tx, event, [going])
            else:
                was_off = delivery.reason is Reason.ADDRESS_OFF
                reason = Reason.ADDRESS_OFF if was_off else Reason.CONFIG_GAP
                change = Change(delivery, Cause.RESTORE, reason, "", decision.address)
                lifecycle.apply(tx, [change], now)


def _past_a_failure(tx: Transaction, gap: Gap, progress: Progress) -> Progress | None:
    """Return the progress beyond the event or step that could not be planned again."""
    if progress.stage == "skipped":
        return Progress("steps")
    if progress.stage == "events":
        event = tx.events.first_between(progress.position, gap.id)
        return Progress("events", event.id + 1) if event else None
    found = tx.escalations.next_taken(progress.position, progress.step, _start(gap).since)
    return found and Progress("steps", found[0], found[1] + 1)


def _start(gap: Gap) -> Missing:
    first_ids, times = zip(*gap.scopes.values(), strict=True)
    return Missing(min(first_ids), min(times))


def _were_missing(gap: Gap, scopes: Iterable[str], at: float) -> bool:
    """Return whether any of the scopes was missing by then."""
    return any(scope in gap.scopes and gap.scopes[scope].since <= at for scope in scopes)


def _scopes(delivery: Delivery) -> list[str]:
    """Return the scopes, other than routes and types, that a delivery may rest on."""
    scopes = [config_items.channel_scope(delivery.channel), addresses_scope(delivery.channel)]
    if delivery.recipient:
        scopes.append(config_items.person_scope(delivery.tenant, delivery.recipient))
    if delivery.via:
        scopes.append(config_items.nested_groups_scope(delivery.tenant))
    return scopes


def _has_fallen_back(tx: Transaction, skipped: Delivery) -> bool:
    others = tx.deliveries.of_person(skipped.tenant, skipped.event_id, skipped.recipient)
    return any(
        d.fallback_from == skipped.channel and d.status is not Status.SKIPPED for d in others
    )


def _not_yet_planned(tx: Transaction, missed: Sequence[Decision]) -> list[Decision]:
    """Leave out the drafts that the event has a delivery for, unless the gap had that skipped."""
    kept = []
    for decision in missed:
        draft = decision.candidate.delivery
        stored = [
            each
            for each in tx.deliveries.of_person(draft.tenant, draft.event_id, draft.recipient)
            if each.step == draft.step
            and draft.channel in (each.channel, each.fallback_from)
            and (draft.recipient or each.address in (None, decision.address))
        ]
        if all(
            each.status is Status.SKIPPED and each.reason in _CAUSED_BY_A_GAP for each in stored
        ):
            kept.append(decision)
    return kept


def _as_draft(d: Delivery) -> Delivery:
    return Delivery(
        0, d.tenant, d.event_id, d.channel, d.recipient, step=d.step, via=d.via, subject=d.subject
    )
